kind: view
description: >
  Entitled against delivered share for each node of the share tree, as means over the days of a month on which the
  cluster had any decayed usage. A node counts as 0 on days when the tree lacks it.
primaryKey: [cluster, month, path]
fields:
  - {from: fairshare_daily, names: [cluster, month, path]}
  - name: depth
    type: integer
    description: 1 for the root's children, 2 for theirs, and so on.
  - {from: fairshare_daily, names: [is_assumed]}
  - name: days
    type: integer
    description: The days on which the tree had this node.
  - {from: fairshare_daily, names: [entitled_share]}
  - name: delivered_share
    type: number
    description: Its fraction of the cluster's usage, decayed as the scheduler decays it.
  - name: delivered_ratio
    type: number
    description: delivered_share divided by entitled_share. Above 1, it got more than its share.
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
