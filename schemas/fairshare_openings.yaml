kind: internal
description: >
  The opening balances of fair share. They are the usage that the scheduler reported near the time at which the logs
  begin.
fields:
  - {from: job_runs, names: [cluster]}
  - {from: share_node_records, names: [time]}
  - name: logs_begin_time
    type: datetime
    description: The time at which the logs begin, which is the earliest end of any run.
  - {from: fairshare_balances, except: [cluster, month]}
