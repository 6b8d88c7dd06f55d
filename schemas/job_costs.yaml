description: >
  What each run would cost in the cloud under each scenario, or why it has no price. Every cost is an estimate, in the
  currency of the scenario's price table.
primaryKey: [scenario, run_id]
fields:
  - {from: job_runs, names: [cluster, month]}
  - name: scenario
    type: string
    description: The name of the cloud scenario in corehours.toml, or `default`.
  - {from: job_runs, names: [run_id]}
  - name: job_id
    type: string
    description: The job's number or name, as in job_runs.
  - {from: job_runs, names: [task_id, account]}
  - name: status
    type: string
    description: >
      It is `priced` if the run has a cloud price. Otherwise it says why the run has none. `filtered` means that the
      scenario leaves out the run's queue or project. `unfit` means that no instance type is large enough.
      `unknown_size` means that the run's cores or run time are unknown, or that it has a GPU model but no number of
      GPUs.
    constraints: {required: true, enum: [priced, never_started, running, filtered, unknown_size, unfit]}
  - name: num_cores
    type: integer
    unit: cores
    description: The number of cores that the run had on the cluster.
  - name: start_time
    type: datetime
    description: The time at which the run started. It is null if the job never started.
  - name: end_time
    type: datetime
    description: >
      The run's start_time plus its run_seconds in job_runs. The cost is spread evenly from start_time to this time. It
      is null if the job never started.
  - name: instance_type
    type: string
    description: The cloud instance type that the run would use. It is null if the run is not priced.
  - name: family
    type: string
    description: The family of the cloud instance type. It is null for a run that is not priced.
  - name: purchase
    type: string
    description: >
      How the cloud instances are bought, which is `on_demand` or `spot`. It is null for a run that is not priced.
  - name: instances
    type: integer
    description: The number of cloud instances that the run would use. It is null if the run is not priced.
  - name: hourly_rate
    type: number
    description: >
      The price of one instance for one hour, in the currency of the scenario's price table. It includes any discount,
      but not the disk. It is null if the run is not priced.
  - name: instance_hours
    type: number
    unit: h
    description: >
      The estimated hours that the cloud would bill for all the run's instances, including boot and idle time. If the
      scenario packs runs onto shared instances, this is the run's share. It is null if the run is not priced.
  - name: interruption_cost
    type: number
    description: >
      The estimated part of the cost that is caused by interruptions of spot instances, in the currency of the
      scenario's price table. It is null if the run is not priced.
  - name: cost
    type: number
    description: >
      The estimated cloud cost of the run, in the currency of the scenario's price table. It is instance_hours times the
      hourly price of instance and disk, plus interruption_cost. It is null if the run is not priced.
    constraints: {minimum: 0}
  - name: cost_alone
    type: number
    description: >
      The estimated cost if the run had instances of its own, in the currency of the scenario's price table. It is null
      unless the run is priced and the scenario packs runs onto shared instances.
