description: >
  One row for each run of a job or array task. A requeued job has several runs. A job that never started has one row
  with a null start_time. The row has the month in which the run started, or the month of submission if it never
  started.
primaryKey: [run_id]
orderings:
  - {earlier: start_time, later: finish_time, within_days: 1826}
fields:
  - name: cluster
    type: string
    description: The name of the cluster in corehours.toml.
  - name: month
    type: string
    description: The month that the row belongs to, as YYYY-MM in the site's time zone.
  - name: run_id
    type: string
    description: >
      The identifier of the run, which stays the same when the tables are rebuilt. It is a hash of the cluster, job_id,
      task_id, submit_time and any scheduler_server in job_runs. For schedulers other than Slurm, the hash also includes
      start_time.
  - name: job_id
    type: string
    description: >
      The job's number or name, without the array index or the server's name. A component of a heterogeneous Slurm job
      is written like 30+1.
    constraints: {required: true}
  - name: task_id
    type: integer
    description: >
      The index of the array task. It is null if the job is not an array, or if the row stands for a range of tasks.
  - name: task_range
    type: string
    description: >
      The range of array tasks that this row stands for, such as 2-6. Only tasks that never started are combined in this
      way. It is null in other rows.
  - name: user_name
    type: string
    description: The user who submitted the job. It is null if the record names none.
  - name: account
    type: string
    description: >
      The account that pays for the usage. It is the account in Slurm, the accounting group in HTCondor, and the project
      in other schedulers. The cluster's setting account_field can choose another field. It is null if the record names
      none.
  - name: queue
    type: string
    description: The name of the queue or partition. It is null if the record names none.
  - name: job_name
    type: string
    description: The name that the user gave the job. It is null if the record does not give it.
  - name: state
    type: string
    description: >
      How the run ended, or its current state if it has not ended. The same words are used for all schedulers.
    constraints: {required: true, enum: [pending, running, suspended, completed, failed, cancelled, timeout, node_fail, preempted, requeued, resized, out_of_memory, unknown]}
  - name: scheduler_state
    type: string
    description: The state of the run in the scheduler's own word or code. It is null if the record does not give it.
  - name: submit_time
    type: datetime
    description: >
      The time at which the job was submitted. Some schedulers reset it when the job is requeued. It is null if the
      record does not give it.
    essential: true
    constraints: {minimum: 1980-01-01T00:00:00Z, maximum: 2060-01-01T00:00:00Z}
  - name: eligible_time
    type: datetime
    description: >
      The time at which the job became eligible to run, for example after a hold or a dependency ended. It is null if
      the record does not give it.
    constraints: {minimum: 1980-01-01T00:00:00Z, maximum: 2060-01-01T00:00:00Z}
  - name: start_time
    type: datetime
    description: The time at which the run started. It is null if the job never started.
    essential: true
    constraints: {minimum: 1980-01-01T00:00:00Z, maximum: 2060-01-01T00:00:00Z}
  - name: finish_time
    type: datetime
    description: >
      The time at which the run ended, or at which a waiting job was cancelled. It is null while the job is waiting or
      running.
    essential: true
    constraints: {minimum: 1980-01-01T00:00:00Z, maximum: 2060-01-01T00:00:00Z}
  - name: counted_until
    type: datetime
    description: >
      The time up to which the run's usage is counted. For a finished run, it is finish_time. For a running job, it is
      the end of the last elapsed time that was reported. It is null if the job never started.
  - name: time_is_ambiguous
    type: boolean
    description: >
      True if one of the run's local times is in the hour that repeats when the clocks go back, and the record does not
      show which of the two hours is meant.
  - name: run_seconds
    type: number
    unit: s
    description: >
      The elapsed time of the run, in seconds. It leaves out suspended time if the scheduler does. It is null if the job
      never started.
    essential: true
    constraints: {minimum: 0, maximum: 157766400}
  - name: wait_seconds
    type: number
    unit: s
    description: >
      How long the job waited for this run, in seconds. If the record gives no wait, it is the time from eligible_time
      to start_time, or from submit_time if eligible_time is unknown. It is null if the job never started.
  - name: suspended_seconds
    type: number
    unit: s
    description: How long the run was suspended, in seconds. It is null if the record does not give it.
    constraints: {minimum: 0, maximum: 157766400}
  - name: time_limit_seconds
    type: number
    unit: s
    description: >
      The limit on the job's run time, in seconds. It is null if the job has no limit or the limit is unknown.
    constraints: {minimum: 0}
  - name: num_cores
    type: integer
    unit: cores
    description: >
      The number of cores or slots allocated to the run on all its hosts together. For a job that never started, it is
      the number requested. It is null if the record does not give it.
    essential: true
    constraints: {minimum: 0, maximum: 50000000}
  - name: num_hosts
    type: integer
    unit: hosts
    description: The number of hosts allocated to the run. It is null if the record does not give it.
    essential: true
    constraints: {minimum: 0, maximum: 1000000}
  - name: num_gpus
    type: number
    unit: GPUs
    description: >
      The number of GPUs allocated to the run on all its hosts together. A MIG slice counts as 1. It is null if the
      records do not give the number.
    constraints: {minimum: 0, maximum: 1000000}
  - name: gpu_model
    type: string
    description: >
      The model of the run's GPUs. Several models are separated by commas. If the record names no model, corehours takes
      it from the run's nodes. It is null if the run had no GPUs or the model is unknown.
  - name: max_mem_gb
    type: number
    unit: GiB
    description: >
      The memory allocated to the run on all its hosts together, in GiB. This is not the peak use, which is in
      peak_mem_gb. It is null if the record does not give it.
    constraints: {minimum: 0, maximum: 100000000}
  - name: peak_mem_gb
    type: number
    unit: GiB
    description: >
      The measured peak memory of the run, in GiB. For Slurm, it is the sum over the tasks of the largest step, and the
      input file gets a warning if it does not give that sum. It is null if memory was not measured.
    constraints: {minimum: 0}
  - name: cpu_seconds
    type: number
    unit: s
    description: The CPU time that the scheduler recorded for the run, in seconds. It is null if it was not measured.
    constraints: {minimum: 0}
  - name: mem_gb_seconds
    type: number
    unit: GiB s
    description: >
      The run's memory use multiplied by time, as the scheduler recorded it, in GiB-seconds. It is null if the record
      does not give it.
    constraints: {minimum: 0}
  - name: io_gb
    type: number
    unit: GiB
    description: >
      The amount of data that the run transferred, as the scheduler recorded it, in GiB. It is null if the record does
      not give it.
    constraints: {minimum: 0}
  - name: exit_status
    type: integer
    description: The job's exit code. It is null if the record does not give it.
  - name: exit_signal
    type: integer
    description: The number of the signal that ended the run. It is null if the record names none.
  - name: reservation_id
    type: string
    description: >
      The ID of the reservation that the job ran in, as the scheduler prints it. It is null if the record names none.
  - name: reservation_name
    type: string
    description: The name of the reservation that the job ran in. It is null if the record names none.
  - name: group_name
    type: string
    description: The Unix group of the job's user. It is null if the record does not give it.
  - name: project
    type: string
    description: The job's project. For Slurm, it is the WCKey. It is null if the record does not give it.
  - name: department
    type: string
    description: >
      The job's department in Grid Engine, or its share account in LSF. It is null if the record does not give it.
  - name: account_string
    type: string
    description: >
      The account that the user named with the option -A. For Slurm, it is the account that the job ran under. It is
      null if the record does not give it.
  - name: qos
    type: string
    description: The job's quality of service (QOS) or service class. It is null if the record does not give it.
  - name: node_list
    type: string
    description: >
      The hosts of the run, separated by commas. Ranges such as cn[01-04] are not expanded. It is null if the record
      does not give it.
  - name: resource_request
    type: string
    description: >
      The job's resource request in the scheduler's own words, such as LSF's effective resource requirement or Slurm's
      constraints. It is null if the record does not give it.
  - name: resources
    type: string
    description: >
      The resources that the run held or used, as name=value pairs separated by commas. For Slurm, this is AllocTRES. It
      is null if the record does not give it.
  - name: licenses
    type: string
    description: >
      The licences that the run held, as name=count pairs separated by commas. It is null if the record names none.
  - name: requeue_time
    type: string
    description: >
      The column requeue_time of a job CSV, exactly as it was written. corehours keeps it but does not use it.
  - name: ru_utime
    type: number
    unit: s
    description: The CPU time that the run spent in user mode, in seconds. It is null if the record does not give it.
  - name: ru_stime
    type: number
    unit: s
    description: The CPU time that the run spent in system mode, in seconds. It is null if the record does not give it.
  - name: ru_maxrss
    type: number
    description: >
      The run's peak resident set size (RSS). It is not converted, so its unit is that of the input file. It is null if
      the record does not give it.
  - name: ru_majflt
    type: number
    description: The number of the run's major page faults. It is null if the record does not give it.
  - name: ru_minflt
    type: number
    description: The number of the run's minor page faults (page reclaims). It is null if the record does not give it.
  - name: ru_nswap
    type: number
    description: The number of times that the run was swapped out. It is null if the record does not give it.
  - name: ru_inblock
    type: number
    description: The number of the run's block input operations. It is null if the record does not give it.
  - name: ru_oublock
    type: number
    description: The number of the run's block output operations. It is null if the record does not give it.
  - name: ru_msgsnd
    type: number
    description: The number of IPC messages that the run sent. It is null if the record does not give it.
  - name: ru_msgrcv
    type: number
    description: The number of IPC messages that the run received. It is null if the record does not give it.
  - name: gpu_equivalents
    type: number
    unit: GPUs
    description: >
      The number of GPUs that the run held, where a MIG slice or a shard counts as its fraction of a GPU. It is null if
      the number of GPUs or one of the fractions is unknown.
    constraints: {minimum: 0}
  - name: source_file
    type: string
    description: The input file that the record came from.
  - name: source_line
    type: integer
    description: The line of the input file on which the record begins. The first line is 1.
  - name: application
    type: string
    description: The job's LSF application profile, from bsub -app. It is null if the record does not give it.
  - name: job_group
    type: string
    description: The job's LSF job group, from bsub -g. It is null if the record does not give it.
  - name: license_project
    type: string
    description: The job's project in LSF License Scheduler, from bsub -Lp. It is null if the record does not give it.
  - name: num_tasks
    type: integer
    description: >
      The number of the run's parallel tasks. For Slurm, it is the most tasks that any step had. For PBS, it is
      mpiprocs. For a parallel HTCondor job, it is the number of slots. It is null if the record does not give it.
    constraints: {minimum: 0}
  - name: steps_out_of_memory
    type: integer
    description: >
      The number of the run's Slurm steps that were killed for lack of memory, whatever the state of the job itself. It
      is null if no such step is known.
    constraints: {minimum: 0}
  - name: peak_mem_basis
    type: string
    description: >
      How peak_mem_gb was found. `total` is the sum over the tasks of a Slurm step. `estimate` is Slurm's MaxRSS times
      NTasks. `one_task` is the memory of one task, although the run may have had many. It is null unless the run is a
      measured Slurm run or an HTCondor job on several slots.
  - name: jobstats_cpu_efficiency
    type: number
    description: >
      The run's CPU time divided by its allocated core time, as Jobstats measured it. It is null if Jobstats gave no
      figure.
    constraints: {minimum: 0}
  - name: jobstats_memory_efficiency
    type: number
    description: >
      The run's peak memory divided by its allocated memory on all hosts, as Jobstats measured it. It is null if
      Jobstats gave no figure.
    constraints: {minimum: 0}
  - name: host_peak_mem_gb
    type: number
    unit: GiB
    description: >
      The run's peak memory on the host where it used the most, in GiB, as Jobstats measured it. It is null if Jobstats
      gave no figure.
    constraints: {minimum: 0}
  - name: gpu_efficiency
    type: number
    description: The mean utilisation of the run's measured GPUs, from 0 to 1. It is null if no GPU was measured.
    constraints: {minimum: 0, maximum: 1}
  - name: gpu_memory_efficiency
    type: number
    description: >
      The peak memory of the run's measured GPUs divided by their total memory, from 0 to 1. It is null if GPU memory
      was not measured.
    constraints: {minimum: 0, maximum: 1}
  - name: gpu_source
    type: string
    description: >
      Where gpu_efficiency and gpu_memory_efficiency came from. It is `jobstats` for Jobstats. It is null if they came
      from the scheduler's record.
  - name: gpu_peak_utilization
    type: number
    description: >
      The highest sample of the utilisation of the run's GPUs, from 0 to 1. It comes from Slurm's gres/gpuutil. One busy
      moment is enough to give 1, so it does not measure efficiency. 0 means that no GPU was seen working. It is null if
      the GPUs were not sampled.
    constraints: {minimum: 0}
  - name: gpu_peak_mem_gb
    type: number
    unit: GiB
    description: The peak memory of all the run's GPUs together, in GiB. It is null if GPU memory was not measured.
    constraints: {minimum: 0}
  - name: metered_kwh
    type: number
    unit: kWh
    description: >
      The energy in the scheduler's record of the run, in kWh. It may include other jobs on the same nodes, so use the
      table job_energy for the run's own energy. It is null if energy was not measured.
    constraints: {minimum: 0}
  - name: energy_meter
    type: string
    description: >
      What the measurement in metered_kwh covers. It is `nodes` for the run's whole nodes, `gpus` for its GPUs only, or
      `job` for this job alone. It is null if energy was not measured.
  - name: scheduler_account
    type: string
    description: >
      The account as the scheduler wrote it. It differs from the column account only if the file of aliases renames the
      account. It is null if the record names none.
  - name: scheduler_user
    type: string
    description: >
      The user as the scheduler wrote it. It differs from user_name only if the file of aliases renames the user. It is
      null if the record names none.
  - name: requested_resources
    type: string
    description: >
      The resources that the job requested, as name=value pairs separated by commas. It is Slurm's ReqTRES or HTCondor's
      request. It is null for other schedulers.
  - name: scheduler_server
    type: string
    description: >
      The HTCondor schedd that gave the job its number. A pool may have several schedds, and each one numbers its own
      jobs. It is null for other schedulers.
  - name: usage_is_estimate
    type: boolean
    description: >
      True if the run's length or size is an estimate. Examples are an earlier run of an HTCondor job that has no epoch
      ad, and a resized LSF job whose JOB_RESIZE records are missing. It is null for other schedulers.
