description: >
  The capacity and the use of each resource in each queue or partition, by hour. A resource has a row for each hour in
  which the queue had capacity for it or used it.
primaryKey: [cluster, month, hour, queue, resource, name]
fields:
  - {from: usage_hourly, names: [cluster, month, hour, queue]}
  - {from: resource_hourly, names: [resource, name]}
  - name: capacity_hours
    type: number
    unit: h
    description: >
      The amount of the resource on the queue's nodes, multiplied by hours. A node that is in several queues counts in
      each, so never add this column up over queues. The cluster's capacity is in resource_hourly. It is null if the
      queue's nodes are unknown.
    constraints: {minimum: 0}
  - {from: resource_hourly, names: [capacity_is_estimate]}
  - name: unavailable_hours
    type: number
    unit: h
    description: >
      The part of capacity_hours that was on down or drained nodes. A node that is in several queues counts in each, so
      never add this column up over queues. It is null if the queue's nodes or their states are unknown.
    constraints: {minimum: 0}
  - {from: resource_hourly, names: [used_hours, peak_used]}
