description: >
  The usage by hour, account and queue. If a month begins within a UTC hour, as it does in India, that hour has a row in
  both months.
primaryKey: [cluster, month, hour, account, queue]
fields:
  - {from: job_runs, names: [cluster, month]}
  - name: hour
    type: datetime
    description: The start of the hour. The hours are those of the UTC clock.
    constraints: {required: true}
  - {from: job_runs, names: [account, queue]}
  - {from: usage_daily, names: [core_hours, gpu_hours, node_hours]}
