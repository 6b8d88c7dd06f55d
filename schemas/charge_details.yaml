kind: view
description: >
  The charges for each run. They add up exactly to the statements. To group them by a column of job_runs, add LEFT JOIN
  job_runs USING (run_id) to your query.
fields:
  - {from: charges, names: [cluster, month, account, user_name]}
  - name: charged_for
    type: string
    description: >
      What the charge is for. `run` is a run, including its refunds, moves and corrections. `idle_reservation` and
      `credit` belong to no run. `rounding` is the difference that comes from rounding the statement's lines to two
      decimal places.
  - name: run_id
    type: string
    description: The identifier of the run, as in job_runs. It is null if the charge is not for a run.
  - name: amount
    type: decimal
    description: >
      The amount in the row's currency. It is the sum of the matching rows in job_charges, or the rounding difference.
      It is null for usage that is not charged.
  - {from: charges, names: [currency]}
primaryKey: [cluster, month, account, user_name, charged_for, run_id, currency]
# Without the cast, DuckDB would give the union two places and so round every run.
sql: |
  SELECT cluster, month, account, user_name, charged_for, run_id, sum(amount) AS amount, currency
  FROM (
    SELECT cluster, month, account, user_name, run_id, amount, currency,
      CASE WHEN run_id IS NOT NULL THEN 'run' WHEN kind = 'credit' THEN 'credit' ELSE 'idle_reservation' END AS charged_for
    FROM job_charges
  ) AS items
  GROUP BY cluster, month, account, user_name, charged_for, run_id, currency
  UNION ALL
  SELECT cluster, month, account, user_name, 'rounding', NULL, sum(amount), currency
  FROM (
    SELECT cluster, month, account, user_name, -amount AS amount, currency FROM job_charges
    UNION ALL
    SELECT cluster, month, account, user_name, CAST(amount AS DECIMAL(38, 6)), currency FROM charges
  ) AS differences
  GROUP BY cluster, month, account, user_name, currency HAVING sum(amount) <> 0
