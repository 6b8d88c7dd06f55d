kind: input
description: HPC Cost Simulator's hourly_stats.csv. Each further column is the on-demand cost of an instance family.
primaryKey: [Relative Hour]
fields:
  - name: Relative Hour
    type: integer
    description: The hour's number. It is also a row of a workbook, hence the maximum.
    requiredColumn: true
    constraints: {required: true, minimum: 0, maximum: 1048574}
  - {name: Total OnDemand Costs, type: string, description: Not used; the families are added up instead.}
  - name: Total Spot Costs
    type: number
    unit: currency/h
    description: What spot instances cost in that hour.
    requiredColumn: true
    constraints: {required: true, minimum: 0}
  - {name: Instance Hours, type: number, unit: h, description: Hours of all instances., constraints: {minimum: 0}}
