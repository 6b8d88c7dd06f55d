description: >
  The simulated cloud instances of the scenarios that pack runs onto shared instances. The row has the month in which
  the instance's runs start.
orderings:
  - {earlier: launch_time, later: end_time}
fields:
  - {from: job_costs, names: [cluster, month, scenario]}
  - name: instance_type
    type: string
    description: The type of the cloud instance.
  - {from: job_costs, names: [family, purchase]}
  - name: launch_time
    type: datetime
    description: The time at which the simulated instance begins to boot.
  - name: end_time
    type: datetime
    description: The time at which billing ends for the simulated instance.
  - name: runs
    type: integer
    description: The number of runs that used the instance.
    constraints: {minimum: 1}
  - name: cost
    type: number
    description: >
      The estimated cost of the instance and its disk, in the currency of the scenario's price table. It leaves out the
      cost of spot interruptions.
    constraints: {required: true, minimum: 0}
