kind: internal
description: >
  How many runs had each length of wait, for a month that has many runs. Percentiles from this table are exact.
fields:
  - {from: job_runs, names: [cluster, month, queue]}
  - name: jobsize
    type: integer
    description: The position of the runs' job size in the list of buckets of the dimension jobsize.
  - {name: wait, type: number, description: "The wait of each run, in hours."}
  - {from: state_summaries, names: [runs, first_time, last_time]}
