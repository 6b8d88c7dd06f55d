kind: internal
description: The runs that a budget cannot count, because their records give no quantity.
fields:
  - {from: charges, names: [cluster, account, user_name]}
  - {from: budgets, names: [measure]}
  - name: run_id
    type: string
    description: The run, if it may have a row for another month too. Otherwise it is null.
  - name: first_date
    type: date
    description: The first day of the runs.
  - name: last_date
    type: date
    description: The last day of the runs.
  - name: runs
    type: integer
    description: The number of runs.
