kind: internal
description: >
  The periods in which a Grid Engine user had a job waiting or running, with overlapping jobs joined into one row. The
  table user_lifetimes is built from these rows, so that a night need not read every run.
fields:
  - {from: job_runs, names: [cluster]}
  - name: user_name
    type: string
    description: The user, under the name that the scheduler gave.
  - name: start_time
    type: datetime
    description: The first submission or start in the period. It is null for jobs that have neither.
  - name: end_time
    type: datetime
    description: The last moment of the period. It is null if a job still waits or runs.
