description: >
  The state of each budget and award at the end of the records. There is one row for each limit of a [[budgets]] entry
  in corehours.toml, and one for each award. Awards of one account share a row if they overlap in time.
primaryKey: [entry, measure]
orderings:
  - {earlier: first_date, later: last_date}
sums:
  - {total: budget, parts: [used, remaining], within: 0.015}
fields:
  - name: entry
    type: integer
    description: >
      The number of the budget or award. The [[budgets]] entries in corehours.toml are numbered from 1, and the awards
      get the numbers after those.
  - name: cluster
    type: string
    description: The cluster to which the budget or award is limited. It is null if usage on all clusters counts.
  - name: account
    type: string
    description: The account, or the unit of the organisation, that has the budget or award.
  - name: first_date
    type: date
    description: The first day of the period of the budget or award.
  - name: last_date
    type: date
    description: The last day of the period of the budget or award.
  - name: measure
    type: string
    description: >
      What the budget or award limits. It is `amount` (money), `core_hours`, `gpu_hours`, `license_hours` or
      `billing_hours`.
  - name: unit
    type: string
    description: >
      The unit of the amounts in this row. It is the currency, `core-hours`, `GPU-hours`, `billing-hours` or
      `licence-hours`. If a budget is for one licence feature, the unit also names that feature.
  - name: budget
    type: decimal
    scale: 2
    description: >
      The limit, in the unit that the column unit names. For awards, it includes the top-ups, transfers and carry-overs
      so far.
  - name: used
    type: decimal
    scale: 2
    description: >
      The amount used in the period after refunds, moves and credits, in the unit that the column unit names. It is null
      if the usage is unknown.
  - name: remaining
    type: decimal
    scale: 2
    description: >
      The budget minus the amount used, in the unit that the column unit names. It is negative if the budget is
      overdrawn, and null if the usage is unknown.
  - name: used_percent
    type: number
    unit: "%"
    description: The amount used, as a percentage of the budget. It is null if the usage is unknown.
  - name: daily_burn
    type: number
    description: >
      The mean usage per day over the 30 days up to as_of, in the unit that the column unit names. If the period began
      less than 30 days ago, the mean is over the period so far. It is null if as_of is outside the period, or if the
      usage is unknown.
  - name: run_out_date
    type: date
    description: >
      The day on which the budget ran out. If it has not run out yet, this day is an estimate that assumes that usage
      continues at daily_burn. It is null if the budget is likely to last for its whole period, or if the usage is
      unknown.
  - name: as_of
    type: datetime
    description: The latest time that the records of the account's clusters cover. It is null if there are no records.
  - name: status
    type: string
    description: >
      The state of the budget. `at_risk` means that it is likely to run out within its period. `low` means that the
      usage has reached warn_at_percent. `exhausted` means that it is used up. `ended` means that the period is over and
      the budget was enough. `unknown` means that there are no rates or no records, or that no run has a known quantity.
      `unknown_account` means that the account is in no job, share tree or organisation.
    constraints: {enum: [ok, at_risk, low, exhausted, not_started, ended, unknown, unknown_account]}
  - name: unknown_runs
    type: integer
    description: >
      The number of runs in the period that are wholly or partly missing from the column used, because their records
      give no quantity.
    constraints: {minimum: 0}
  - name: award_line
    type: integer
    description: The line of this row's first award in the file of awards. It is null for a [[budgets]] entry.
  - name: fund_code
    type: string
    description: The fund code of this row's latest award that has a fund code. It is null if no award has one.
