kind: input
description: >
  A price table, with one row for each instance type. Rates under commitments go in further columns such as
  reserved_1yr_all_upfront, which are read like spot.
primaryKey: [instance_type]
fields:
  - {name: instance_type, type: string, description: Its name., requiredColumn: true, constraints: {required: true}}
  - {name: family, type: string, description: Types of one family share a commitment.}
  - {name: vcpus, type: number, description: Virtual CPUs., requiredColumn: true, constraints: {minimum: 0}}
  - {name: physical_cores, type: number, unit: cores, description: Physical cores., constraints: {minimum: 0}}
  - {name: memory_gib, type: number, unit: GiB, description: Memory., requiredColumn: true, constraints: {minimum: 0}}
  - {name: gpus, type: number, unit: GPUs, description: It may be a fraction., constraints: {minimum: 0}}
  - {name: gpu_model, type: string, description: The model of its GPUs.}
  - {name: architecture, type: string, description: x86_64 or arm64.}
  - {name: clock_ghz, type: number, unit: GHz, description: Clock speed., constraints: {minimum: 0}}
  - {name: hypervisor, type: string, description: Empty for bare metal.}
  - {name: fast_network, type: boolean, description: "Whether it has EFA, InfiniBand or the like."}
  - {name: on_demand, type: number, unit: currency/h, description: The on-demand price., constraints: {minimum: 0}}
  - {name: spot, type: number, unit: currency/h, description: The spot price., constraints: {minimum: 0}}
  - {name: currency, type: string, description: "The prices' currency, in place of the line `# currency:`. All rows must agree."}
