kind: record
description: What a dump of Slurm shows about itself. A file has one row for each combination that it holds.
fields:
  - name: scheduler_cluster
    type: string
    description: The name that Slurm gives the cluster. Null if the dump does not say.
  - name: reservation_column
    type: string
    description: >
      The best column by which its jobs would name their reservation. With `id`, a job that names none ran in
      none. Slurm leaves out the `name` if a job starts in the reservation's first second. Null if it has no jobs.
    constraints: {enum: [id, name, none]}
  - {from: job_runs, names: [source_line]}
