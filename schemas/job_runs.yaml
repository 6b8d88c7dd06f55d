description: >
  One row for each run of a job or array task, and one with no start_time for a job that never started.
  Filed under the month of its start, else of its submission.
primaryKey: [run_id]
orderings:
  - {earlier: start_time, later: finish_time, within_days: 1826}
fields:
  - name: cluster
    type: string
    description: The cluster's name in corehours.toml.
  - name: month
    type: string
    description: The month that the row is filed under, as YYYY-MM in the site's zone.
  - name: run_id
    type: string
    description: A hash of cluster, job_id, task_id, submit_time, any scheduler_server and, outside Slurm, start_time. Stable across rebuilds.
  - name: job_id
    type: string
    description: The job's number or name, without task or server. A part of a heterogeneous Slurm job reads 30+1.
    constraints: {required: true}
  - name: task_id
    type: integer
    description: The array index. Null for a plain job and for a range of tasks.
  - name: task_range
    type: string
    description: The tasks that this row stands for, such as 2-6, where they never started.
  - name: user_name
    type: string
    description: Who submitted it.
  - name: account
    type: string
    description: Who pays. Slurm's account, HTCondor's accounting group, elsewhere the project, unless the cluster sets account_field.
  - name: queue
    type: string
    description: The queue or partition.
  - name: job_name
    type: string
    description: The name that its user gave it.
  - name: state
    type: string
    description: How it ended, or its present state, in the same words for all schedulers.
    constraints: {required: true, enum: [pending, running, suspended, completed, failed, cancelled, timeout, node_fail, preempted, requeued, resized, out_of_memory, unknown]}
  - name: scheduler_state
    type: string
    description: The scheduler's own word or code for the state.
  - name: submit_time
    type: datetime
    description: When it was submitted. Some schedulers reset this at a requeue.
    essential: true
    constraints: {minimum: 1980-01-01T00:00:00Z, maximum: 2060-01-01T00:00:00Z}
  - name: eligible_time
    type: datetime
    description: When it became free to run.
    constraints: {minimum: 1980-01-01T00:00:00Z, maximum: 2060-01-01T00:00:00Z}
  - name: start_time
    type: datetime
    description: When it started. Null if it never did.
    essential: true
    constraints: {minimum: 1980-01-01T00:00:00Z, maximum: 2060-01-01T00:00:00Z}
  - name: finish_time
    type: datetime
    description: When it ended or was withdrawn. Null while it waits or runs.
    essential: true
    constraints: {minimum: 1980-01-01T00:00:00Z, maximum: 2060-01-01T00:00:00Z}
  - name: counted_until
    type: datetime
    description: The end of its usage. That is finish_time, or for a running job the end of its last reported elapsed time.
  - name: time_is_ambiguous
    type: boolean
    description: True where a local time fell in a repeated hour and the record did not settle which.
  - name: run_seconds
    type: number
    unit: s
    description: Elapsed time, without suspension where the scheduler leaves that out. Null if it never started.
    essential: true
    constraints: {minimum: 0, maximum: 157766400}
  - name: wait_seconds
    type: number
    unit: s
    description: Time from eligible_time, else submit_time, to the start, unless the record gives its own figure.
  - name: suspended_seconds
    type: number
    unit: s
    description: Time spent suspended.
    constraints: {minimum: 0, maximum: 157766400}
  - name: time_limit_seconds
    type: number
    unit: s
    description: The limit on its run time. Null if none or unknown.
  - name: num_cores
    type: integer
    unit: cores
    description: Cores or slots allocated over all hosts. For a job that never started, those requested.
    essential: true
    constraints: {minimum: 0, maximum: 50000000}
  - name: num_hosts
    type: integer
    unit: hosts
    description: Hosts allocated.
    essential: true
    constraints: {minimum: 0, maximum: 1000000}
  - name: num_gpus
    type: number
    unit: GPUs
    description: GPUs allocated over all hosts. Null where the source cannot say.
    constraints: {minimum: 0, maximum: 1000000}
  - name: gpu_model
    type: string
    description: The model of those GPUs, or several joined by commas. Where the record names none, that of the run's nodes.
  - name: max_mem_gb
    type: number
    unit: GiB
    description: Memory allocated over all hosts, not peak use.
    constraints: {minimum: 0, maximum: 100000000}
  - name: peak_mem_gb
    type: number
    unit: GiB
    description: Peak memory as measured. For Slurm, the largest step's sum over its tasks; the file has a warning where it cannot give that.
  - name: cpu_seconds
    type: number
    unit: s
    description: CPU time as the scheduler accounts it. Null if not measured.
    constraints: {minimum: 0}
  - name: mem_gb_seconds
    type: number
    unit: GiB s
    description: Memory use over time as the scheduler accounts it.
  - name: io_gb
    type: number
    unit: GiB
    description: Data transferred as the scheduler accounts it.
  - name: exit_status
    type: integer
    description: The job's return code.
  - name: exit_signal
    type: integer
    description: The signal that ended it.
  - name: reservation_id
    type: string
    description: The reservation that it ran in, as the scheduler prints it.
  - name: reservation_name
    type: string
    description: That reservation's name.
  - name: group_name
    type: string
    description: Its user's Unix group.
  - name: project
    type: string
    description: Its project. For Slurm, the WCKey.
  - name: department
    type: string
    description: Its Grid Engine department or LSF share account.
  - name: account_string
    type: string
    description: The account that its user named with -A; in Slurm, the account that it ran under.
  - name: qos
    type: string
    description: Its quality of service or service class.
  - name: node_list
    type: string
    description: Its hosts, joined by commas. Ranges such as cn[01-04] stay folded.
  - name: resource_request
    type: string
    description: What it asked for, such as LSF's effective request or Slurm's constraints.
  - name: resources
    type: string
    description: Named quantities that it held or used, as name=value joined by commas, such as Slurm's AllocTRES.
  - name: licenses
    type: string
    description: Licences that it held, as name=count joined by commas.
  - name: requeue_time
    type: string
    description: The job CSV's requeue_time as it was written. Kept, not used.
  - name: ru_utime
    type: number
    unit: s
    description: User CPU time.
  - name: ru_stime
    type: number
    unit: s
    description: System CPU time.
  - name: ru_maxrss
    type: number
    description: Peak resident size, in the unit of whoever wrote the file.
  - name: ru_majflt
    type: number
    description: Page faults.
  - name: ru_minflt
    type: number
    description: Page reclaims.
  - name: ru_nswap
    type: number
    description: Times swapped out.
  - name: ru_inblock
    type: number
    description: Block reads.
  - name: ru_oublock
    type: number
    description: Block writes.
  - name: ru_msgsnd
    type: number
    description: IPC messages sent.
  - name: ru_msgrcv
    type: number
    description: IPC messages received.
  - name: gpu_equivalents
    type: number
    unit: GPUs
    description: GPUs, with each MIG slice and shard as its fraction of one. Null if their number or a fraction is unknown.
    constraints: {minimum: 0}
  - name: source_file
    type: string
    description: The file that the record came from.
  - name: source_line
    type: integer
    description: The line on which the record begins, from 1.
  - name: application
    type: string
    description: Its LSF application profile, from bsub -app.
  - name: job_group
    type: string
    description: Its LSF job group, from bsub -g.
  - name: license_project
    type: string
    description: Its LSF License Scheduler project, from bsub -Lp.
  - name: num_tasks
    type: integer
    description: The most tasks that any of its Slurm steps had, PBS's mpiprocs, or a parallel HTCondor job's slots.
  - name: steps_out_of_memory
    type: integer
    description: How many of its Slurm steps were killed for lack of memory, whatever its own state. Null if none is known.
  - name: peak_mem_basis
    type: string
    description: >
      How Slurm's peak_mem_gb was found: `total` over a step's tasks, an `estimate` from MaxRSS times NTasks, or that of
      `one_task` where there may be many.
  - name: jobstats_cpu_efficiency
    type: number
    description: CPU time divided by core time, from Jobstats.
    constraints: {minimum: 0}
  - name: jobstats_memory_efficiency
    type: number
    description: Peak memory divided by allocated memory on all hosts, from Jobstats.
    constraints: {minimum: 0}
  - name: host_peak_mem_gb
    type: number
    unit: GiB
    description: The peak memory of its fullest host, by Jobstats.
  - name: gpu_efficiency
    type: number
    description: The mean utilisation of its measured GPUs over the run, from 0 to 1. Null if none was measured.
    constraints: {minimum: 0, maximum: 1}
  - name: gpu_memory_efficiency
    type: number
    description: Peak memory divided by the total memory of its measured GPUs, from 0 to 1.
    constraints: {minimum: 0, maximum: 1}
  - name: gpu_source
    type: string
    description: >
      It is `jobstats` if gpu_efficiency and gpu_memory_efficiency come from Jobstats, and null if they are in the
      scheduler's record.
  - name: gpu_peak_utilization
    type: number
    description: >
      The highest sample of its GPUs' utilisation, from 0 to 1, by Slurm's gres/gpuutil. One busy moment gives 1, so
      it does not measure efficiency. 0 means that no GPU was seen working.
  - name: gpu_peak_mem_gb
    type: number
    unit: GiB
    description: The peak memory of its GPUs, added up.
  - name: metered_kwh
    type: number
    unit: kWh
    description: The energy in its record, which may include other jobs on its nodes. Use job_energy for the run's own.
    constraints: {minimum: 0}
  - name: energy_meter
    type: string
    description: "What that energy covers: its whole `nodes`, its `gpus`, or the `job` and nothing else."
  - name: scheduler_account
    type: string
    description: The account as the scheduler wrote it. It differs from account only where the file of aliases renames it.
  - name: scheduler_user
    type: string
    description: The user as the scheduler wrote it. It differs from user_name only where the file of aliases renames it.
  - name: requested_resources
    type: string
    description: What it asked for, in the form of `resources`. It is Slurm's ReqTRES or HTCondor's request, else null.
  - name: scheduler_server
    type: string
    description: The HTCondor schedd that numbered the job. A pool may have several, and each counts its own jobs.
  - name: usage_is_estimate
    type: boolean
    description: >
      True where the run's length or size is an estimate, as for an earlier run of an HTCondor job that has no epoch ad,
      or a resized LSF job whose JOB_RESIZE records are missing. Null for other schedulers.
