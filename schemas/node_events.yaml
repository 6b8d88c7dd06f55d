description: >
  The events from Slurm's `sacctmgr show event`. There is one row for each period in which a node was down, drained,
  switched off or only planned. There is also one row with a null node for each period in which the cluster had a given
  size. The row has the month in which its period began.
fields:
  - {from: job_runs, names: [cluster, month]}
  - name: node
    type: string
    description: The name of the node. It is null if the row gives the size of the whole cluster.
  - name: state
    type: string
    description: >
      The state during the period. `down` and `drained` are outages. `powered_down` means that power saving had switched
      the node off. `future` means that the node was defined but did not exist yet. A `registered` row gives the size of
      the cluster, including future nodes.
    constraints: {required: true, enum: [down, drained, powered_down, future, registered]}
  - name: scheduler_state
    type: string
    description: >
      The state of the node in the scheduler's own word. It is null if the row gives the size of the whole cluster.
  - name: start_time
    type: datetime
    description: The time at which the event began.
    constraints: {required: true, minimum: 1980-01-01T00:00:00Z, maximum: 2060-01-01T00:00:00Z}
  - name: end_time
    type: datetime
    description: The time at which the event ended. It is null if no listing shows its end.
    essential: true
    constraints: {minimum: 1980-01-01T00:00:00Z, maximum: 2060-01-01T00:00:00Z}
  - name: cores
    type: integer
    unit: cores
    description: The number of cores of the node, or of the whole cluster. It is null if the listing has no TRES column.
    constraints: {minimum: 0, maximum: 50000000}
  - name: memory_gb
    type: number
    unit: GiB
    description: The memory of the node, or of the whole cluster, in GiB. It is null if the listing has no TRES column.
    constraints: {minimum: 0}
  - name: amounts
    type: string
    description: >
      The GPUs, licences and other countable resources of the node or the cluster, as a JSON list. It is null if the
      listing shows none.
