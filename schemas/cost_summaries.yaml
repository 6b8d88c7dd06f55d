kind: internal
description: A large month of job_costs, added up. Runs that have a cost are kept apart from the others.
fields:
  - {from: state_summaries, names: [cluster, month, account, runs, first_time, last_time]}
  - {name: scenario, type: string, description: As in job_costs.}
  - {name: purchase, type: string, description: As in job_costs.}
  - {name: status, type: string, description: As in job_costs.}
  - {name: cost, type: number, description: The sum of this column of job_costs.}
  - {name: cost_alone, type: number, description: The sum of this column of job_costs.}
  - {name: instance_hours, type: number, description: The sum of this column of job_costs.}
  - {name: core_hours, type: number, description: The cores times the time in the cloud.}
  - {name: is_new, type: boolean, description: "Always true, since each run counts whole and once."}
