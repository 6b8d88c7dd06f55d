kind: internal
description: The cloud prices of idle reserved time, for each month in which a cluster held a reservation.
primaryKey: [cluster, month, scenario]
fields:
  - {from: job_costs, names: [cluster, month, scenario]}
  - name: core_hour_rate
    type: number
    description: The cloud price of one core for one hour.
    constraints: {required: true, minimum: 0}
  - name: core_instance_type
    type: string
    description: The instance type that gave core_hour_rate. It is null if the price came from the month's runs.
  - name: gpu_hour_rate
    type: number
    description: >
      The cloud price of one GPU and its cores for one hour. It is 0 if the scenario ignores GPUs, and null if no
      instance type has GPUs.
    constraints: {minimum: 0}
  - name: cores_per_gpu
    type: number
    unit: cores
    description: The number of cores that gpu_hour_rate includes.
    constraints: {minimum: 0}
  - name: gpu_instance_type
    type: string
    description: The instance type that gave gpu_hour_rate. It is null if the price came from the month's runs.
