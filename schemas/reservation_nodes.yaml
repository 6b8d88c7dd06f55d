description: >
  The nodes and resources of each occurrence of a reservation that is held or planned. There is one row for each node
  and resource. New rows begin when the nodes or the size change.
primaryKey: [cluster, reservation_id, generation, occurrence, node, resource, start_time]
orderings:
  - {earlier: start_time, later: end_time}
fields:
  - {from: reservation_occurrences, names: [cluster, month, reservation_id, generation, occurrence]}
  - name: node
    type: string
    description: >
      The name of the node or PBS vnode. It is null for a resource that belongs to no node, such as a licence.
  - name: resource
    type: string
    description: >
      The reserved resource. It is `cores`, `gpus`, `memory_gb` (in GiB), or the scheduler's name for another resource.
    constraints: {required: true}
  - name: amount
    type: number
    description: >
      The amount of the resource that is reserved on this node. It is null if only the total of the reservation is
      known.
  - name: start_time
    type: datetime
    description: The start of the period in which the reservation holds these resources.
    constraints: {required: true}
  - name: end_time
    type: datetime
    description: The end of the period in which the reservation holds these resources.
    constraints: {required: true}
