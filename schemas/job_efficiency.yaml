kind: view
description: >
  How much of its allocated cores, memory, GPUs and time each finished run used. A null means that the use was not
  measured. A 0 means that it was measured and nothing was used.
primaryKey: [run_id]
fields:
  - {from: job_runs, names: [cluster, month, run_id, job_id, task_id, account, user_name, queue, state, run_seconds, time_limit_seconds]}
  - name: core_hours
    type: number
    unit: core h
    description: The run's allocated cores multiplied by its elapsed time, in core-hours.
  - name: cpu_efficiency
    type: number
    description: >
      The run's CPU time divided by its allocated core time. It is above 1 if the run used more cores than it was
      allocated. It is null if CPU time was not measured or is impossible. CPU time counts as impossible if it needs
      more than twice the run's cores, and also more than 64 cores on each of its hosts.
  - name: wasted_core_hours
    type: number
    unit: core h
    description: >
      The run's allocated core time minus its CPU time, in core-hours. It is never below 0. It is null if the CPU time
      is unknown.
  - name: memory_gb_hours
    type: number
    unit: GiB h
    description: The run's allocated memory multiplied by its elapsed time, in GiB-hours.
  - name: memory_efficiency
    type: number
    description: >
      The run's peak memory divided by its allocated memory. It is null if either is unknown. For a run on several
      hosts, it is known only from Slurm or Jobstats.
  - name: wasted_memory_gb_hours
    type: number
    unit: GiB h
    description: >
      The memory that the run was allocated above its peak, multiplied by its elapsed time, in GiB-hours. It is null if
      memory_efficiency is null.
  - name: time_limit_efficiency
    type: number
    description: The run's elapsed time divided by its time limit. It is null if the run has no known limit.
  - name: cpu_source
    type: string
    description: >
      Where cpu_efficiency came from. It is `jobstats` for Jobstats, or `accounting` for the scheduler's records. It is
      null if cpu_efficiency is null.
  - name: memory_source
    type: string
    description: >
      Where memory_efficiency came from. It is `jobstats` for Jobstats, or `accounting` for the scheduler's records. It
      is `estimate` for Slurm's MaxRSS times NTasks, which may be too high. It is null if memory_efficiency is null.
  - name: gpu_hours
    type: number
    unit: GPU h
    description: >
      The run's allocated GPUs multiplied by its elapsed time, in GPU-hours. A MIG slice or a shard counts as its
      fraction of a GPU.
  - {from: job_runs, names: [gpu_efficiency, gpu_memory_efficiency]}
  - name: gpu_source
    type: string
    description: >
      Where gpu_efficiency and gpu_memory_efficiency came from. It is `jobstats` for Jobstats, or `accounting` for the
      scheduler's records. It is null if neither was measured.
  - name: wasted_gpu_hours
    type: number
    unit: GPU h
    description: >
      The part of the run's GPU-hours in which the GPUs did no work. It is null if GPU utilisation was not measured.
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
