kind: internal
description: The ranges of runs in the schedule files that make up each month, in order.
fields:
  - {from: job_runs, names: [month]}
  - name: document
    type: integer
    description: The file's number in the ledger.
  - name: first
    type: integer
    description: The number of the range's first run in that file.
  - name: last
    type: integer
    description: The number of its last run.
  - name: offset
    type: integer
    description: Adding this to those numbers gives the serial numbers of schedule_timeline.
  - name: is_edge
    type: boolean
    description: True for a file's first or last run, which may continue in another file.
