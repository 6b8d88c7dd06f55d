description: >
  The GPUs, licences and site-defined resources that each run held. For a job that never started, the rows show what it
  requested. Cores and memory are in job_runs instead. The rows have the run's month.
orderings:
  - {earlier: start_time, later: end_time}
fields:
  - {from: job_runs, names: [cluster, month, run_id, account, user_name, queue]}
  - name: resource
    type: string
    description: >
      The kind of resource. It is `gpu`, `license` or the name of a resource that the site defines. A part of a GPU
      whose size is unknown is `mig`, `shard` or `mps`.
    constraints: {required: true}
  - name: name
    type: string
    description: >
      The GPU model or the licence feature, in lower case. It is null for other resources, and if the GPU model is
      unknown.
  - name: amount
    type: number
    description: >
      The amount of the resource that the run held on all its slots and hosts together. A MIG slice or a shard counts as
      its fraction of a GPU.
    constraints: {required: true, minimum: 0}
  - name: scheduler_name
    type: string
    description: The scheduler's own name for the resource, such as a100_3g.20gb, shard or lic_vcs.
  - name: scheduler_amount
    type: number
    description: The amount that the run held, counted as the scheduler counts it. For example, a MIG slice counts as 1.
  - {from: job_runs, names: [start_time]}
  - name: end_time
    type: datetime
    description: >
      The time until which the run held the resource. It is the run's counted_until in job_runs, unless the job
      requested the resource for a shorter time. It is null if the job never started.
  - name: held_seconds
    type: number
    unit: s
    description: >
      How long the run held the resource, in seconds. It is the run's elapsed time, unless the job requested the
      resource for a shorter time. It is null if the job never started.
    constraints: {minimum: 0}
  - name: waited_from
    type: datetime
    description: The time at which the job began to wait for this run.
  - name: waited_until
    type: datetime
    description: >
      The time at which the job stopped waiting, because it started or was cancelled. It is null while the job is
      waiting.
  - name: waiting_since
    type: datetime
    description: >
      The time since which the job has been waiting. It equals waited_from while the job is waiting, and is null after
      that.
