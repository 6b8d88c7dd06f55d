description: >
  One row for each limit of each [[budgets]] entry and for each award, as it stands at the end of the records.
  Awards of one account that overlap in time share a row.
primaryKey: [entry, measure]
orderings:
  - {earlier: first_date, later: last_date}
sums:
  - {total: budget, parts: [used, remaining], within: 0.015}
fields:
  - name: entry
    type: integer
    description: Which of the [[budgets]] in corehours.toml it is, from 1. Awards get the numbers after those.
  - name: cluster
    type: string
    description: The cluster that it is limited to. Null if all count.
  - name: account
    type: string
    description: The account, or the unit of the organisation.
  - name: first_date
    type: date
    description: The first day of its period.
  - name: last_date
    type: date
    description: The last day of its period.
  - name: measure
    type: string
    description: What is limited, `amount`, `core_hours`, `gpu_hours`, `license_hours` or `billing_hours`.
  - name: unit
    type: string
    description: The currency, `core-hours`, `GPU-hours`, `billing-hours` or `licence-hours`, the last with its feature if it has one.
  - name: budget
    type: decimal
    scale: 2
    description: The limit. For awards, it includes the top-ups, transfers and carry-overs so far.
  - name: used
    type: decimal
    scale: 2
    description: What has been used in the period, after refunds, moves and credits. Null where that is not known.
  - name: remaining
    type: decimal
    scale: 2
    description: The budget minus what is used. Negative if it is overdrawn.
  - name: used_percent
    type: number
    unit: "%"
    description: What is used, as a percentage of the budget.
  - name: daily_burn
    type: number
    description: Mean use a day over the 30 days up to as_of, or over the period so far if that is shorter.
  - name: run_out_date
    type: date
    description: >
      The day on which it ran out, or else an estimate: the day on which it will at daily_burn. Null if it is
      likely to last its period.
  - name: as_of
    type: datetime
    description: The moment up to which the records of the account's clusters reach.
  - name: status
    type: string
    description: >
      `at_risk` is likely to run out within its period, `low` is past warn_at_percent, `exhausted` is used up, and
      `ended` lasted its period. `unknown` means that there are no rates, or that no run has a known quantity.
    constraints: {enum: [ok, at_risk, low, exhausted, not_started, ended, unknown, unknown_account]}
  - name: unknown_runs
    type: integer
    description: >
      Runs in the period that are wholly or partly missing from `used`, because their records give no quantity.
    constraints: {minimum: 0}
  - name: award_line
    type: integer
    description: The line of its first award in the file of awards. Null for [[budgets]].
  - name: fund_code
    type: string
    description: The fund code of its latest award that has one.
