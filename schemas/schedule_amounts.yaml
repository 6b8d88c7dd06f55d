description: >
  How much of each resource was in use and reserved, by Grid Engine's schedule file. One row for as long as the
  amounts stay the same within a month, and none while all are 0. The same slots count at several levels, so choose
  one level.
primaryKey: [cluster, level, object, resource, start_time]
orderings:
  - {earlier: start_time, later: end_time}
fields:
  - {from: job_runs, names: [cluster, month]}
  - name: level
    type: string
    description: As in schedule_spans, and C for a cluster queue, which is the sum of its instances.
    constraints: {required: true, enum: [C, Q, H, G, P, L]}
  - {from: schedule_spans, names: [object, resource]}
  - name: start_time
    type: datetime
    description: When these amounts began to hold.
    constraints: {required: true}
  - name: end_time
    type: datetime
    description: When they stopped holding.
    constraints: {required: true}
  - name: in_use
    type: number
    description: Held by starting, running and suspended jobs. Memory is in bytes.
  - name: reserved
    type: number
    description: Promised to waiting jobs, each for its own later time, so it can exceed what there is.
  - name: advance_reserved
    type: number
    description: Held by advance reservations whose period has begun. At levels C and Q their jobs are also in_use.
