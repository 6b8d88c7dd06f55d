kind: record
description: One node of the share tree in one of the scheduler's own fair-share reports.
monthBy: [time]
fields:
  - {from: node_records, names: [time, time_is_estimate]}
  - {from: share_trees, names: [path]}
  - name: group
    type: string
    description: >
      The Slurm account, Grid Engine project or PBS tree node that the row is for, or that the row's user is in.
  - {from: job_runs, names: [user_name]}
  - {from: share_trees, names: [shares]}
  - {from: fairshare_daily, names: [entitled_share, usage, factor]}
  - name: cpu
    type: number
    description: The node's CPU usage in Grid Engine, after decay.
  - name: mem
    type: number
    description: The node's memory usage in Grid Engine, after decay.
  - name: io
    type: number
    description: The node's I/O usage in Grid Engine, after decay.
  - {from: job_runs, names: [source_line]}
