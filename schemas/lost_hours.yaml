kind: view
description: >
  The runs that failed or were requeued, and the hours that they used, by the month in which they started. Runs that
  their users cancelled are not included.
primaryKey: [cluster, month, account, user_name, queue, state]
fields:
  - {from: job_runs, names: [cluster, month, account, user_name, queue]}
  - name: outcome
    type: string
    description: >
      It is `requeued` for runs in the states requeued and preempted. It is `failed` for runs in the states failed,
      timeout, out_of_memory and node_fail.
  - {from: job_runs, names: [state]}
  - name: runs
    type: integer
    description: The number of runs that started and then ended in this state.
  - {from: usage_daily, names: [core_hours]}
  - name: gpu_hours
    type: number
    unit: GPU h
    description: >
      The allocated GPUs multiplied by the elapsed time, in GPU-hours. A MIG slice counts as its fraction of a GPU.
      It is null if the number of GPUs is unknown for all runs in the row.
    constraints: {minimum: 0}
sql: |
  SELECT cluster, month, account, user_name, queue, state,
    CASE WHEN state IN ('requeued', 'preempted') THEN 'requeued' ELSE 'failed' END AS outcome,
    count(*) AS runs, sum(num_cores * run_seconds) / 3600 AS core_hours,
    sum(gpu_equivalents * run_seconds) / 3600 AS gpu_hours
  FROM job_runs
  WHERE start_time IS NOT NULL AND state IN ('failed', 'timeout', 'out_of_memory', 'node_fail', 'requeued', 'preempted')
  GROUP BY cluster, month, account, user_name, queue, state
