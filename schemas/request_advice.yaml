description: >
  Advice on what each user's recurring jobs should request, based on their recent runs. There is one row for each group
  of runs with the same cluster, user, account, queue, name pattern, cores, hosts, GPUs, GPU model, memory and time
  limit. A group with too few runs has no row.
fields:
  - {from: job_runs, names: [cluster, user_name, account, queue]}
  - name: name_pattern
    type: string
    description: >
      The name of the jobs, with # in place of each number. It is null if the jobs have no name.
  - {from: job_runs, names: [num_cores, num_hosts, num_gpus, gpu_model, max_mem_gb, time_limit_seconds]}
  - name: runs
    type: integer
    description: >
      The number of runs that the advice is based on. They are the runs that completed or were killed at a limit.
  - name: runs_out_of_time
    type: integer
    description: The number of recent runs that were killed at their time limit.
  - name: runs_out_of_memory
    type: integer
    description: The number of recent runs that were killed at their memory limit.
  - name: last_job_id
    type: string
    description: The ID of the job that ended last among these runs.
  - name: longest_run_seconds
    type: number
    unit: s
    description: The longest elapsed time of any recent run, in seconds.
  - name: largest_peak_gb
    type: number
    unit: GiB
    description: >
      The most memory that any recent run used on one host, in GiB. It is null if no run has such a measurement.
  - name: advised_cores
    type: integer
    unit: cores
    description: The number of cores to request. It equals num_cores unless fewer cores are enough.
  - name: advised_memory_gb
    type: number
    unit: GiB
    description: >
      The memory to request on each host, in GiB. It is null if too few runs were measured. It is also null if the jobs
      already request little enough and were only allocated more.
  - name: advised_time_limit_seconds
    type: number
    unit: s
    description: The time limit to request, in seconds. It is null if too few runs completed.
  - name: flags
    type: string
    description: >
      The advice, written as options for the scheduler's submit command. It is null for a job CSV or a trace, unless
      `advice.flags_of` is set.
  - name: saved_core_hours
    type: number
    unit: core h
    description: >
      The core-hours that the recent runs would have saved with this advice. It is an estimate that assumes that they
      would have taken the same time.
  - name: saved_memory_gb_hours
    type: number
    unit: GiB h
    description: >
      The memory that the recent runs would have saved with this advice, in GiB-hours. It is an estimate that assumes
      that they would have taken the same time. It is null if there is no advice on memory.
  - name: saved_limit_core_hours
    type: number
    unit: core h
    description: >
      The cores of the recent runs times the hours by which the advice shortens their time limit. A shorter limit
      shortens waits, but it frees no cores.
  - name: saving
    type: number
    unit: core h
    description: >
      The estimated total saving in core-hours, by which advice is ranked. It is saved_core_hours plus the saved memory.
      Memory is converted to cores at the mean memory per core of the cluster's recent runs.
