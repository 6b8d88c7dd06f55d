description: >
  One row for each time that a reservation was held, is planned or was cancelled. The hours of a held one are
  the sums of reservation_hourly. A rule is expanded up to 366 days past the cluster's latest record.
primaryKey: [cluster, reservation_id, generation, occurrence]
orderings:
  - {earlier: start_time, later: end_time}
fields:
  - {from: job_runs, names: [cluster]}
  - name: month
    type: string
    description: The month of its start; for one still to come, that of the cluster's latest record.
    constraints: {required: true}
  - {from: reservations, names: [reservation_id, generation, name, kind]}
  - name: occurrence
    type: integer
    description: Its number within the reservation, in order of start.
    constraints: {required: true, minimum: 1}
  - name: job_reservation_id
    type: string
    description: >
      The reservation_id that its jobs have in job_runs. Slurm gives each occurrence a number of its own, which
      is null here until sacctmgr has shown it.
  - name: start_time
    type: datetime
    description: When it began, or its planned start if it has not begun.
    constraints: {required: true}
  - name: end_time
    type: datetime
    description: When it ended, or its planned end if it has not ended.
    constraints: {required: true}
  - name: end_is_estimate
    type: boolean
    description: True where it vanished between two snapshots, or no record shows that it lasted until then.
    constraints: {required: true}
  - name: status
    type: string
    description: "`held` once it has begun, `planned` before that, `cancelled` if it never will."
    constraints: {required: true, enum: [planned, held, cancelled]}
  - name: basis
    type: string
    description: What gives its period, `log` (or history), `snapshot`, or only the recurrence `rule`.
    constraints: {required: true, enum: [log, snapshot, rule]}
  - name: counted_until
    type: datetime
    description: How far the hours of a held one are counted, which is its end unless it is still running.
  - name: num_cores
    type: integer
    unit: cores
    description: The cores that it held at its start.
    constraints: {minimum: 0}
  - name: num_gpus
    type: number
    unit: GPUs
    description: The GPUs that it held at its start.
    constraints: {minimum: 0}
  - name: reserved_core_hours
    type: number
    unit: core-hours
    description: Cores held times hours. For a planned occurrence, what it will hold; 0 for a cancelled one.
    constraints: {minimum: 0}
  - name: used_core_hours
    type: number
    unit: core-hours
    description: What the jobs submitted to it used within its period. Null where no job records cover it.
    constraints: {minimum: 0}
  - name: idle_core_hours
    type: number
    unit: core-hours
    description: Reserved but not used. 0 for maintenance.
    constraints: {minimum: 0}
  - name: down_core_hours
    type: number
    unit: core-hours
    description: Reserved for maintenance and not used.
    constraints: {minimum: 0}
  - name: reserved_gpu_hours
    type: number
    unit: GPU-hours
    description: As reserved_core_hours, for GPUs.
    constraints: {minimum: 0}
  - name: used_gpu_hours
    type: number
    unit: GPU-hours
    description: As used_core_hours, for GPUs.
    constraints: {minimum: 0}
  - name: idle_gpu_hours
    type: number
    unit: GPU-hours
    description: As idle_core_hours, for GPUs.
    constraints: {minimum: 0}
  - name: down_gpu_hours
    type: number
    unit: GPU-hours
    description: As down_core_hours, for GPUs.
    constraints: {minimum: 0}
