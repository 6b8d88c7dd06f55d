kind: view
description: >
  The usage by month at every level of the organisation. Each day's usage counts for the unit that the account or user
  belonged to on that day. Every level adds up to the whole usage, so filter on one level. Usage that has no place in
  the organisation is under (unmapped).
primaryKey: [cluster, month, level, path]
fields:
  - {from: usage_daily, names: [cluster, month]}
  - {from: organisation, names: [level, unit, path]}
  - {from: usage_daily, names: [core_hours, gpu_hours, node_hours]}
sql: |
  WITH places AS (
    SELECT *, dense_rank() OVER (ORDER BY account, user_name, valid_from) AS place,
      coalesce(valid_from, DATE '0001-01-01') AS since, coalesce(valid_until, DATE '9999-12-31') AS until
    FROM organisation
  ), placed AS (
    SELECT u.cluster, u.month, coalesce(pair.place, a.place, person.place) AS place,
      sum(u.core_hours) AS core_hours, sum(u.gpu_hours) AS gpu_hours, sum(u.node_hours) AS node_hours
    FROM usage_daily AS u
    LEFT JOIN (SELECT * FROM places WHERE level = 1) AS pair
      ON pair.account = u.account AND pair.user_name = u.user_name AND pair.since <= u.date AND u.date < pair.until
    LEFT JOIN (SELECT * FROM places WHERE level = 1 AND user_name IS NULL) AS a
      ON a.account = u.account AND a.since <= u.date AND u.date < a.until
    LEFT JOIN (SELECT * FROM places WHERE level = 1 AND account IS NULL) AS person
      ON person.user_name = u.user_name AND person.since <= u.date AND u.date < person.until
    GROUP BY 1, 2, 3
  )
  SELECT cluster, month, levels.level, coalesce(unit, '(unmapped)') AS unit, coalesce(path, '/(unmapped)') AS path,
    sum(core_hours) AS core_hours, sum(gpu_hours) AS gpu_hours, sum(node_hours) AS node_hours
  FROM placed
  CROSS JOIN (SELECT 1 AS level UNION SELECT level FROM organisation) AS levels
  LEFT JOIN places ON places.place = placed.place AND places.level = levels.level
  GROUP BY 1, 2, 3, 4, 5
