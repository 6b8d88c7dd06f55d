description: >
  What each user's recurring work should ask for, judged by its recent runs. Runs are the same work if they agree in
  the columns from cluster to time_limit_seconds. Work with too few runs has no row.
fields:
  - {from: job_runs, names: [cluster, user_name, account, queue]}
  - name: name_pattern
    type: string
    description: "The jobs' name, with # in place of each number."
  - {from: job_runs, names: [num_cores, num_hosts, num_gpus, gpu_model, max_mem_gb, time_limit_seconds]}
  - name: runs
    type: integer
    description: The runs behind the advice, which are those that completed or were killed at a limit.
  - name: runs_out_of_time
    type: integer
    description: Those that were killed at their time limit.
  - name: runs_out_of_memory
    type: integer
    description: Those that were killed at their memory limit.
  - name: last_job_id
    type: string
    description: The job that ended last.
  - name: longest_run_seconds
    type: number
    unit: s
    description: The longest that any run took.
  - name: largest_peak_gb
    type: number
    unit: GiB
    description: The most memory that any run used on one host.
  - name: advised_cores
    type: integer
    unit: cores
    description: The cores to ask for. It equals num_cores unless fewer will do.
  - name: advised_memory_gb
    type: number
    unit: GiB
    description: The memory to ask for on each host. Null if too few runs were measured.
  - name: advised_time_limit_seconds
    type: number
    unit: s
    description: The time limit to ask for. Null if too few runs completed.
  - name: flags
    type: string
    description: >
      The advice as the scheduler's own flags. Null for a job CSV or a trace, unless `advice.flags_of` is set.
  - name: saved_core_hours
    type: number
    unit: core h
    description: The core-hours that the advice would have saved in the recent runs, if they had taken the same time.
  - name: saved_memory_gb_hours
    type: number
    unit: GiB h
    description: The same for memory.
  - name: saved_limit_core_hours
    type: number
    unit: core h
    description: >
      The runs' cores times the time by which the advice shortens their limit. That shortens waits, but frees no
      core.
  - name: saving
    type: number
    unit: core h
    description: >
      saved_core_hours, plus the saved memory in cores at the cluster's mean memory for each core. Advice is ranked by it.
