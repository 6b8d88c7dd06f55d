kind: view
description: >
  How long runs waited, by queue, job size and the month in which they started. The percentiles are interpolated. Do not
  add or average them across rows.
primaryKey: [cluster, month, queue, job_size]
fields:
  - {from: job_runs, names: [cluster, month, queue]}
  - name: job_size
    type: string
    description: The range of the number of cores that the runs had. It is 1, 2-8, 9-64, 65-512, 513+ or unknown.
  - name: min_cores
    type: integer
    description: >
      The smallest number of cores in the range job_size. Use it to sort the rows by size. It is null if the size is
      unknown.
  - name: runs
    type: integer
    description: The number of runs that started.
  - name: submit_p50_seconds
    type: number
    unit: s
    description: The median wait from submission to start, in seconds.
  - name: submit_p90_seconds
    type: number
    unit: s
    description: The 90th percentile of the wait from submission to start, in seconds.
  - name: submit_p99_seconds
    type: number
    unit: s
    description: The 99th percentile of the wait from submission to start, in seconds.
  - name: eligible_runs
    type: integer
    description: The number of runs for which the records say when they became eligible to run.
  - name: eligible_p50_seconds
    type: number
    unit: s
    description: The median wait from becoming eligible to start, in seconds. It is null if no run has an eligible_time.
  - name: eligible_p90_seconds
    type: number
    unit: s
    description: >
      The 90th percentile of the wait from becoming eligible to start, in seconds. It is null if no run has an
      eligible_time.
  - name: eligible_p99_seconds
    type: number
    unit: s
    description: >
      The 99th percentile of the wait from becoming eligible to start, in seconds. It is null if no run has an
      eligible_time.
sql: |
  WITH waits AS (
    SELECT cluster, month, queue,
      CASE WHEN num_cores > 512 THEN 513 WHEN num_cores > 64 THEN 65 WHEN num_cores > 8 THEN 9
        WHEN num_cores > 1 THEN 2 WHEN num_cores = 1 THEN 1 END AS min_cores,
      date_part('epoch', start_time) - date_part('epoch', submit_time) AS from_submit,
      date_part('epoch', start_time) - date_part('epoch', eligible_time) AS from_eligible
    FROM job_runs WHERE start_time IS NOT NULL
  )
  SELECT cluster, month, queue, min_cores,
    CASE min_cores WHEN 1 THEN '1' WHEN 2 THEN '2-8' WHEN 9 THEN '9-64' WHEN 65 THEN '65-512'
      WHEN 513 THEN '513+' ELSE 'unknown' END AS job_size,
    count(*) AS runs, count(from_eligible) AS eligible_runs,
    percentile_cont(0.50) WITHIN GROUP (ORDER BY from_submit) AS submit_p50_seconds,
    percentile_cont(0.90) WITHIN GROUP (ORDER BY from_submit) AS submit_p90_seconds,
    percentile_cont(0.99) WITHIN GROUP (ORDER BY from_submit) AS submit_p99_seconds,
    percentile_cont(0.50) WITHIN GROUP (ORDER BY from_eligible) AS eligible_p50_seconds,
    percentile_cont(0.90) WITHIN GROUP (ORDER BY from_eligible) AS eligible_p90_seconds,
    percentile_cont(0.99) WITHIN GROUP (ORDER BY from_eligible) AS eligible_p99_seconds
  FROM waits GROUP BY cluster, month, queue, min_cores
