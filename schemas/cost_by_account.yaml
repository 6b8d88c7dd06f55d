kind: view
description: >
  What the runs of each account would cost in the cloud, by scenario and by the month in which they started. The costs
  are estimates in the currency of the scenario's price table. They leave out commitments and fixed costs.
primaryKey: [cluster, month, scenario, account]
fields:
  - {from: job_costs, names: [cluster, month, scenario, account]}
  - name: priced_runs
    type: integer
    description: The number of runs that have a cloud price.
  - name: unpriced_runs
    type: integer
    description: The number of runs that started but have no cloud price. The column status of job_costs says why.
  - name: instance_hours
    type: number
    unit: h
    description: >
      The estimated time that the cloud would bill for the priced runs, in instance-hours. It is null if no run is
      priced.
  - name: cost
    type: number
    description: >
      The estimated cloud cost of the priced runs, in the currency of the scenario's price table. It is null if no run
      is priced.
  - name: spot_cost
    type: number
    description: >
      The part of the estimated cloud cost that is for spot instances, in the currency of the scenario's price table. It
      is null if no run is priced.
sql: |
  SELECT cluster, month, scenario, account, count(cost) AS priced_runs, count(*) - count(cost) AS unpriced_runs,
    sum(instance_hours) AS instance_hours, sum(cost) AS cost,
    sum(CASE WHEN purchase = 'spot' THEN cost ELSE 0 * cost END) AS spot_cost
  FROM job_costs WHERE status <> 'never_started' GROUP BY cluster, month, scenario, account
