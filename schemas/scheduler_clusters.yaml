kind: internal
description: The names that the scheduler gives a cluster in its files.
fields:
  - {from: job_runs, names: [cluster]}
  - {from: dump_records, names: [scheduler_cluster]}
  - name: example_file
    type: string
    description: The first file, in alphabetical order, that has this name for the cluster.
