kind: internal
description: How many of the started runs have a value in certain columns of job_runs, for a month that has many runs.
fields:
  - {from: state_summaries, names: [cluster, month, first_time, last_time]}
  - {name: runs, type: integer, description: The number of runs that started.}
  - {name: user_name, type: integer, description: The number of started runs that have a user_name.}
  - {name: account, type: integer, description: The number of started runs that have an account.}
  - {name: num_cores, type: integer, description: The number of started runs that have a value in num_cores.}
  - {name: eligible_time, type: integer, description: The number of started runs that have an eligible_time.}
  - name: time_limit_seconds
    type: integer
    description: The number of started runs that have a value in time_limit_seconds.
  - {name: cpu_seconds, type: integer, description: The number of started runs that have a value in cpu_seconds.}
  - {name: max_mem_gb, type: integer, description: The number of started runs that have a value in max_mem_gb.}
  - {name: peak_mem_gb, type: integer, description: The number of started runs that have a value in peak_mem_gb.}
  - {name: num_gpus, type: integer, description: The number of started runs that have a value in num_gpus.}
