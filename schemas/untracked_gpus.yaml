kind: internal
description: The nodes whose GPUs do not appear in job records, and the period for which that is so.
fields:
  - {from: job_runs, names: [cluster]}
  - {from: gpu_tracking_records, names: [node, untracked]}
  - name: valid_from
    type: datetime
    description: >
      The time of the last earlier snapshot in which the GPUs were tracked. It is null if there is no such snapshot.
  - name: valid_until
    type: datetime
    description: >
      The time of the first later snapshot in which the GPUs were tracked. It is null if there is no such snapshot.
