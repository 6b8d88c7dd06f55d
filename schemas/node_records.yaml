kind: record
description: One node in one snapshot of a cluster's nodes.
monthBy: [time]
fields:
  - name: time
    type: datetime
    description: The time at which the snapshot or report was taken.
    constraints: {required: true, minimum: 1980-01-01T00:00:00Z, maximum: 2060-01-01T00:00:00Z}
  - name: time_is_estimate
    type: boolean
    description: >
      True if the time of the snapshot or report is an estimate, because it was taken from the file's modification time.
  - name: is_partial
    type: boolean
    description: True if the snapshot is cut short or damaged. Anything that is missing from it may then still exist.
  - name: node
    type: string
    description: The name of the node.
    constraints: {required: true}
  - name: cores
    type: integer
    unit: cores
    description: The number of cores or slots, counted as the scheduler counts those of jobs.
    essential: true
    constraints: {minimum: 0, maximum: 1000000}
  - name: gpus
    type: number
    unit: GPUs
    description: The number of GPUs of the node.
    constraints: {minimum: 0, maximum: 10000}
  - name: memory_gb
    type: number
    unit: GiB
    description: The amount of memory, in GiB.
    constraints: {minimum: 0}
  - name: amounts
    type: string
    description: The GPUs by model and the other countable resources, as `amounts_text` writes them.
  - name: queues
    type: string
    description: >
      The queues or partitions that the node serves, separated by commas. A queue that has a number of slots on the node
      is written as NAME=SLOTS. It is null if the listing does not say.
  - name: state
    type: string
    description: Whether the node could take work.
    constraints: {required: true, enum: [up, down, drained]}
  - name: scheduler_state
    type: string
    description: The state of the node in the scheduler's own word.
  - name: state_time
    type: datetime
    description: The time at which the node was drained or went down. It is null if the listing does not say.
  - name: threads_per_core
    type: integer
    description: How many of the node's `cores` are threads of one physical core.
    constraints: {minimum: 1}
  - name: weight
    type: integer
    description: The node's weight in Slurm, which prefers nodes of lower weight.
  - name: features
    type: string
    description: The node's features that jobs can request, separated by commas.
  - {from: job_runs, names: [source_line]}
