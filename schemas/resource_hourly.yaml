description: >
  The capacity and the use of each resource in each cluster, by hour. Cores have a row for every hour that is in
  utilization_hourly. Any other resource has a row only for those hours in which it had capacity or was used.
primaryKey: [cluster, month, hour, resource, name]
fields:
  - {from: usage_hourly, names: [cluster, month, hour]}
  - name: resource
    type: string
    description: >
      The kind of resource. It is `cpu`, `memory`, `gpu`, `license` or the name of a resource that the site defines. A
      part of a GPU whose size is unknown is `mig`, `shard` or `mps`. Amounts of memory are in GiB.
    constraints: {required: true}
  - {from: job_resources, names: [name]}
  - name: capacity_hours
    type: number
    unit: h
    description: >
      The amount of the resource that the cluster had, multiplied by hours. It includes what was unavailable. It is null
      if no file or setting gives the capacity. It is also null for a licence pool that clusters share, whose capacity
      is in license_hourly.
    constraints: {minimum: 0}
  - name: capacity_is_estimate
    type: boolean
    description: >
      True if capacity_hours is an estimate. That is so before the first listing of the resource, if the time of the
      listing is an estimate, or if the listing showed only what was free. It is null if the capacity is unknown.
  - name: unavailable_hours
    type: number
    unit: h
    description: >
      The part of capacity_hours that was on down or drained nodes. It is null before the first node snapshot or node
      event.
    constraints: {minimum: 0}
  - name: used_hours
    type: number
    unit: h
    description: >
      The amount of the resource that runs held, multiplied by the hours for which they held it. It is null if there
      were runs and the amount is unknown for all of them.
    constraints: {minimum: 0}
  - name: peak_used
    type: number
    description: >
      The largest amount of the resource that runs held at the same time in this hour. Take the maximum of this column,
      and never its sum. It is null if the use is unknown.
    constraints: {minimum: 0}
  - name: stranded_hours
    type: number
    unit: GPU h
    description: >
      The GPU-hours that were free but could not be used, because all the cores or all the memory of their nodes were
      allocated. It is null for resources other than GPUs. It is also null if the records do not show well enough what
      each run held on each node.
    constraints: {minimum: 0}
