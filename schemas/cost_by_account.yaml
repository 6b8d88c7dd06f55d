kind: view
description: >
  What each account's runs would cost in the cloud, by scenario and the month of their start. These are estimates in
  the currency of the scenario's price table, before commitments and fixed items.
primaryKey: [cluster, month, scenario, account]
fields:
  - {from: job_costs, names: [cluster, month, scenario, account]}
  - name: priced_runs
    type: integer
    description: Runs that have a price.
  - name: unpriced_runs
    type: integer
    description: Runs that started and have no price. job_costs.status says why.
  - name: instance_hours
    type: number
    unit: h
    description: Billed instance time.
  - name: cost
    type: number
    description: The cost of the priced runs. Null if there is none.
  - name: spot_cost
    type: number
    description: The part of it that is on spot instances.
sql: |
  SELECT cluster, month, scenario, account, count(cost) AS priced_runs, count(*) - count(cost) AS unpriced_runs,
    sum(instance_hours) AS instance_hours, sum(cost) AS cost,
    sum(CASE WHEN purchase = 'spot' THEN cost ELSE 0 * cost END) AS spot_cost
  FROM job_costs WHERE status <> 'never_started' GROUP BY cluster, month, scenario, account
