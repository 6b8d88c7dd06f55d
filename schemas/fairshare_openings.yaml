kind: internal
description: The opening balances, which are the usage that the scheduler reported around the time that the logs begin.
fields:
  - {from: job_runs, names: [cluster]}
  - {from: share_node_records, names: [time]}
  - name: logs_begin_time
    type: datetime
    description: The earliest end of any run.
  - {from: fairshare_balances, except: [cluster, month]}
