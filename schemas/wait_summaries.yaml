kind: internal
description: How many of a large month's runs had each wait. Percentiles that are taken from it are exact.
fields:
  - {from: job_runs, names: [cluster, month, queue]}
  - {name: jobsize, type: integer, description: The place of the runs' cores among the buckets of job size.}
  - {name: wait, type: number, description: The wait in hours.}
  - {from: state_summaries, names: [runs, first_time, last_time]}
