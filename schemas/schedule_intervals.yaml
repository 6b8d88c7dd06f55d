description: One row for each scheduling run in Grid Engine's schedule file.
primaryKey: [cluster, time]
fields:
  - {from: job_runs, names: [cluster, month]}
  - name: time
    type: datetime
    description: >
      The time of the scheduling run. It is an estimate if time_is_estimate is true. If several scheduling runs are in
      the same second, their times are set one microsecond apart.
    constraints: {required: true}
  - name: time_is_estimate
    type: boolean
    description: >
      True if the time of the scheduling run is an estimate. It is false only if the scheduling run started a job,
      because the job's start gives the time.
    constraints: {required: true}
  - name: entries
    type: integer
    description: The number of lines that the scheduling run wrote, including repeated lines.
    constraints: {required: true, minimum: 0}
  - name: is_complete
    type: boolean
    description: False if lines of the scheduling run may be missing, because the files begin, break off or end there.
    constraints: {required: true}
