description: >
  The capacity of each cluster in cores, and how it was used. There is a row for every hour from the cluster's first
  data to the end of its records. If a month begins within a UTC hour, as it does in India, that hour has a row in both
  months.
primaryKey: [cluster, month, hour]
fields:
  - {from: usage_hourly, names: [cluster, month, hour]}
  - name: capacity_core_hours
    type: number
    unit: core-hours
    description: >
      The core-hours of all the cluster's cores, including those that were down or drained. It is null if no file or
      setting gives the number of cores.
    constraints: {minimum: 0}
  - name: capacity_is_estimate
    type: boolean
    description: >
      True if capacity_core_hours is an estimate. That is so before the first snapshot of the nodes, or if only the
      file's modification time gives the time of the snapshot. It is null if the capacity is unknown.
  - name: used_core_hours
    type: number
    unit: core-hours
    description: The core-hours that were allocated to jobs. It equals the total of this hour in usage_hourly.
  - name: down_core_hours
    type: number
    unit: core-hours
    description: The core-hours of nodes that were down. It is null before the first node snapshot or node event.
  - name: drained_core_hours
    type: number
    unit: core-hours
    description: >
      The core-hours of nodes that were closed to new jobs. It is null before the first node snapshot or node event.
  - name: reserved_idle_core_hours
    type: number
    unit: core-hours
    description: >
      The core-hours that reservations held and did not use. It never exceeds the capacity that jobs and maintenance
      leave free. It is null before the first record of a reservation.
  - name: maintenance_core_hours
    type: number
    unit: core-hours
    description: >
      The core-hours that were reserved for maintenance and not used. The same nodes may also count as down or drained.
      It is null before the first record of a reservation.
