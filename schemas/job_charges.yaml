description: >
  The detail behind charges: one row for each run, resource, model of GPU and period at one rate within a month. Idle
  reserved time has a row for each day, and a credit has a single row.
orderings:
  - {earlier: start_time, later: end_time}
fields:
  - {from: charges, names: [cluster, month, account, user_name]}
  - {from: job_runs, names: [run_id]}
  - name: job_id
    type: string
    description: The job, as in job_runs. Null for idle reserved time and credits.
  - {from: job_runs, names: [task_id, job_name, queue]}
  - name: reservation
    type: string
    description: For idle reserved time, the reservation's name, else its ID.
  - name: start_time
    type: datetime
    description: The start of the period that this row charges for.
  - name: end_time
    type: datetime
    description: The end of that period.
  - {from: charges, names: [kind, resource]}
  - name: allocated
    type: number
    description: >
      The cores, GPUs, GiB, hosts, licences or other units that the run held. A MIG slice is its fraction of a GPU,
      unless the rate is for its own type.
    constraints: {minimum: 0}
  - name: resource_seconds
    type: decimal
    scale: 3
    description: >
      The column allocated times the seconds for which it was held within the period. Negative where it is taken
      back.
  - {from: charges, names: [quantity]}
  - name: rate
    type: decimal
    scale: 8
    description: As in charges.
    constraints: {minimum: 0}
  - name: amount
    type: decimal
    description: The quantity times rate, to six places. Bills are the rows of charges, each rounded to two.
  - {from: charges, names: [currency, is_correction, corrects_month, note]}
  - name: rate_entry
    type: string
    description: The dates and conditions of the entry in corehours.toml that gave the rate.
