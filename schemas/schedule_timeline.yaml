kind: internal
description: Every scheduling run of a cluster, in order and with its time.
fields:
  - {from: job_runs, names: [month]}
  - name: serial
    type: integer
    description: The position of the scheduling run in the order. A number is skipped where scheduling runs are missing.
  - {from: schedule_intervals, except: [cluster, month]}
  - name: until
    type: datetime
    description: The time of the next scheduling run. If that run is missing, it is the time at which it was due.
