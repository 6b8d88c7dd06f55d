kind: input
description: The file in the setting `billing.awards`. Each row is an award, a top-up or a transfer.
fields:
  - name: account
    type: string
    description: >
      The account, or the unit of the organisation, that gets the award or top-up. For a transfer, it is the account
      that gives the amount.
    requiredColumn: true
    constraints: {required: true}
  - name: amount
    type: number
    unit: currency
    description: The amount that is awarded, added or transferred, in the unit that the column unit names.
    requiredColumn: true
    constraints: {required: true, minimum: 0}
  - name: unit
    type: string
    aliases: [units, measure]
    description: >
      The unit of the amount. It is `core_hours`, `gpu_hours`, `billing_hours`, `license_hours` or the site's currency.
      The default is the currency.
  - name: from
    type: date
    aliases: [start, start_date, date, valid_from]
    description: The first day of an award, or the day of a top-up or a transfer.
    requiredColumn: true
    constraints: {required: true}
  - name: to
    type: date
    aliases: [end, end_date, expires, expiry, valid_until]
    description: >
      The last day of an award. For a top-up or a transfer, it is optional and gives the day on which the amount
      expires.
  - name: action
    type: string
    aliases: [kind, type]
    description: The kind of row. It is `award`, `top_up` or `transfer`. The default is `award`.
  - {name: to_account, type: string, description: The account that receives a transfer.}
  - name: carry_over
    type: string
    description: >
      How much of what is left at the end goes to the account's next award. Write `yes` for all of it, `no` for nothing,
      or a percentage such as `25%`.
  - name: contact
    type: string
    aliases: [email, mail]
    description: The mail addresses that get the account's notices and statements, separated by commas or semicolons.
  - name: fund_code
    type: string
    aliases: [fund]
    description: The code of the fund that pays the account's charges during the award.
  - name: cluster
    type: string
    description: The cluster to which the award is limited. If it is empty, usage on all clusters counts.
  - name: note
    type: string
    aliases: [reason, comment]
    description: A remark that is shown with this row in the list of changes to the balance.
