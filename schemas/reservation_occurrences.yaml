description: >
  One row for each occurrence of a reservation, whether it was held, is planned or was cancelled. A recurring
  reservation has many occurrences, which are listed up to 366 days after the cluster's latest record. The hours of a
  held occurrence are the sums of its rows in reservation_hourly.
primaryKey: [cluster, reservation_id, generation, occurrence]
orderings:
  - {earlier: start_time, later: end_time}
fields:
  - {from: job_runs, names: [cluster]}
  - name: month
    type: string
    description: >
      The month in which the occurrence starts, as YYYY-MM. For a future occurrence, it is the month of the cluster's
      latest record.
    constraints: {required: true}
  - {from: reservations, names: [reservation_id, generation, name, kind]}
  - name: occurrence
    type: integer
    description: The number of the occurrence within its reservation, in order of start time.
    constraints: {required: true, minimum: 1}
  - name: job_reservation_id
    type: string
    description: >
      The reservation_id that the jobs of this occurrence have in job_runs. Slurm gives each occurrence its own number,
      so for Slurm it is null until sacctmgr has shown that number.
  - name: start_time
    type: datetime
    description: The time at which the occurrence began, or its planned start if it has not begun.
    constraints: {required: true}
  - name: end_time
    type: datetime
    description: The time at which the occurrence ended, or its planned end if it has not ended.
    constraints: {required: true}
  - name: end_is_estimate
    type: boolean
    description: >
      True if end_time is an estimate. That is so if the reservation disappeared between two snapshots, or if no record
      shows that it lasted until end_time.
    constraints: {required: true}
  - name: status
    type: string
    description: >
      The state of the occurrence. It is `planned` before it begins, `held` once it has begun, and `cancelled` if it
      will never begin.
    constraints: {required: true, enum: [planned, held, cancelled]}
  - name: basis
    type: string
    description: >
      Where the times of the occurrence came from. It is `log` for a log or a history of reservations, `snapshot` for a
      snapshot, or `rule` if they follow only from the recurrence rule.
    constraints: {required: true, enum: [log, snapshot, rule]}
  - name: counted_until
    type: datetime
    description: >
      The time up to which the hours of a held occurrence are counted. It is the end of the occurrence, unless the
      occurrence is still running. It is null for a planned or cancelled occurrence.
  - name: num_cores
    type: integer
    unit: cores
    description: The number of cores that the occurrence held at its start.
    constraints: {minimum: 0}
  - name: num_gpus
    type: number
    unit: GPUs
    description: The number of GPUs that the occurrence held at its start.
    constraints: {minimum: 0}
  - name: reserved_core_hours
    type: number
    unit: core-hours
    description: >
      The core-hours that the reservation held. For a planned occurrence, it is what it will hold. For a cancelled one,
      it is 0. It is null if the number of cores is unknown.
    constraints: {minimum: 0}
  - name: used_core_hours
    type: number
    unit: core-hours
    description: >
      The core-hours that the reservation's jobs used during the reserved time. It is null for a planned occurrence, and
      if no job records cover that time.
    constraints: {minimum: 0}
  - name: idle_core_hours
    type: number
    unit: core-hours
    description: >
      The core-hours that were reserved but not used. It is 0 for maintenance that has begun. It is null for a planned
      occurrence, and if the reserved or the used core-hours are unknown.
    constraints: {minimum: 0}
  - name: down_core_hours
    type: number
    unit: core-hours
    description: The core-hours that were reserved for maintenance and not used. It is null for a planned occurrence.
    constraints: {minimum: 0}
  - name: reserved_gpu_hours
    type: number
    unit: GPU-hours
    description: >
      The GPU-hours that the reservation held. For a planned occurrence, it is what it will hold. For a cancelled one,
      it is 0. It is null if the number of GPUs is unknown.
    constraints: {minimum: 0}
  - name: used_gpu_hours
    type: number
    unit: GPU-hours
    description: >
      The GPU-hours that the reservation's jobs used during the reserved time. It is null for a planned occurrence, and
      if no job records cover that time.
    constraints: {minimum: 0}
  - name: idle_gpu_hours
    type: number
    unit: GPU-hours
    description: >
      The GPU-hours that were reserved but not used. It is 0 for maintenance that has begun. It is null for a planned
      occurrence, and if the reserved or the used GPU-hours are unknown.
    constraints: {minimum: 0}
  - name: down_gpu_hours
    type: number
    unit: GPU-hours
    description: The GPU-hours that were reserved for maintenance and not used. It is null for a planned occurrence.
    constraints: {minimum: 0}
