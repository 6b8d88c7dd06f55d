description: >
  The details behind the table charges. There is one row for each run, resource, GPU model and period with one rate
  within a month. Idle reserved time has one row for each day and resource. A credit has a single row.
orderings:
  - {earlier: start_time, later: end_time}
fields:
  - {from: charges, names: [cluster, month, account, user_name]}
  - {from: job_runs, names: [run_id]}
  - name: job_id
    type: string
    description: The job's number or name, as in job_runs. It is null for idle reserved time and for credits.
  - {from: job_runs, names: [task_id, job_name, queue]}
  - name: reservation
    type: string
    description: >
      The name of the reservation whose idle time is charged, or its ID if it has no name. It is null for all other
      charges.
  - name: start_time
    type: datetime
    description: The start of the period that this row charges for. It is null for a credit.
  - name: end_time
    type: datetime
    description: The end of the period that this row charges for. It is null for a credit.
  - {from: charges, names: [kind, resource]}
  - name: allocated
    type: number
    description: >
      The number of cores, GPUs, GiB, hosts, licences or other units that the run held. A MIG slice counts as its
      fraction of a GPU, unless there is a rate for that type of slice. It is null for idle reserved time and for
      credits, and if the records do not give it.
    constraints: {minimum: 0}
  - name: resource_seconds
    type: decimal
    scale: 3
    description: >
      The number of units of the resource, times the seconds for which they were held in this row's period. It is
      negative if the row cancels a charge. It is null for a credit, and if the records give no quantity.
  - {from: charges, names: [quantity]}
  - name: rate
    type: decimal
    scale: 8
    description: >
      The price of one unit of the resource for one hour, in the row's currency. It is null for a credit. It is also
      null for usage that is not charged, and the column note then says why.
    constraints: {minimum: 0}
  - name: amount
    type: decimal
    description: >
      The amount in the row's currency, which is quantity times rate, to six decimal places. Statements use the rows of
      the table charges, which are rounded to two places. It is negative for a credit, and null for usage that is not
      charged.
  - {from: charges, names: [currency, is_correction, corrects_month, note]}
  - name: rate_entry
    type: string
    description: The dates and conditions of the [[rates]] entry in corehours.toml that gave the rate.
