description: >
  What the idle cores and GPUs of each held occurrence would cost in the cloud under each scenario. Every figure
  is an estimate, in the currency of the scenario's price table.
primaryKey: [scenario, cluster, reservation_id, generation, occurrence]
orderings:
  - {earlier: start_time, later: counted_until}
fields:
  - {from: job_runs, names: [cluster]}
  - name: month
    type: string
    description: The month of the occurrence's start. Its hours in later months are in this row too.
    constraints: {required: true}
  - {from: job_costs, names: [scenario]}
  - from: reservation_occurrences
    names: [reservation_id, generation, occurrence, name, kind, start_time, counted_until, idle_core_hours,
            idle_gpu_hours]
  - name: status
    type: string
    description: >
      `priced`, `maintenance` (which is never idle), or why `cost` is null. For some of its hours the records
      lack its cores (`unknown_size`), its jobs (`unknown_use`) or its GPUs (`unknown_gpus`), or it has idle GPUs
      and the scenario has no instance type with any (`no_gpu_price`). After a backfill of some months, a later one
      that it runs into may have no rates yet (`month_not_built`).
    constraints:
      required: true
      enum: [priced, maintenance, unknown_size, unknown_use, unknown_gpus, no_gpu_price, month_not_built]
  - name: core_hours_with_gpus
    type: number
    unit: core-hours
    description: The part of idle_core_hours that comes with the idle GPUs, and is paid for in their price.
    constraints: {required: true, minimum: 0}
  - name: core_hour_rate
    type: number
    description: The price of each other idle core-hour, averaged over its months. Null if there is none to price.
    constraints: {minimum: 0}
  - name: core_instance_type
    type: string
    description: The type that priced cores in months with no priced run without GPUs. Null if runs gave the rate.
  - name: gpu_hour_rate
    type: number
    description: The price of an idle GPU-hour with its cores, averaged over its months. Null if none was priced.
    constraints: {minimum: 0}
  - name: gpu_instance_type
    type: string
    description: The type that priced GPUs in months with no priced run with GPUs. Null if runs gave the rate.
  - name: cost
    type: number
    description: >
      idle_gpu_hours at gpu_hour_rate, plus idle_core_hours less core_hours_with_gpus at core_hour_rate. Null
      unless all its idle time and prices are known.
    constraints: {minimum: 0}
  - name: known_cost
    type: number
    description: >
      The same as cost where that is known. Otherwise the cost of the idle time that could be priced, or null
      if none could. `corehours cost` shows the sum of this column.
    constraints: {minimum: 0}
