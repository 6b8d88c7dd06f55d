kind: internal
description: >
  What counts towards budgets on each day, apart from the hours in usage_daily and resource_daily. That is money,
  billing-hours, and the hours of adjustments and of idle reservations. A correction counts on the days that it corrects.
  A value is null if no budget or award needs it.
fields:
  - {from: charges, names: [cluster, account, user_name]}
  - {from: usage_daily, names: [date]}
  - name: license
    type: string
    description: The licence that license_hours counts. It is null in other rows.
  - name: amount
    type: number
    description: The charges in the site's currency, before statements round them.
  - name: core_hours
    type: number
    description: The core-hours that adjustments and idle reservations add or take away.
  - name: gpu_hours
    type: number
    description: The GPU-hours that adjustments and idle reservations add or take away.
  - name: license_hours
    type: number
    description: The licence-hours that adjustments and idle reservations add or take away.
  - name: billing_hours
    type: number
    description: Slurm's billing multiplied by hours, with adjustments.
