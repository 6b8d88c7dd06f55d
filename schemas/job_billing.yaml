description: >
  Slurm's `billing` TRES and the usage factor of each run that has started. A running job counts up to its last record.
  A run has one row for each usage factor that applied to it, and the rows have the run's month. The table is empty
  unless a rate, a budget or an award is in billing-hours.
fields:
  - {from: job_runs, names: [cluster, month, run_id, job_id, task_id, account, user_name, qos]}
  - name: start_time
    type: datetime
    description: >
      The start of the period that this row covers. It is the start of the run, or the time at which this usage factor
      took effect.
  - name: end_time
    type: datetime
    description: >
      The end of the period that this row covers. It is the run's counted_until in job_runs, or the time at which the
      next usage factor took effect.
  - name: run_seconds
    type: number
    unit: s
    description: The part of the run's elapsed time that lies between start_time and end_time, in seconds.
  - name: billing
    type: number
    description: >
      The run's billing TRES, which is a whole number. 0 means that the run is free. It is null if neither the run's
      record nor the partition's weights give it.
    constraints: {minimum: 0}
  - name: billing_source
    type: string
    description: >
      Where the billing TRES came from. It is `record` for the run's own record, or `weights` if it was calculated from
      the partition's TRESBillingWeights. It is null if the billing is unknown.
    constraints: {enum: [record, weights]}
  - name: usage_factor
    type: number
    description: >
      The UsageFactor of the run's QOS. It is 1 if the setting `billing.usage_factor` is false, or if no file gives the
      factor.
    constraints: {minimum: 0}
  - name: usage_factor_is_assumed
    type: boolean
    description: True if no file gives the usage factor of the run's QOS, so that corehours assumes 1.
  - name: billing_hours
    type: number
    unit: h
    description: >
      The billing-hours of this row, which are billing times usage_factor times run_seconds / 3600. It is null if the
      billing is unknown.
