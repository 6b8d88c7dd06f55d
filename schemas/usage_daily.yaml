description: The usage by day, account, user and queue. The usage of a run is spread evenly from its start to its end.
primaryKey: [cluster, date, account, user_name, queue]
fields:
  - {from: job_runs, names: [cluster, month]}
  - name: date
    type: date
    description: The day, in the site's time zone.
    constraints: {required: true}
  - {from: job_runs, names: [account, user_name, queue]}
  - name: core_hours
    type: number
    unit: core h
    description: The allocated cores multiplied by the elapsed time, in core-hours.
    constraints: {minimum: 0}
  - name: gpu_hours
    type: number
    unit: GPU h
    description: >
      The allocated GPUs multiplied by the elapsed time, in GPU-hours. A MIG slice or a shard counts as its fraction of
      a GPU. It is null if the number of GPUs is unknown for all runs in the row.
    constraints: {minimum: 0}
  - name: node_hours
    type: number
    unit: node h
    description: >
      The allocated hosts multiplied by the elapsed time, in node-hours. If several jobs share a host, each of them
      counts the whole host.
    constraints: {minimum: 0}
