kind: internal
description: The ranges of scheduling runs in the schedule files that make up each month, in order.
fields:
  - {from: job_runs, names: [month]}
  - name: document
    type: integer
    description: The number of the file in the archive's ledger.
  - name: first
    type: integer
    description: The number that the first scheduling run of the range has in its file.
  - name: last
    type: integer
    description: The number that the last scheduling run of the range has in its file.
  - name: offset
    type: integer
    description: The number to add to the columns first and last to get the serial numbers in schedule_timeline.
  - name: is_edge
    type: boolean
    description: True for the first or last scheduling run of a file, which may continue in another file.
