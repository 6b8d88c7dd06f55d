kind: view
description: >
  The efficiency and the waste of each user's finished runs, by the month in which they started. Each efficiency covers
  only the runs for which it was measured. It is null if no run was measured.
primaryKey: [cluster, month, account, user_name]
fields:
  - {from: job_runs, names: [cluster, month, account, user_name]}
  - name: runs
    type: integer
    description: The number of finished runs whose elapsed time is more than 0.
  - name: core_hours
    type: number
    unit: core h
    description: The core-hours that were allocated to the finished runs.
  - name: cpu_unmeasured_runs
    type: integer
    description: >
      The number of runs whose CPU efficiency is unknown, because they have no usable CPU time or no number of cores.
  - name: cpu_measured_core_hours
    type: number
    unit: core h
    description: The core-hours of the runs whose CPU efficiency is known. It is null if there is no such run.
  - name: cpu_efficiency
    type: number
    description: >
      The CPU time of the measured runs divided by their allocated core time. It is null if no run was measured.
  - name: wasted_core_hours
    type: number
    unit: core h
    description: >
      The core-hours that the measured runs were allocated and did not use. It is the sum of wasted_core_hours in
      job_efficiency. It is null if no run was measured.
  - name: memory_unmeasured_runs
    type: integer
    description: The number of runs whose memory efficiency is unknown.
  - name: memory_efficiency
    type: number
    description: >
      The mean of peak memory divided by allocated memory. Each measured run is weighted by its allocated memory times
      its elapsed time. It is null if no run was measured.
  - name: wasted_memory_gb_hours
    type: number
    unit: GiB h
    description: >
      The memory that the measured runs were allocated above their peak, in GiB-hours. It is the sum of
      wasted_memory_gb_hours in job_efficiency. It is null if no run was measured.
  - name: unlimited_runs
    type: integer
    description: The number of runs that have no known time limit.
  - name: time_limit_efficiency
    type: number
    description: >
      The total elapsed time of the runs that have a time limit, divided by the total of their limits. It is null if no
      run has a limit.
  - name: gpu_hours
    type: number
    unit: GPU h
    description: >
      The GPU-hours that were allocated to the finished runs. A MIG slice or a shard counts as its fraction of a GPU.
  - name: gpu_measured_hours
    type: number
    unit: GPU h
    description: The GPU-hours of the runs whose GPU utilisation was measured. It is null if no run was measured.
  - name: gpu_efficiency
    type: number
    description: >
      The mean GPU utilisation of the measured runs, from 0 to 1. Each run is weighted by its GPU-hours. It is null if
      no run was measured.
  - name: wasted_gpu_hours
    type: number
    unit: GPU h
    description: >
      The GPU-hours in which the GPUs of the measured runs did no work. It is the sum of wasted_gpu_hours in
      job_efficiency. It is null if no run was measured.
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
