kind: internal
description: >
  The runs of one month whose records differ, if nothing shows which record was written later. There is one row for each
  pair of files.
fields:
  - {from: job_runs, names: [source_file, job_id]}
  - name: other_file
    type: string
    description: The file of the record that was not chosen. It may be the same file as source_file.
  - name: runs
    type: integer
    description: The number of runs on which the two files differ. The column job_id names one of them.
  - name: columns
    type: string
    description: The names of the columns that differ, separated by commas.
