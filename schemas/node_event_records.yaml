kind: record
description: One event in one listing of a cluster's events. If listings overlap, an event has several rows.
monthBy: [start_time]
orderings:
  - {earlier: start_time, later: end_time, within_days: 29220}
fields:
  - from: node_events
    except: [cluster, month]
  - name: node_list
    type: string
    description: >
      All the nodes of the cluster, in a row that gives the cluster's size. It is null if the listing has no
      ClusterNodes.
  - {from: job_runs, names: [source_line]}
