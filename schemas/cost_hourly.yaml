description: >
  The estimated cloud cost in each hour, without commitments and fixed costs. The cost of a run is spread evenly over
  its run_seconds, beginning at its start. If a month begins within a UTC hour, that hour has a row in both months.
primaryKey: [cluster, month, scenario, hour, family, purchase]
fields:
  - {from: job_costs, names: [cluster, month, scenario]}
  - {from: usage_hourly, names: [hour]}
  - {from: job_costs, names: [family, purchase]}
  - name: instance_hours
    type: number
    unit: h
    description: The estimated time that the cloud would bill in this hour, in instance-hours.
    constraints: {required: true, minimum: 0}
  - name: cost
    type: number
    description: The estimated cost of the instances in this hour, in the currency of the scenario's price table.
    constraints: {required: true, minimum: 0}
  - name: core_hours
    type: number
    unit: core-hours
    description: The core-hours that the priced runs of this row used on the cluster in this hour.
