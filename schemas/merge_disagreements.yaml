kind: internal
description: Runs of one month whose records differ, where nothing tells which record was written later.
fields:
  - {from: job_runs, names: [source_file, job_id]}
  - name: other_file
    type: string
    description: The file of the record that lost. It may be the same file.
  - name: runs
    type: integer
    description: How many runs the two files differ in. job_id is one of them.
  - name: columns
    type: string
    description: The columns that differ, joined by commas.
