kind: internal
description: For how many of a large month's started runs some columns of job_runs are known.
fields:
  - {from: state_summaries, names: [cluster, month, first_time, last_time]}
  - {name: runs, type: integer, description: All the runs that started.}
  - {name: user_name, type: integer, description: Those that have a value in this column.}
  - {name: account, type: integer, description: Those that have a value in this column.}
  - {name: num_cores, type: integer, description: Those that have a value in this column.}
  - {name: eligible_time, type: integer, description: Those that have a value in this column.}
  - {name: time_limit_seconds, type: integer, description: Those that have a value in this column.}
  - {name: cpu_seconds, type: integer, description: Those that have a value in this column.}
  - {name: max_mem_gb, type: integer, description: Those that have a value in this column.}
  - {name: peak_mem_gb, type: integer, description: Those that have a value in this column.}
  - {name: num_gpus, type: integer, description: Those that have a value in this column.}
