kind: view
description: >
  How much each finished run used of the cores, memory, GPUs and time that it was given. Null means not measured, and 0
  means measured as none.
primaryKey: [run_id]
fields:
  - {from: job_runs, names: [cluster, month, run_id, job_id, task_id, account, user_name, queue, state, run_seconds, time_limit_seconds]}
  - name: core_hours
    type: number
    unit: core h
    description: Cores times elapsed time.
  - name: cpu_efficiency
    type: number
    description: >
      CPU time divided by core time. Above 1 where a run used more cores than it was given. Null where the CPU time
      cannot be true: it would need more than twice the run's cores, and also more than 64 cores on each of its
      hosts.
  - name: wasted_core_hours
    type: number
    unit: core h
    description: Core time minus CPU time, and never below 0.
  - name: memory_gb_hours
    type: number
    unit: GiB h
    description: Memory allocated times elapsed time.
  - name: memory_efficiency
    type: number
    description: Peak memory divided by allocated memory. A run on several hosts has it only from Slurm or Jobstats.
  - name: wasted_memory_gb_hours
    type: number
    unit: GiB h
    description: Memory allocated above that peak, times elapsed time.
  - name: time_limit_efficiency
    type: number
    description: Elapsed time divided by the time limit.
  - name: cpu_source
    type: string
    description: Where cpu_efficiency came from, which is `jobstats` or the scheduler's `accounting`.
  - name: memory_source
    type: string
    description: Where memory_efficiency came from. An `estimate` is Slurm's MaxRSS times NTasks, which may be too high.
  - name: gpu_hours
    type: number
    unit: GPU h
    description: GPUs times elapsed time.
  - {from: job_runs, names: [gpu_efficiency, gpu_memory_efficiency]}
  - name: gpu_source
    type: string
    description: Where gpu_efficiency and gpu_memory_efficiency came from, which is `jobstats` or `accounting`.
  - name: wasted_gpu_hours
    type: number
    unit: GPU h
    description: The part of gpu_hours in which the GPUs did no work.
  - {from: job_runs, names: [gpu_peak_utilization]}
sql: |
  WITH accounted AS (
    SELECT cluster, month, run_id, job_id, task_id, account, user_name, queue, state, run_seconds, time_limit_seconds,
      max_mem_gb, jobstats_cpu_efficiency, jobstats_memory_efficiency, peak_mem_basis,
      gpu_efficiency, gpu_memory_efficiency, gpu_source,
      num_cores * run_seconds AS core_seconds, gpu_equivalents * run_seconds / 3600 AS gpu_hours,
      CASE WHEN cpu_seconds <= (run_seconds + 60) * greatest(2 * num_cores, 64 * greatest(num_hosts, 1))
        THEN cpu_seconds END AS possible_cpu_seconds,
      CASE WHEN peak_mem_basis IN ('total', 'estimate') OR (peak_mem_basis IS NULL AND coalesce(num_hosts, 1) <= 1)
        THEN peak_mem_gb / nullif(max_mem_gb, 0) END AS accounted_memory,
      CASE WHEN gpu_equivalents = num_gpus THEN gpu_peak_utilization END AS gpu_peak_utilization
    FROM job_runs WHERE finish_time IS NOT NULL AND run_seconds > 0
  ), runs AS (
    SELECT *, coalesce(jobstats_cpu_efficiency * core_seconds, possible_cpu_seconds) AS busy_seconds,
      coalesce(jobstats_cpu_efficiency, possible_cpu_seconds / nullif(core_seconds, 0)) AS cpu_efficiency,
      coalesce(jobstats_memory_efficiency, accounted_memory) AS memory_efficiency
    FROM accounted
  )
  SELECT cluster, month, run_id, job_id, task_id, account, user_name, queue, state, run_seconds, time_limit_seconds,
    core_seconds / 3600 AS core_hours,
    cpu_efficiency,
    CASE WHEN busy_seconds > core_seconds THEN 0 ELSE (core_seconds - busy_seconds) / 3600 END AS wasted_core_hours,
    max_mem_gb * run_seconds / 3600 AS memory_gb_hours,
    memory_efficiency,
    CASE WHEN memory_efficiency > 1 THEN 0 ELSE (1 - memory_efficiency) * max_mem_gb * run_seconds / 3600 END
      AS wasted_memory_gb_hours,
    run_seconds / nullif(time_limit_seconds, 0) AS time_limit_efficiency,
    CASE WHEN jobstats_cpu_efficiency IS NOT NULL THEN 'jobstats' WHEN cpu_efficiency IS NOT NULL THEN 'accounting' END
      AS cpu_source,
    CASE WHEN jobstats_memory_efficiency IS NOT NULL THEN 'jobstats' WHEN memory_efficiency IS NULL THEN NULL
      WHEN peak_mem_basis = 'estimate' THEN 'estimate' ELSE 'accounting' END AS memory_source,
    gpu_hours, gpu_efficiency, gpu_memory_efficiency,
    CASE WHEN coalesce(gpu_efficiency, gpu_memory_efficiency) IS NOT NULL THEN coalesce(gpu_source, 'accounting') END
      AS gpu_source,
    (1 - gpu_efficiency) * gpu_hours AS wasted_gpu_hours,
    gpu_peak_utilization
  FROM runs
