kind: internal
description: >
  The Parquet files of schedule_line_records that hold the lines of each month. A month depends on no other files.
fields:
  - {from: job_runs, names: [month]}
  - name: file
    type: string
    description: The name of the Parquet file.
    constraints: {required: true}
