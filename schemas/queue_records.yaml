kind: record
description: The nodes of one queue or partition at one time. The row also has their totals if the listing gives them.
monthBy: [time]
fields:
  - {from: node_records, names: [time, time_is_estimate, is_partial]}
  - name: queue
    type: string
    description: The name of the queue or partition.
    constraints: {required: true}
  - name: node_list
    type: string
    description: >
      The nodes of the queue, separated by commas. Ranges such as cn[01-04] are not expanded. It is null if the queue
      has no nodes.
  - name: cores
    type: integer
    unit: cores
    description: The number of cores or slots of all the queue's nodes together.
    constraints: {minimum: 0, maximum: 50000000}
  - {from: node_records, names: [memory_gb, amounts]}
  - {from: resource_records, names: [lists_all]}
  - {from: job_runs, names: [source_line]}
