kind: record
description: How the scheduler defined one resource at one time, as in Grid Engine's qconf -sc.
monthBy: [time]
fields:
  - {from: node_records, names: [time, time_is_estimate]}
  - name: name
    type: string
    description: The name of the resource.
    constraints: {required: true}
  - name: shortcut
    type: string
    description: Another name by which jobs can request the resource.
  - name: is_consumable
    type: boolean
    description: True if a job that requests the resource uses some of it up.
  - name: per
    type: string
    description: Whether a request counts once for the job, once for each slot or once for each host.
    constraints: {enum: [job, slot, host]}
  - name: is_count
    type: boolean
    description: False if the resource is a size, a time or a text. Such a resource cannot be a licence.
  - {from: job_runs, names: [source_line]}
