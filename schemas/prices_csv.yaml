kind: input
description: >
  A table of cloud prices, with one row for each instance type. Hourly prices under commitments go in further columns,
  such as reserved_1yr_all_upfront. Write them in the same way as the column spot.
primaryKey: [instance_type]
fields:
  - name: instance_type
    type: string
    description: The name of the instance type.
    requiredColumn: true
    constraints: {required: true}
  - name: family
    type: string
    description: The family of the instance type. The types of one family share a commitment.
  - name: vcpus
    type: number
    description: The number of virtual CPUs of one instance.
    requiredColumn: true
    constraints: {minimum: 0}
  - name: physical_cores
    type: number
    unit: cores
    description: The number of physical cores of one instance.
    constraints: {minimum: 0}
  - name: memory_gib
    type: number
    unit: GiB
    description: The memory of one instance, in GiB.
    requiredColumn: true
    constraints: {minimum: 0}
  - name: gpus
    type: number
    unit: GPUs
    description: The number of GPUs of one instance. It may be a fraction.
    constraints: {minimum: 0}
  - {name: gpu_model, type: string, description: The model of the instance's GPUs.}
  - {name: architecture, type: string, description: "The architecture of the processor, which is x86_64 or arm64."}
  - name: clock_ghz
    type: number
    unit: GHz
    description: The clock speed of the processor, in GHz.
    constraints: {minimum: 0}
  - name: hypervisor
    type: string
    description: The hypervisor of the instance type, such as nitro. Leave it empty for bare metal.
  - name: fast_network
    type: boolean
    description: True if the instance type has EFA, InfiniBand or a similar fast network.
  - name: on_demand
    type: number
    unit: currency/h
    description: The on-demand price of one instance for one hour.
    constraints: {minimum: 0}
  - name: spot
    type: number
    unit: currency/h
    description: The spot price of one instance for one hour.
    constraints: {minimum: 0}
  - name: currency
    type: string
    description: >
      The currency of the prices. You can use this column instead of the line `# currency:`. All rows must have the same
      currency.
