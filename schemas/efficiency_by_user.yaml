kind: view
description: >
  Efficiency and waste of each user's finished runs, by the month of their start. Each ratio is over the runs for
  which it was measured, and null if there is none.
primaryKey: [cluster, month, account, user_name]
fields:
  - {from: job_runs, names: [cluster, month, account, user_name]}
  - name: runs
    type: integer
    description: Finished runs that took any time.
  - name: core_hours
    type: number
    unit: core h
    description: Their cores times elapsed time.
  - name: cpu_unmeasured_runs
    type: integer
    description: The runs with no CPU time or no core count.
  - name: cpu_measured_core_hours
    type: number
    unit: core h
    description: The core-hours of the others.
  - name: cpu_efficiency
    type: number
    description: CPU time over those core-hours.
  - name: wasted_core_hours
    type: number
    unit: core h
    description: The sum of that column in job_efficiency.
  - name: memory_unmeasured_runs
    type: integer
    description: The runs with no memory_efficiency in job_efficiency.
  - name: memory_efficiency
    type: number
    description: Peak memory divided by allocated memory, weighted by memory times elapsed time.
  - name: wasted_memory_gb_hours
    type: number
    unit: GiB h
    description: The sum of that column in job_efficiency.
  - name: unlimited_runs
    type: integer
    description: The runs with no known time limit.
  - name: time_limit_efficiency
    type: number
    description: The elapsed time of the runs that have a time limit, divided by their limits.
  - name: gpu_hours
    type: number
    unit: GPU h
    description: Their GPUs times elapsed time.
  - name: gpu_measured_hours
    type: number
    unit: GPU h
    description: The GPU-hours of the runs that have a gpu_efficiency.
  - name: gpu_efficiency
    type: number
    description: The mean utilisation over those GPU-hours.
  - name: wasted_gpu_hours
    type: number
    unit: GPU h
    description: The sum of that column in job_efficiency.
sql: |
  SELECT cluster, month, account, user_name, count(*) AS runs, sum(core_hours) AS core_hours,
    count(*) - count(cpu_efficiency) AS cpu_unmeasured_runs,
    sum(core_hours) FILTER (WHERE cpu_efficiency IS NOT NULL) AS cpu_measured_core_hours,
    sum(cpu_efficiency * core_hours) / sum(core_hours) FILTER (WHERE cpu_efficiency IS NOT NULL) AS cpu_efficiency,
    sum(wasted_core_hours) AS wasted_core_hours,
    count(*) - count(memory_efficiency) AS memory_unmeasured_runs,
    sum(memory_efficiency * memory_gb_hours) / sum(memory_gb_hours) FILTER (WHERE memory_efficiency IS NOT NULL)
      AS memory_efficiency,
    sum(wasted_memory_gb_hours) AS wasted_memory_gb_hours,
    count(*) - count(time_limit_efficiency) AS unlimited_runs,
    sum(run_seconds) FILTER (WHERE time_limit_seconds > 0) / nullif(sum(time_limit_seconds), 0)
      AS time_limit_efficiency,
    sum(gpu_hours) AS gpu_hours, sum(gpu_hours) FILTER (WHERE gpu_efficiency IS NOT NULL) AS gpu_measured_hours,
    sum(gpu_efficiency * gpu_hours) / nullif(sum(gpu_hours) FILTER (WHERE gpu_efficiency IS NOT NULL), 0)
      AS gpu_efficiency,
    sum(wasted_gpu_hours) AS wasted_gpu_hours
  FROM job_efficiency GROUP BY cluster, month, account, user_name
