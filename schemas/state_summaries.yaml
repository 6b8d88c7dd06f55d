kind: internal
description: The runs that started in a large month, by who ran them and how they ended.
fields:
  - {from: job_runs, names: [cluster, month, account, state]}
  - {name: user, type: string, description: Who submitted the jobs.}
  - {name: lost, type: number, description: "The core-hours of the runs, if they failed or were requeued."}
  - {name: runs, type: integer, description: How many runs the row stands for.}
  - {name: first_time, type: datetime, description: The earliest time of any run in the summary.}
  - {name: last_time, type: datetime, description: The latest time of any run in the summary.}
