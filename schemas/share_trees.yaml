description: >
  The history of the scheduler's share tree. There is one row for each node and each period in which it did not change.
  corehours assumes that a snapshot applies until the next one. It also uses the first snapshot for the time before that
  snapshot.
primaryKey: [cluster, path, valid_from]
orderings:
  - {earlier: valid_from, later: valid_until}
fields:
  - {from: job_runs, names: [cluster]}
  - name: path
    type: string
    description: The path of the node in the share tree, such as /, /physics or /physics/ann.
    constraints: {required: true}
  - name: name
    type: string
    description: The name of the share tree node, as the scheduler prints it.
  - name: kind
    type: string
    description: >
      The kind of share tree node. A `group` is a Slurm account or any other branch. An `entity` is a leaf in PBS. A
      `default` node is Grid Engine's default or PBS's unknown.
    constraints: {required: true, enum: [root, group, project, user, entity, default]}
  - name: shares
    type: number
    description: >
      The number of shares that the node has. It is null for the root, and for a Slurm association with
      Fairshare=parent. It is also null for PBS's node unknown, whose shares are in share_settings.
    constraints: {minimum: 0}
  - name: partition
    type: string
    description: The partition to which a Slurm user's association is limited. It is null for all other nodes.
  - name: valid_from
    type: datetime
    description: >
      The time from which this row applies. It is null for the earliest known state, which corehours also uses for all
      earlier times.
  - name: valid_until
    type: datetime
    description: The time at which this row stopped applying. It is null if the row still applies.
  - name: time_is_estimate
    type: boolean
    description: >
      True if the time of the snapshot that first showed this state is an estimate, because only the file's modification
      time was known. It is null if the row does not come from a snapshot.
