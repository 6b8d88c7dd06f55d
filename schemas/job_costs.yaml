description: >
  What each run would cost in the cloud under each scenario, or why it has no price. Every figure is an estimate,
  in the currency of the scenario's price table.
primaryKey: [scenario, run_id]
fields:
  - {from: job_runs, names: [cluster, month]}
  - name: scenario
    type: string
    description: The scenario's name in corehours.toml, or default.
  - {from: job_runs, names: [run_id]}
  - name: job_id
    type: string
    description: The job, as in job_runs.
  - {from: job_runs, names: [task_id, account]}
  - name: status
    type: string
    description: >
      Whether the run is priced, or why not. `unfit` means that no instance type is large enough. `unknown_size`
      means that it has no core count, or a model of GPU but no count.
    constraints: {required: true, enum: [priced, never_started, running, filtered, unknown_size, unfit]}
  - name: num_cores
    type: integer
    unit: cores
    description: The cores that it had on the cluster.
  - name: start_time
    type: datetime
    description: When it started. Null if it never did.
  - name: end_time
    type: datetime
    description: start_time plus run_seconds. Its cost is spread evenly up to here.
  - name: instance_type
    type: string
    description: The type that it runs on.
  - name: family
    type: string
    description: The family of the instance type.
  - name: purchase
    type: string
    description: How the instances are bought, on_demand or spot.
  - name: instances
    type: integer
    description: How many instances it runs on.
  - name: hourly_rate
    type: number
    description: The price of one instance for an hour, after any discount and without its disk.
  - name: instance_hours
    type: number
    unit: h
    description: Billed time over all its instances, with boot and idle time. With packing, its share of them.
  - name: interruption_cost
    type: number
    description: The part of the cost that spot interruptions are expected to add.
  - name: cost
    type: number
    description: instance_hours at hourly_rate and the disk's price, plus interruption_cost. Null unless priced.
    constraints: {minimum: 0}
  - name: cost_alone
    type: number
    description: With packing, what it would cost on instances of its own. Otherwise null.
