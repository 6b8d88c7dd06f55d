kind: record
description: Whether, at one moment, Slurm's job records would show the GPUs of one node, or any GPUs at all.
fields:
  - {from: node_records, names: [time, time_is_estimate]}
  - name: node
    type: string
    description: A node that has GPUs. Null where the configuration speaks for the whole cluster.
  - name: untracked
    type: string
    description: What AccountingStorageTRES lacks, such as gres/gpu. Null if it lacks nothing.
  - {from: job_runs, names: [source_line]}
