kind: internal
description: How the scheduler's configuration defines each resource, with one row for each change.
fields:
  - {from: job_runs, names: [cluster]}
  - name: word
    type: string
    description: The name or the shortcut of the resource, in lower case.
  - name: name
    type: string
    description: The full name of the resource. It is null if no listing defines the resource.
  - {from: resource_definition_records, names: [is_consumable, per, is_count]}
  - {from: node_gpus, names: [valid_from]}
  - name: is_pooled
    type: boolean
    description: >
      True if a pool of the whole cluster supplies the resource, and false if only nodes supply it. It is null if no
      listing shows either.
