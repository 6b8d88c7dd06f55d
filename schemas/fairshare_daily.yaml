description: >
  Each node of the share tree at each day's end, and on the last day at the cluster's latest moment.
  Usage that maps to no node is under /(unmapped), and is not part of the root's.
primaryKey: [cluster, date, path]
fields:
  - {from: job_runs, names: [cluster, month]}
  - name: date
    type: date
    description: The day, in the site's zone.
  - name: path
    type: string
    description: The node's place in the tree, such as /, /physics or /physics/ann.
  - name: kind
    type: string
    description: >
      A kind of node as in share_trees, `unmapped` or `idle_users`. The last stands for many users with no usage
      under one default node.
  - name: is_virtual
    type: boolean
    description: True for a node that the tree does not list, such as each user's own under a default node.
  - name: is_assumed
    type: boolean
    description: True where no shares are known, so that equal shares by account and user are assumed.
  - name: shares
    type: number
    description: Its shares. Null for the root, and where Slurm has Fairshare=parent.
  - name: level_share
    type: number
    description: Its entitlement as a fraction of its parent's.
  - name: entitled_share
    type: number
    description: The fraction of the whole cluster that it is entitled to.
    constraints: {minimum: 0, maximum: 1}
  - name: usage
    type: number
    description: >
      Decayed usage, its children's included, in the scheduler's unit: Slurm's billing-seconds, Grid Engine's
      weighted usage, PBS's usage formula, elsewhere core-seconds.
    essential: true
    constraints: {required: true, minimum: 0}
  - name: actual_share
    type: number
    description: Its fraction of the whole cluster's usage.
    constraints: {minimum: 0, maximum: 1}
  - name: factor
    type: number
    description: >
      The fair-share factor, from 0 (served last) to 1 (served first). Fair Tree gives one to users only.
      Grid Engine has none of its own; there it is 2^(-actual_share / entitled_share).
    constraints: {minimum: 0, maximum: 1}
  - name: level_factor
    type: number
    description: Fair Tree's LevelFS, which is below 1 for a node that is over its share. Null where it is infinite.
  - name: long_target_share
    type: number
    description: Grid Engine's long-term target among the nodes that have running jobs.
  - name: short_target_share
    type: number
    description: Grid Engine's short-term target, which makes up for past usage within the compensation factor.
