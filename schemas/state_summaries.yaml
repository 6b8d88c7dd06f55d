kind: internal
description: The runs that started in a month that has many runs, counted by account, user and state.
fields:
  - {from: job_runs, names: [cluster, month, account, state]}
  - {name: user, type: string, description: The user who submitted the jobs.}
  - name: lost
    type: number
    description: The core-hours of the runs if they failed or were requeued. Otherwise it is 0.
  - {name: runs, type: integer, description: The number of runs that the row stands for.}
  - {name: first_time, type: datetime, description: The earliest time of any run in the summary.}
  - {name: last_time, type: datetime, description: The latest time of any run in the summary.}
