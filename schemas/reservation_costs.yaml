description: >
  What the idle cores and GPUs of reservations would cost in the cloud. There is one row for each scenario and each
  occurrence that has begun. Every cost is an estimate, in the currency of the scenario's price table.
primaryKey: [scenario, cluster, reservation_id, generation, occurrence]
orderings:
  - {earlier: start_time, later: counted_until}
fields:
  - {from: job_runs, names: [cluster]}
  - name: month
    type: string
    description: >
      The month in which the occurrence started, as YYYY-MM. The row also includes the occurrence's hours in later
      months.
    constraints: {required: true}
  - {from: job_costs, names: [scenario]}
  - from: reservation_occurrences
    names: [reservation_id, generation, occurrence, name, kind, start_time, counted_until, idle_core_hours,
            idle_gpu_hours]
  - name: status
    type: string
    description: >
      It is `priced`, or `maintenance` (which never counts as idle), or the reason why the cost is null. `unknown_size`,
      `unknown_use` and `unknown_gpus` mean that for some hours the records lack the reservation's cores, its jobs or
      its GPUs. `no_gpu_price` means that GPUs were idle and the scenario has no instance type with GPUs.
      `month_not_built` means that the occurrence reaches into a later month that has no rates yet, which can happen
      after a Dagster backfill.
    constraints:
      required: true
      enum: [priced, maintenance, unknown_size, unknown_use, unknown_gpus, no_gpu_price, month_not_built]
  - name: core_hours_with_gpus
    type: number
    unit: core-hours
    description: >
      The part of idle_core_hours that is not priced separately, because the cloud price of the idle GPUs includes these
      cores.
    constraints: {required: true, minimum: 0}
  - name: core_hour_rate
    type: number
    description: >
      The cloud price of one idle core-hour that is not included in the price of a GPU. It is the average over the
      months of the occurrence. It is null if there is no such core-hour to price.
    constraints: {minimum: 0}
  - name: core_instance_type
    type: string
    description: >
      The instance type that gave the price of cores, in months that had no priced run without GPUs. It is null if the
      price came from the runs.
  - name: gpu_hour_rate
    type: number
    description: >
      The cloud price of one idle GPU-hour, including the cores that come with the GPU. It is the average over the
      months of the occurrence. It is null if no GPU-hour was priced.
    constraints: {minimum: 0}
  - name: gpu_instance_type
    type: string
    description: >
      The instance type that gave the price of GPUs, in months that had no priced run with GPUs. It is null if the price
      came from the runs.
  - name: cost
    type: number
    description: >
      The estimated cloud cost of the idle time, in the currency of the scenario's price table. It is idle_gpu_hours *
      gpu_hour_rate + (idle_core_hours - core_hours_with_gpus) * core_hour_rate. It is null if any of the idle time or
      any price is unknown.
    constraints: {minimum: 0}
  - name: known_cost
    type: number
    description: >
      The estimated cloud cost of the idle time that could be priced, in the currency of the scenario's price table. It
      equals the column cost if that is known. It is null if nothing could be priced. `corehours cost` shows the sum of
      this column.
    constraints: {minimum: 0}
