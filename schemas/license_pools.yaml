kind: internal
description: >
  The size of each licence pool that a cluster had or used. There is one row for each period of a month in which the
  size stayed the same.
fields:
  - {from: job_runs, names: [cluster, month]}
  - {from: license_hourly, names: [license]}
  - name: valid_from
    type: datetime
    description: The start of the period in which the pool had this size.
  - name: valid_until
    type: datetime
    description: The time at which the size changed, or at which the month's data end.
  - name: size
    type: number
    description: The number of licences in the pool. It is null if it is unknown.
  - name: is_estimate
    type: boolean
    description: True if the size of the pool is an estimate.
