kind: input
description: The file in the setting `billing.adjustments`. Each row is a refund, a move or a credit.
fields:
  - name: action
    type: string
    description: The kind of adjustment.
    requiredColumn: true
    constraints: {required: true, enum: [refund, move, credit]}
  - name: job
    type: string
    aliases: [job_id]
    description: The job or array task to refund or move. Leave it empty for a credit.
  - name: account
    type: string
    description: The account that a job is moved to, or the account that gets a credit. Leave it empty for a refund.
  - name: amount
    type: number
    unit: currency
    description: The amount of a credit, in the site's currency. Leave it empty for a refund or a move.
    constraints: {minimum: 0}
  - {name: reason, type: string, description: The reason for the adjustment. It appears as a note on the statement.}
  - name: month
    type: date
    description: >
      For a credit, this is the month of the statement that shows it. For a refund or a move, it is optional and gives
      the month in which the job started.
  - name: cluster
    type: string
    description: The cluster on which the job ran. It is needed if the site has several clusters.
  - name: to_account
    type: string
    description: The account that a job is moved to. If it is filled, it is used instead of the column account.
  - name: currency
    type: string
    description: The currency of the amount. If it is filled, it must be the site's currency.
