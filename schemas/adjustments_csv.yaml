kind: input
description: The file that the setting `billing.adjustments` names. Each row is a refund, a move or a credit.
fields:
  - name: action
    type: string
    description: What to do.
    requiredColumn: true
    constraints: {required: true, enum: [refund, move, credit]}
  - {name: job, type: string, aliases: [job_id], description: The job or array task to refund or move.}
  - {name: account, type: string, description: The account that a job moves to or that is credited.}
  - {name: amount, type: number, unit: currency, description: What is credited., constraints: {minimum: 0}}
  - {name: reason, type: string, description: The note on the statement.}
  - {name: month, type: date, description: "The month of a credit's statement, or in which the job started."}
  - {name: cluster, type: string, description: "The job's cluster, if the site has several."}
  - {name: to_account, type: string, description: "If filled, it takes the place of account."}
  - {name: currency, type: string, description: "The amount's currency. If filled, it must be the site's."}
