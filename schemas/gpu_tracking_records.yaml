kind: record
description: >
  Whether Slurm's job records would show GPUs at a given time. A row is about one node, or about the whole cluster.
fields:
  - {from: node_records, names: [time, time_is_estimate]}
  - name: node
    type: string
    description: >
      The name of a node that has GPUs. It is null if the row is about the configuration of the whole cluster.
  - name: untracked
    type: string
    description: The TRES that AccountingStorageTRES lacks, such as gres/gpu. It is null if nothing is missing.
  - {from: job_runs, names: [source_line]}
