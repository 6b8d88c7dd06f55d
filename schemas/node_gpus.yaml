kind: internal
description: The GPU models of each node, with one row for each change. The table is empty if no listing names a model.
fields:
  - {from: job_runs, names: [cluster]}
  - name: node
    type: string
    description: The name of the node, in lower case and without its domain.
  - name: gpu_models
    type: string
    description: >
      The node's GPU models, separated by commas. An empty name stands for an unknown model. It is null if the node has
      no GPUs.
  - name: valid_from
    type: datetime
    description: >
      The time of the first listing that showed this state. It is null in the first row, which also applies to all
      earlier times.
