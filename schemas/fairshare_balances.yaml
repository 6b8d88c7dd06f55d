kind: internal
description: >
  The fair-share usage at the end of a month, after decay. The next month starts from it. It does not depend on the
  share tree.
fields:
  - {from: job_runs, names: [cluster, month]}
  - name: group
    type: string
    description: The account, project or PBS entity that the usage counts for. It is an empty text if there is none.
  - name: user_name
    type: string
    description: The user that the usage counts for. It is an empty text if there is none.
  - name: partition
    type: string
    description: The Slurm partition of the usage. It is an empty text for other schedulers.
  - name: label
    type: string
    description: >
      A label that distinguishes runs while corehours follows one user's runs one by one. It is an empty text in stored
      rows.
  - name: stream
    type: integer
    description: The number of the kind of usage. A scheduler may decay several kinds of usage separately.
  - name: amount
    type: number
    description: The usage of this kind, after decay.
