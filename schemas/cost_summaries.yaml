kind: internal
description: >
  The sums of job_costs for a month that has many runs. Runs that have a cost are in different rows from runs that have
  none.
fields:
  - {from: state_summaries, names: [cluster, month, account, runs, first_time, last_time]}
  - {name: scenario, type: string, description: The name of the cloud scenario.}
  - name: purchase
    type: string
    description: >
      How the cloud instances are bought, which is `on_demand` or `spot`. It is null for runs that are not priced.
  - name: status
    type: string
    description: It is `priced`, or the reason why the runs have no price, as in job_costs.
  - name: cost
    type: number
    description: The estimated cloud cost of the runs, which is the sum of the column cost in job_costs.
  - name: cost_alone
    type: number
    description: The estimated cloud cost of the runs without packing, which is the sum of cost_alone in job_costs.
  - name: instance_hours
    type: number
    description: The billed instance-hours of the runs, which is the sum of instance_hours in job_costs.
  - name: core_hours
    type: number
    description: The cores of the runs multiplied by their time in the cloud, in core-hours.
  - name: is_new
    type: boolean
    description: It is always true, because a summary counts each run once and as a whole.
