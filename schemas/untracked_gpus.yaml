kind: internal
description: The nodes whose GPUs do not show in job records, and for how long.
fields:
  - {from: job_runs, names: [cluster]}
  - {from: gpu_tracking_records, names: [node, untracked]}
  - name: valid_from
    type: datetime
    description: The last earlier snapshot in which they were tracked. Null if there is none.
  - name: valid_until
    type: datetime
    description: The first later snapshot in which they were tracked. Null if there is none.
