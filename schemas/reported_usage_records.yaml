kind: record
description: One total in a report of `sreport` or `qacct`. A report with no rows has one record with a null resource.
fields:
  - {from: node_records, names: [time, time_is_estimate]}
  - name: report
    type: string
    description: The kind of report. It is `accounts` or `cluster` for the two reports of sreport, or `qacct`.
    constraints: {required: true, enum: [accounts, cluster, qacct]}
  - name: period_start
    type: datetime
    description: The start of the report's period. It is null if the report does not say.
  - name: period_end
    type: datetime
    description: The end of the report's period, which is not part of the period. It is null if the report does not say.
  - name: lists_all
    type: boolean
    description: True if the report has a row for everyone who used anything.
  - {from: dump_records, names: [scheduler_cluster]}
  - name: group
    type: string
    description: Whose usage the total is, as a JSON object of columns of job_runs and their values.
  - name: resource
    type: string
    description: The resource that is counted. It is a TRES for Slurm, and `wallclock` or `cpu` for qacct.
  - name: seconds
    type: number
    description: The total usage, which is the amount of the resource multiplied by seconds.
    constraints: {minimum: 0}
  - name: rounded_to
    type: number
    description: The number of seconds to which the report rounds its totals.
  - name: source_line
    type: integer
    description: The line of the input file on which the report begins.
