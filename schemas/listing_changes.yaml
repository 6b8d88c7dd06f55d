kind: internal
description: >
  The first record of each node, pool, queue and resource definition in a month. A later record has a row only if it
  differs from the record before it.
fields:
  - {from: job_runs, names: [cluster, month]}
  - name: listing
    type: string
    description: >
      The kind of listing. It is `nodes`, `queues`, `definitions`, or the value of listing in resource_records.
  - {from: resource_records, names: [time, node, is_partial, lists_all, is_lower_bound, cores, memory_gb, amounts]}
  - name: queue
    type: string
    description: The name of the queue or partition.
  - {from: queue_records, names: [node_list]}
  - {from: resource_definitions, names: [name]}
  - {from: resource_definition_records, names: [shortcut, is_consumable, per, is_count]}
