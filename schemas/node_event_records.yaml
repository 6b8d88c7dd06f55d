kind: record
description: One event in one listing of a cluster's events. Overlapping listings repeat them.
monthBy: [start_time]
orderings:
  - {earlier: start_time, later: end_time, within_days: 29220}
fields:
  - from: node_events
    except: [cluster, month]
  - name: node_list
    type: string
    description: All the cluster's nodes, in a row that gives its size. Null if the listing has no ClusterNodes.
  - {from: job_runs, names: [source_line]}
