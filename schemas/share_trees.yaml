description: >
  The scheduler's share tree over time: one row for each node, for as long as it stays unchanged.
  A snapshot is assumed to apply until the next one. The first snapshot is also used for the time before it.
primaryKey: [cluster, path, valid_from]
orderings:
  - {earlier: valid_from, later: valid_until}
fields:
  - {from: job_runs, names: [cluster]}
  - name: path
    type: string
    description: The node's place in the tree, such as /, /physics or /physics/ann.
    constraints: {required: true}
  - name: name
    type: string
    description: The node's name, as the scheduler prints it.
  - name: kind
    type: string
    description: >
      What it stands for. A group is a Slurm account or any other branch; an entity is a PBS leaf;
      a default node is Grid Engine's default or PBS's unknown.
    constraints: {required: true, enum: [root, group, project, user, entity, default]}
  - name: shares
    type: number
    description: >
      Its shares. Null for the root, for Slurm's Fairshare=parent, and for PBS's unknown, whose shares are a
      setting.
    constraints: {minimum: 0}
  - name: partition
    type: string
    description: The partition that a Slurm user's association is for.
  - name: valid_from
    type: datetime
    description: When this came into force. Null for the earliest that is known, which is also used for the time before it.
  - name: valid_until
    type: datetime
    description: When it ceased to hold. Null while it does.
  - name: time_is_estimate
    type: boolean
    description: True where the snapshot that first showed it is dated only by its file's modification time.
