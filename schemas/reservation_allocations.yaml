kind: internal
description: The distinct allocations of each month's periods. Most occurrences of a reservation share one.
fields:
  - {from: job_runs, names: [month]}
  - name: allocation
    type: integer
    description: The number of the allocation within its month.
    constraints: {required: true}
  - {from: reservation_nodes, names: [node]}
  - name: resource
    type: string
    description: As in reservation_nodes. Null for a node that is listed without any resource.
  - {from: reservation_nodes, names: [amount]}
