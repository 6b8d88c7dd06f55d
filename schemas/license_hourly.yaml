description: >
  The use of each licence pool in each hour, and how long jobs waited in that hour. A pool has a row for each hour in
  which it had licences, was used or had waiting jobs.
primaryKey: [cluster, month, hour, license]
fields:
  - name: cluster
    type: string
    description: The cluster that owns the licence pool. It is null for a pool that all clusters share.
  - {from: usage_hourly, names: [month, hour]}
  - name: license
    type: string
    description: The licence feature, in lower case.
    constraints: {required: true}
  - name: capacity_hours
    type: number
    unit: licence h
    description: >
      The number of licences in the pool multiplied by time, in licence-hours. It is null if no file or setting gives
      the size of the pool.
    constraints: {minimum: 0}
  - {from: resource_hourly, names: [capacity_is_estimate, used_hours, peak_used]}
  - name: hours_at_limit
    type: number
    unit: h
    description: >
      The time within this hour during which runs held all the licences of the pool, in hours. It is null if the size of
      the pool is unknown.
    constraints: {minimum: 0, maximum: 1}
  - name: wait_hours
    type: number
    unit: h
    description: >
      The total time that jobs which requested this licence waited in this hour, in hours. It counts waiting for any
      reason.
    constraints: {minimum: 0}
  - name: wait_hours_at_limit
    type: number
    unit: h
    description: >
      The part of wait_hours during which all the licences of the pool were in use, in hours. It is null if the size of
      the pool is unknown.
    constraints: {minimum: 0}
