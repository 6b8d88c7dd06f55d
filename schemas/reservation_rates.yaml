kind: internal
description: The cloud prices of idle reserved time, for each month in which a cluster held a reservation.
primaryKey: [cluster, month, scenario]
fields:
  - {from: job_costs, names: [cluster, month, scenario]}
  - name: core_hour_rate
    type: number
    description: The price of a core for an hour.
    constraints: {required: true, minimum: 0}
  - name: core_instance_type
    type: string
    description: The type that gave core_hour_rate. Null if the month's runs did.
  - name: gpu_hour_rate
    type: number
    description: The price of a GPU and its cores for an hour. 0 if GPUs are ignored, and null if no type has any.
    constraints: {minimum: 0}
  - name: cores_per_gpu
    type: number
    unit: cores
    description: How many cores gpu_hour_rate includes.
    constraints: {minimum: 0}
  - name: gpu_instance_type
    type: string
    description: The type that gave gpu_hour_rate. Null if the month's runs did.
