kind: record
description: >
  The resources that one node, or the pools of the whole cluster, supplied at one time. The row comes from a listing
  that is not a snapshot of the nodes' states. It applies until the next record of the same listing and node.
monthBy: [time]
fields:
  - {from: node_records, names: [time, time_is_estimate, is_partial]}
  - name: listing
    type: string
    description: The kind of listing, such as the name of the reader's format.
    constraints: {required: true}
  - name: node
    type: string
    description: The name of the node. It is null for the pools of the whole cluster.
  - {from: node_records, names: [cores, memory_gb, amounts]}
  - name: lists_all
    type: boolean
    description: >
      True if the listing has every node or queue. A node or queue that is missing from it then did not exist at that
      time.
  - name: is_lower_bound
    type: boolean
    description: >
      True if the amounts are only what was free at that time, as in qhost -F. The capacity is then at least as large.
  - {from: job_runs, names: [source_line]}
