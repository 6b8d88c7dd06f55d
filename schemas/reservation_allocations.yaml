kind: internal
description: >
  The different sets of nodes and resources that reservations hold in each month. Most occurrences of a reservation
  share one such allocation.
fields:
  - {from: job_runs, names: [month]}
  - name: allocation
    type: integer
    description: The number of the allocation within its month.
    constraints: {required: true}
  - {from: reservation_nodes, names: [node]}
  - name: resource
    type: string
    description: >
      The reserved resource, named as in reservation_nodes. It is null for a node that is listed without any resource.
  - {from: reservation_nodes, names: [amount]}
