kind: input
description: >
  The job CSV, which a site can write from any scheduler. It has one row for each run of a job. Its header names the
  columns, in any order. Write times as YYYY-MM-DDThh:mm:ss. They are in the cluster's time zone unless they have an
  offset. Write durations as h:mm:ss or in seconds.
fields:
  - name: job_id
    type: string
    description: The job's number or name. It is kept as text.
    requiredColumn: true
    constraints: {required: true}
  # The next three may be empty only where unknown_columns names them, so the reader enforces that rule.
  - name: num_cores
    type: integer
    unit: cores
    description: The number of cores allocated to the run on all its hosts together. It must be given.
    requiredColumn: true
    essential: true
    constraints: {minimum: 0, maximum: 50000000}
  - name: max_mem_gb
    type: number
    unit: GiB
    description: >
      The memory allocated to the run on all its hosts together, in GiB. This is not the peak use. It must be given.
    requiredColumn: true
    essential: true
    constraints: {minimum: 0, maximum: 100000000}
  - name: num_hosts
    type: integer
    unit: hosts
    description: >
      The number of hosts allocated to the run. It must be given. corehours warns if the cores cannot be divided evenly
      among the hosts.
    requiredColumn: true
    essential: true
    constraints: {minimum: 0, maximum: 1000000}
  - name: submit_time
    type: datetime
    description: The time at which the job was submitted.
    requiredColumn: true
    essential: true
    constraints: {minimum: 1980-01-01T00:00:00Z, maximum: 2060-01-01T00:00:00Z}
  - name: start_time
    type: datetime
    description: The time at which the run started. Leave it empty if the job never started.
    requiredColumn: true
    essential: true
    constraints: {minimum: 1980-01-01T00:00:00Z, maximum: 2060-01-01T00:00:00Z}
  - name: finish_time
    type: datetime
    description: >
      The time at which the run ended, or at which a waiting job was cancelled. Leave it empty while the job is waiting
      or running.
    requiredColumn: true
    essential: true
    constraints: {minimum: 1980-01-01T00:00:00Z, maximum: 2060-01-01T00:00:00Z}
  - name: ineligible_pend_time
    type: duration
    unit: s
    description: How long the job waited before it became eligible to run. It is used only if eligible_time is empty.
    constraints: {minimum: 0}
  - name: eligible_time
    type: datetime
    description: The time at which the job became eligible to run. The default is submit_time plus ineligible_pend_time.
  - name: requeue_time
    type: string
    description: When the job was requeued, as a time or a duration. corehours keeps it but does not use it.
  - name: wait_time
    type: duration
    unit: s
    description: >
      How long the job waited after it became eligible to run. The default is start_time minus eligible_time, but at
      least 0.
    aliases: [wait_seconds]
    constraints: {minimum: 0}
  - name: run_time
    type: duration
    unit: s
    description: How long the job ran. The default is finish_time minus start_time.
    aliases: [run_seconds]
    constraints: {minimum: 0, maximum: 157766400}
  - name: queue
    type: string
    description: The name of the queue or partition.
    aliases: [partition]
  - name: project
    type: string
    description: The job's project.
  - name: licenses
    type: string
    description: The licences that the run held, as name=count pairs separated by commas.
    aliases: [licences]
  - name: exit_status
    type: integer
    description: >
      The job's exit code. The default is 0 for a job that ran and finished, unless its state says that it did not
      complete.
    aliases: [exit_code]
  - from: job_runs
    names: [ru_inblock, ru_majflt, ru_maxrss, ru_minflt, ru_msgrcv, ru_msgsnd, ru_nswap, ru_oublock]
  - name: ru_stime
    type: duration
    unit: s
    description: The CPU time that the run spent in system mode.
    constraints: {minimum: 0}
  - name: ru_utime
    type: duration
    unit: s
    description: The CPU time that the run spent in user mode.
    constraints: {minimum: 0}
  - from: job_runs
    names: [resource_request]
  - name: user_name
    type: string
    description: The user who submitted the job.
    aliases: [user, owner]
  - name: account
    type: string
    description: The account that pays for the job. The default is the project.
  - name: num_gpus
    type: number
    unit: GPUs
    description: The number of GPUs allocated to the run on all its hosts together.
    aliases: [gpus, ngpus]
    constraints: {minimum: 0, maximum: 1000000}
  - name: state
    type: string
    description: >
      One of the states of the table job_runs, in upper or lower case. Without a finish_time, the default is pending or
      running. For a job that ended without a start, it is cancelled. Otherwise it is completed or failed, depending on
      exit_status.
  - name: cpu_seconds
    type: duration
    unit: s
    description: The CPU time that the scheduler recorded for the run. The default is ru_utime plus ru_stime.
    constraints: {minimum: 0}
  - from: job_runs
    names: [task_id, task_range, job_name, scheduler_state, time_is_ambiguous, suspended_seconds, time_limit_seconds,
      gpu_model, peak_mem_gb, mem_gb_seconds, io_gb, exit_signal, reservation_id, reservation_name, group_name,
      department, account_string, qos, node_list, resources]
  - name: cluster
    type: string
    description: >
      The cluster on which an exported job ran. corehours does not use it. A file's jobs belong to the cluster whose
      settings list the file.
  - name: unknown_columns
    type: string
    description: >
      The names of the columns whose value is unknown in this row, separated by spaces. Leave those cells empty. They
      stay null and get no default. The list may include num_cores, max_mem_gb and num_hosts.
  - {from: job_runs, names: [application, job_group, license_project]}
  - from: job_runs
    names: [num_tasks, peak_mem_basis, jobstats_cpu_efficiency, jobstats_memory_efficiency, host_peak_mem_gb,
      gpu_efficiency, gpu_memory_efficiency, gpu_source, gpu_peak_utilization, gpu_peak_mem_gb, steps_out_of_memory]
  - name: metered_kwh
    type: number
    unit: kWh
    description: >
      The measured energy of the run without cooling, in kWh. Leave it empty or write 0 if it was not measured.
    aliases: [energy_kwh]
    constraints: {minimum: 0}
  - name: energy_meter
    type: string
    description: >
      What the measurement in metered_kwh covers. It is `job` for this job alone, `nodes` for its whole nodes, or `gpus`
      for its GPUs only. The default is `job`.
  - {from: job_runs, names: [scheduler_server, usage_is_estimate, requested_resources]}
