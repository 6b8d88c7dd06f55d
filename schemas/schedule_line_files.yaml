kind: internal
description: The files of schedule_line_records that hold each month's lines. The month depends on no others.
fields:
  - {from: job_runs, names: [month]}
  - name: file
    type: string
    description: The name of the Parquet file.
    constraints: {required: true}
