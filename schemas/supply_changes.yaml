kind: internal
description: >
  What listings say about each node, pool and queue, with one row for each change. Snapshots of nodes are not included.
fields:
  - {from: listing_changes, except: [month]}
