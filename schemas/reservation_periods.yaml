kind: internal
description: One row for each period in which a held or planned occurrence keeps the same nodes and size.
fields:
  - name: month
    type: string
    description: The month in which the occurrence starts, as YYYY-MM. It may be in the future.
    constraints: {required: true}
  - {from: reservation_nodes, names: [reservation_id, generation, occurrence, start_time, end_time]}
  - {from: reservation_allocations, names: [allocation]}
