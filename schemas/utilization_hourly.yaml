description: >
  Capacity and its use, for every hour from the cluster's first data to the end of its records. Where a month begins
  within a UTC hour, as in India, that hour has a row in each month.
primaryKey: [cluster, month, hour]
fields:
  - {from: usage_hourly, names: [cluster, month, hour]}
  - name: capacity_core_hours
    type: number
    unit: core-hours
    description: All of the cluster's cores, those down or drained included. Null if no file or setting gives them.
    constraints: {minimum: 0}
  - name: capacity_is_estimate
    type: boolean
    description: True before the first snapshot, and where the snapshot is dated only by its file's modification time.
  - name: used_core_hours
    type: number
    unit: core-hours
    description: Allocated to jobs. The hour's total in usage_hourly.
  - name: down_core_hours
    type: number
    unit: core-hours
    description: On nodes that were down. Null before the first snapshot of nodes or event.
  - name: drained_core_hours
    type: number
    unit: core-hours
    description: On nodes that were closed to new jobs. Null before the first snapshot of nodes or event.
  - name: reserved_idle_core_hours
    type: number
    unit: core-hours
    description: >
      Held by reservations and not used. It never exceeds the capacity that jobs and maintenance leave free. Null
      before the first record of reservations.
  - name: maintenance_core_hours
    type: number
    unit: core-hours
    description: >
      Held for maintenance and not used. The same nodes may also count as down or drained. Null before the first
      record of reservations.
