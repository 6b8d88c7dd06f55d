kind: view
description: >
  The share that each node of the share tree was entitled to, and the share that it received, by month. Both are means
  over the days on which the cluster had any usage left after decay. A node counts as 0 on days when it was not in the
  tree.
primaryKey: [cluster, month, path]
fields:
  - {from: fairshare_daily, names: [cluster, month, path]}
  - name: depth
    type: integer
    description: >
      The depth of the node in the share tree. It is 1 for the children of the root, 2 for their children, and so on.
  - {from: fairshare_daily, names: [is_assumed]}
  - name: days
    type: integer
    description: >
      The number of days of the month on which the node was in the share tree. Only days on which the cluster had usage
      count.
  - name: entitled_share
    type: number
    description: The fraction of the whole cluster that the node was entitled to, as a mean over the days of the month.
    constraints: {minimum: 0, maximum: 1}
  - name: delivered_share
    type: number
    description: >
      The node's fraction of the cluster's usage, as a mean over the days of the month. The usage is decayed in the same
      way as in the scheduler.
  - name: delivered_ratio
    type: number
    description: >
      The column delivered_share divided by entitled_share. A value above 1 means that the node received more than its
      share. It is null if the node was entitled to nothing.
sql: |
  WITH in_use AS (
    SELECT cluster, date, count(*) OVER (PARTITION BY cluster, month) AS month_days
    FROM fairshare_daily WHERE path = '/' AND usage > 0
  )
  SELECT cluster, month, path, length(path) - length(replace(path, '/', '')) AS depth,
    bool_or(is_assumed) AS is_assumed, count(*) AS days,
    sum(entitled_share) / max(month_days) AS entitled_share, sum(actual_share) / max(month_days) AS delivered_share,
    sum(actual_share) / nullif(sum(entitled_share), 0) AS delivered_ratio
  FROM fairshare_daily JOIN in_use USING (cluster, date)
  WHERE path <> '/' GROUP BY cluster, month, path
