kind: input
description: >
  The file hourly_stats.csv that HPC Cost Simulator writes. Each column that is not listed here is the on-demand cost of
  one instance family.
primaryKey: [Relative Hour]
fields:
  - name: Relative Hour
    type: integer
    description: The number of the hour. Each hour becomes a row of a workbook, so the number can be at most 1,048,574.
    requiredColumn: true
    constraints: {required: true, minimum: 0, maximum: 1048574}
  - name: Total OnDemand Costs
    type: string
    description: >
      The total on-demand cost in this hour. corehours does not use it, and adds up the columns of the instance families
      instead.
  - name: Total Spot Costs
    type: number
    unit: currency/h
    description: The cost of the spot instances in this hour.
    requiredColumn: true
    constraints: {required: true, minimum: 0}
  - name: Instance Hours
    type: number
    unit: h
    description: The instance-hours of all instances in this hour.
    constraints: {minimum: 0}
