description: >
  The simulated instances of scenarios with packing, filed under the month in which their runs start.
orderings:
  - {earlier: launch_time, later: end_time}
fields:
  - {from: job_costs, names: [cluster, month, scenario]}
  - name: instance_type
    type: string
    description: Its type.
  - {from: job_costs, names: [family, purchase]}
  - name: launch_time
    type: datetime
    description: When it begins to boot.
  - name: end_time
    type: datetime
    description: When its billing ends.
  - name: runs
    type: integer
    description: How many runs used it.
    constraints: {minimum: 1}
  - name: cost
    type: number
    description: Its cost with its disk, without the cost of spot interruptions.
    constraints: {required: true, minimum: 0}
