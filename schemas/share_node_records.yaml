kind: record
description: One node in one snapshot of a share tree.
fields:
  - name: time
    type: datetime
    description: The time at which the snapshot was taken.
  - {from: node_records, names: [time_is_estimate, is_partial]}
  - name: digest
    type: string
    description: A hash of the whole share tree. It is the same for every way of printing the tree.
  - {from: share_trees, names: [path, name, kind, shares, partition]}
  - {from: job_runs, names: [source_line]}
