kind: input
description: >
  The job CSV, which a site can write from any scheduler: one row for each run of a job, under a header that names
  the columns in any order. Times are YYYY-MM-DDThh:mm:ss, in the cluster's zone unless they carry an offset.
  Durations are h:mm:ss or seconds.
fields:
  - name: job_id
    type: string
    description: The job's number or name, kept as text.
    requiredColumn: true
    constraints: {required: true}
  # The next three may be empty only where unknown_columns names them, so the reader enforces that rule.
  - name: num_cores
    type: integer
    unit: cores
    description: Cores allocated over all hosts. Must be given.
    requiredColumn: true
    essential: true
    constraints: {minimum: 0, maximum: 50000000}
  - name: max_mem_gb
    type: number
    unit: GiB
    description: Memory allocated over all hosts, not peak use. Must be given.
    requiredColumn: true
    essential: true
    constraints: {minimum: 0, maximum: 100000000}
  - name: num_hosts
    type: integer
    unit: hosts
    description: Hosts allocated. Must be given. Cores that do not divide by hosts are a warning.
    requiredColumn: true
    essential: true
    constraints: {minimum: 0, maximum: 1000000}
  - name: submit_time
    type: datetime
    description: When it was submitted.
    requiredColumn: true
    essential: true
    constraints: {minimum: 1980-01-01T00:00:00Z, maximum: 2060-01-01T00:00:00Z}
  - name: start_time
    type: datetime
    description: When it started. Empty if it never did.
    requiredColumn: true
    essential: true
    constraints: {minimum: 1980-01-01T00:00:00Z, maximum: 2060-01-01T00:00:00Z}
  - name: finish_time
    type: datetime
    description: When it ended or was withdrawn. Empty while it waits or runs.
    requiredColumn: true
    essential: true
    constraints: {minimum: 1980-01-01T00:00:00Z, maximum: 2060-01-01T00:00:00Z}
  - name: ineligible_pend_time
    type: duration
    unit: s
    description: How long it was not allowed to run. Used only where eligible_time is empty.
    constraints: {minimum: 0}
  - name: eligible_time
    type: datetime
    description: When it became free to run. By default submit_time plus ineligible_pend_time.
  - name: requeue_time
    type: string
    description: When it was requeued, as a time or a duration. Kept, not used.
  - name: wait_time
    type: duration
    unit: s
    description: Time pending once eligible. By default start_time minus eligible_time, and at least 0.
    aliases: [wait_seconds]
    constraints: {minimum: 0}
  - name: run_time
    type: duration
    unit: s
    description: Time that it ran. By default finish_time minus start_time.
    aliases: [run_seconds]
    constraints: {minimum: 0, maximum: 157766400}
  - name: queue
    type: string
    description: The queue or partition.
    aliases: [partition]
  - name: project
    type: string
    description: Its project.
  - name: licenses
    type: string
    description: Licences that it held, as name=count joined by commas.
    aliases: [licences]
  - name: exit_status
    type: integer
    description: Its return code. By default 0 once it has run and finished, unless its state says otherwise.
    aliases: [exit_code]
  - from: job_runs
    names: [ru_inblock, ru_majflt, ru_maxrss, ru_minflt, ru_msgrcv, ru_msgsnd, ru_nswap, ru_oublock]
  - name: ru_stime
    type: duration
    unit: s
    description: System CPU time.
    constraints: {minimum: 0}
  - name: ru_utime
    type: duration
    unit: s
    description: User CPU time.
    constraints: {minimum: 0}
  - from: job_runs
    names: [resource_request]
  - name: user_name
    type: string
    description: Who submitted it.
    aliases: [user, owner]
  - name: account
    type: string
    description: Who pays. By default the project.
  - name: num_gpus
    type: number
    unit: GPUs
    description: GPUs allocated over all hosts.
    aliases: [gpus, ngpus]
    constraints: {minimum: 0, maximum: 1000000}
  - name: state
    type: string
    description: >
      A state of job_runs, in any case. By default pending or running with no finish_time, cancelled if it ended
      without a start, and otherwise completed or failed by exit_status.
  - name: cpu_seconds
    type: duration
    unit: s
    description: CPU time as the scheduler accounts it. By default ru_utime plus ru_stime.
    constraints: {minimum: 0}
  - from: job_runs
    names: [task_id, task_range, job_name, scheduler_state, time_is_ambiguous, suspended_seconds, time_limit_seconds,
      gpu_model, peak_mem_gb, mem_gb_seconds, io_gb, exit_signal, reservation_id, reservation_name, group_name,
      department, account_string, qos, node_list, resources]
  - name: cluster
    type: string
    description: Where an exported job ran. Not used; a file's jobs belong to the cluster that lists the file.
  - name: unknown_columns
    type: string
    description: >
      Columns that are empty in this row because nobody knows the value, with blanks between them. They take no
      default, and num_cores, max_mem_gb and num_hosts may be among them.
  - {from: job_runs, names: [application, job_group, license_project]}
  - from: job_runs
    names: [num_tasks, peak_mem_basis, jobstats_cpu_efficiency, jobstats_memory_efficiency, host_peak_mem_gb,
      gpu_efficiency, gpu_memory_efficiency, gpu_source, gpu_peak_utilization, gpu_peak_mem_gb, steps_out_of_memory]
  - name: metered_kwh
    type: number
    unit: kWh
    description: Its measured energy, without cooling. Empty or 0 if it was not measured.
    aliases: [energy_kwh]
    constraints: {minimum: 0}
  - name: energy_meter
    type: string
    description: "What that energy covers: the `job` and nothing else, which is the default, its whole `nodes`, or its `gpus`."
  - {from: job_runs, names: [scheduler_server, usage_is_estimate, requested_resources]}
