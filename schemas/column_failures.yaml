kind: internal
description: >
  The runs on which the expression of a site-defined column fails. There is one row for each column and month, with one
  run as an example.
primaryKey: [cluster, month, column_name]
fields:
  - {from: job_runs, names: [cluster, month, job_id, run_id]}
  - name: column_name
    type: string
    description: The name of the site-defined column in corehours.toml.
  - name: runs
    type: integer
    description: The number of runs whose value is null because the expression failed.
  - name: cause
    type: string
    description: DuckDB's error message for the example run.
