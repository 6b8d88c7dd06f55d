kind: view
description: >
  The licences that runs held according to their records, by the month in which the runs started. A licence counts for
  the whole run, no matter when it was checked out, unless the job requested it for a shorter time. The names are spelt
  as the scheduler spells them. The table resource_daily uses the names from your settings instead.
primaryKey: [cluster, month, license, account, user_name]
fields:
  - {from: job_runs, names: [cluster, month]}
  - name: license
    type: string
    description: The name of the licence, as the scheduler spells it.
  - {from: job_runs, names: [account, user_name]}
  - name: runs
    type: integer
    description: The number of runs that held the licence.
  - name: license_hours
    type: number
    unit: licence h
    description: >
      The number of licences held, multiplied by the hours for which they were held. A licence that is listed without a
      number counts as 1.
  - name: wait_hours
    type: number
    unit: h
    description: >
      The total time that the runs with this licence waited before they started, in hours. It counts waiting for any
      reason.
sql: |
  WITH held AS (
    SELECT cluster, month, run_id, account, user_name, run_seconds, wait_seconds, trim(listed.item) AS item
    FROM job_runs CROSS JOIN LATERAL unnest(string_to_array(licenses, ',')) AS listed (item)
    WHERE start_time IS NOT NULL AND licenses IS NOT NULL AND trim(listed.item) <> ''
  ), named AS (
    SELECT *, regexp_replace(item, '[=:][0-9]{1,15}([.][0-9]{1,15})?$', '') AS license FROM held
  ), timed AS (
    SELECT run_id, scheduler_name AS license, sum(scheduler_amount * held_seconds) AS license_seconds
    FROM job_resources WHERE resource = 'license' GROUP BY run_id, scheduler_name
  )
  SELECT cluster, month, license, account, user_name, count(*) AS runs,
    sum(coalesce(
      license_seconds,
      coalesce(CAST(nullif(substr(item, length(license) + 2), '') AS DOUBLE PRECISION), 1) * run_seconds
    )) / 3600 AS license_hours,
    sum(wait_seconds) / 3600 AS wait_hours
  FROM named LEFT JOIN timed USING (run_id, license)
  GROUP BY cluster, month, license, account, user_name
