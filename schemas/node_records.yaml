kind: record
description: One node in one snapshot of a cluster's nodes.
monthBy: [time]
fields:
  - name: time
    type: datetime
    description: When the snapshot was taken.
    constraints: {required: true, minimum: 1980-01-01T00:00:00Z, maximum: 2060-01-01T00:00:00Z}
  - name: time_is_estimate
    type: boolean
    description: True where that time is the file's modification time.
  - name: is_partial
    type: boolean
    description: True if the snapshot breaks off or is damaged, so that what it lacks is not gone.
  - name: node
    type: string
    description: The node's name.
    constraints: {required: true}
  - name: cores
    type: integer
    unit: cores
    description: Cores or slots, counted as the scheduler counts those of jobs.
    essential: true
    constraints: {minimum: 0, maximum: 1000000}
  - name: gpus
    type: number
    unit: GPUs
    description: GPUs.
    constraints: {minimum: 0, maximum: 10000}
  - name: memory_gb
    type: number
    unit: GiB
    description: Memory.
    constraints: {minimum: 0}
  - name: amounts
    type: string
    description: Its GPUs by model and its other countable resources, as `amounts_text` writes them.
  - name: queues
    type: string
    description: >
      The queues or partitions that it serves, joined by commas, as NAME=SLOTS where a queue has a number of slots on it.
      Null if the listing does not say.
  - name: state
    type: string
    description: Whether it could take work.
    constraints: {required: true, enum: [up, down, drained]}
  - name: scheduler_state
    type: string
    description: The scheduler's own word for that.
  - name: state_time
    type: datetime
    description: When it was drained or went down, if the listing says.
  - name: threads_per_core
    type: integer
    description: How many of its `cores` are threads of one physical core.
    constraints: {minimum: 1}
  - name: weight
    type: integer
    description: Slurm prefers nodes of lower weight.
  - name: features
    type: string
    description: The features that jobs can ask for, joined by commas.
  - {from: job_runs, names: [source_line]}
