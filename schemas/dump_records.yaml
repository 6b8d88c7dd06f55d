kind: record
description: What a Slurm dump shows about itself. A file has one row for each combination of values that it holds.
fields:
  - name: scheduler_cluster
    type: string
    description: The name that Slurm gives the cluster. It is null if the file does not say.
  - name: reservation_column
    type: string
    description: >
      The best column that the dump has for the reservation of a job. With `id`, a job that names no reservation ran in
      none. With `name`, that is not certain, because Slurm leaves out the name if a job starts in the reservation's
      first second. It is null if the dump has no jobs.
    constraints: {enum: [id, name, none]}
  - {from: job_runs, names: [source_line]}
