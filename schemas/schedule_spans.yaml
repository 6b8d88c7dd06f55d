description: >
  One row for each entry of Grid Engine's schedule file, for as long as it repeats unchanged. Filed under the
  month of the first run that lacks it, else under the latest month.
orderings:
  - {earlier: first_seen, later: last_seen}
fields:
  - {from: job_runs, names: [cluster, month]}
  - name: job_id
    type: string
    description: The job's number. 0 is an advance reservation.
    constraints: {required: true}
  - name: task_id
    type: integer
    description: The task as the file gives it. That is 1 for a plain job, which has null in job_runs.
  - name: state
    type: string
    description: RESERVING is a promise. STARTING jobs are about to run. Jobs in the other states started earlier.
    constraints: {required: true, enum: [RUNNING, SUSPENDED, MIGRATING, STARTING, RESERVING]}
  - name: level
    type: string
    description: Q queue instance, H host, G global, P parallel environment, L resource quota.
    constraints: {required: true, enum: [Q, H, G, P, L]}
  - name: object
    type: string
    description: The name of the queue instance, host, parallel environment or quota rule set, or `global`.
  - name: resource
    type: string
    description: The complex, such as slots, h_vmem or a licence. At level L, the rule's filter.
  - name: amount
    type: number
    description: The total for the object, with memory in bytes. Negative where job 0 gives it back.
    constraints: {required: true}
  - name: start_time
    type: datetime
    description: When the job started or is to start.
    constraints: {required: true}
  - name: end_time
    type: datetime
    description: When the scheduler expects it to end, which is a plan and not its real end. Null with no limit.
  - name: first_seen
    type: datetime
    description: The time of the first scheduling run that wrote it.
    constraints: {required: true}
  - name: last_seen
    type: datetime
    description: The time of the last.
    constraints: {required: true}
