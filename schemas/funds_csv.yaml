kind: input
description: The file in the setting `billing.funds`. Each row says what part of an account's charges a fund pays.
fields:
  - name: account
    type: string
    description: The account whose charges the fund pays.
    requiredColumn: true
    constraints: {required: true}
  - name: fund_code
    type: string
    aliases: [fund]
    description: The code of the fund in your finance system.
    requiredColumn: true
    constraints: {required: true}
  - name: percent
    type: string
    aliases: [percentage, share]
    description: >
      The percentage of the charges that the fund pays, such as 60 or 33.34%. The percentages of an account must add up
      to 100. The default is 100.
  - {name: from, type: date, aliases: [start, start_date], description: The first month in which the row applies.}
  - {name: to, type: date, aliases: [end, end_date], description: The last month in which the row applies.}
