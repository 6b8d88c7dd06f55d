kind: internal
description: Every scheduling run of a cluster, in order and dated.
fields:
  - {from: job_runs, names: [month]}
  - name: serial
    type: integer
    description: Its place in the order. A number is left out where runs are missing.
  - {from: schedule_intervals, except: [cluster, month]}
  - name: until
    type: datetime
    description: The time of the next run, or where that is missing, when it was due.
