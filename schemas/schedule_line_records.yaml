kind: record
description: >
  One line in which a scheduling run differs from the run before it in the same file. The first and last scheduling runs
  of a file may continue in other files, so all their lines are given.
fields:
  - {from: schedule_interval_records, names: [number]}
  - name: text
    type: string
    description: The text of the line in the schedule file.
  - name: copies
    type: integer
    description: >
      How many times the line counts from this scheduling run on. It is 0 if the line has gone. It is null in the first
      and last scheduling runs of a file.
  - {from: job_runs, names: [source_line]}
