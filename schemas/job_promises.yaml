description: >
  The start times that Grid Engine planned for waiting jobs, which corehours calls promises. There is one row for each
  promise, for as long as it stayed the same. The row has the month in which the job started. If no start is known, it
  has the month after the job's last promise, or the latest month.
orderings:
  - {earlier: first_seen, later: last_seen}
fields:
  - {from: schedule_spans, names: [cluster, month, job_id, task_id]}
  - name: promised_start
    type: datetime
    description: The start time that Grid Engine planned for the job.
    constraints: {required: true}
  - {from: schedule_spans, names: [first_seen, last_seen]}
  - name: slip_seconds
    type: number
    unit: s
    description: >
      How much later this planned start is than the job's previous planned start, in seconds. It is null for the job's
      first planned start.
  - name: actual_start
    type: datetime
    description: >
      The time at which the scheduler started the job. It is null if the schedule file does not show the start.
