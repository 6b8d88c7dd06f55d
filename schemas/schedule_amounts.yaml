description: >
  The amount of each resource that was in use or reserved, according to Grid Engine's schedule file. There is one row
  for each period within a month in which the amounts stay the same. There is no row while all amounts are 0. The same
  slots count at several levels, so filter on one level.
primaryKey: [cluster, level, object, resource, start_time]
orderings:
  - {earlier: start_time, later: end_time}
fields:
  - {from: job_runs, names: [cluster, month]}
  - name: level
    type: string
    description: >
      The level at which the resource is counted. Q is a queue instance, H a host, G global, P a parallel environment
      and L a resource quota. C is a cluster queue, which is the sum of its queue instances.
    constraints: {required: true, enum: [C, Q, H, G, P, L]}
  - {from: schedule_spans, names: [object, resource]}
  - name: start_time
    type: datetime
    description: The start of the period in which the resource had these amounts.
    constraints: {required: true}
  - name: end_time
    type: datetime
    description: The end of the period in which the resource had these amounts.
    constraints: {required: true}
  - name: in_use
    type: number
    description: The amount of the resource that starting, running and suspended jobs held. Memory is in bytes.
  - name: reserved
    type: number
    description: >
      The amount of the resource that was reserved for waiting jobs. Each job has its own planned start, so the total
      can exceed the capacity. Memory is in bytes.
  - name: advance_reserved
    type: number
    description: >
      The amount of the resource that was held by advance reservations that had begun. At the levels C and Q, the jobs
      in those reservations also count in in_use. Memory is in bytes.
