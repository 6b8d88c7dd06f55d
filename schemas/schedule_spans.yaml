description: >
  One row for each entry in Grid Engine's schedule file, for as long as the scheduler repeats it without change. The row
  has the month of the first scheduling run that lacks the entry. If the entry is still there, the row has the latest
  month.
orderings:
  - {earlier: first_seen, later: last_seen}
fields:
  - {from: job_runs, names: [cluster, month]}
  - name: job_id
    type: string
    description: The job's number in Grid Engine's schedule file. Job 0 stands for an advance reservation.
    constraints: {required: true}
  - name: task_id
    type: integer
    description: >
      The task number in Grid Engine's schedule file. It is 1 for a job that is not an array, although such a job has a
      null task_id in job_runs.
  - name: state
    type: string
    description: >
      The state of the job in the schedule file. RESERVING means that the scheduler has planned a start for a waiting
      job. STARTING means that the job is about to run. Jobs in the other states started earlier.
    constraints: {required: true, enum: [RUNNING, SUSPENDED, MIGRATING, STARTING, RESERVING]}
  - name: level
    type: string
    description: >
      The level at which the resource is counted. Q is a queue instance, H a host, G global, P a parallel environment
      and L a resource quota.
    constraints: {required: true, enum: [Q, H, G, P, L]}
  - name: object
    type: string
    description: >
      The name of the queue, queue instance, host, parallel environment or resource quota set. At the global level, it
      is `global`.
  - name: resource
    type: string
    description: >
      The name of the Grid Engine complex, such as slots, h_vmem or a licence. At the level L, it is the filter of the
      quota rule.
  - name: amount
    type: number
    description: >
      The total amount of the resource that the job has on this object. Memory is in bytes. It is negative when an
      advance reservation (job 0) releases the resource.
    constraints: {required: true}
  - name: start_time
    type: datetime
    description: The time at which the job started, or is planned to start.
    constraints: {required: true}
  - name: end_time
    type: datetime
    description: >
      The time at which the scheduler expects the job to end. This is a plan, and not the real end. It is null if the
      job has no time limit.
  - name: first_seen
    type: datetime
    description: The time of the first scheduling run that wrote this entry to the schedule file.
    constraints: {required: true}
  - name: last_seen
    type: datetime
    description: The time of the last scheduling run that wrote this entry to the schedule file.
    constraints: {required: true}
