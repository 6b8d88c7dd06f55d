description: >
  The state of each node of the share tree at the end of each day. The last day shows the state at the latest time in
  the cluster's records. Usage that belongs to no node is under the path /(unmapped), and is not part of the root's
  usage.
primaryKey: [cluster, date, path]
fields:
  - {from: job_runs, names: [cluster, month]}
  - name: date
    type: date
    description: The day, in the site's time zone.
  - name: path
    type: string
    description: The path of the node in the share tree, such as /, /physics or /physics/ann.
  - name: kind
    type: string
    description: >
      The kind of share tree node. It is one of the kinds in the table share_trees, `unmapped` or `idle_users`. An
      `idle_users` row stands for many users who have no usage and are under one default node.
  - name: is_virtual
    type: boolean
    description: >
      True if the share tree does not list this node. An example is the node that each user gets under a default node.
  - name: is_assumed
    type: boolean
    description: >
      True if no shares are known. corehours then assumes that all accounts have equal shares, and so do the users of
      each account.
  - name: shares
    type: number
    description: >
      The number of shares that the node has in the share tree. It is null for the root, and for a Slurm association
      with Fairshare=parent.
  - name: level_share
    type: number
    description: The fraction of its parent's entitlement that the node is entitled to, from 0 to 1.
  - name: entitled_share
    type: number
    description: The fraction of the whole cluster that the node is entitled to, from 0 to 1.
    constraints: {minimum: 0, maximum: 1}
  - name: usage
    type: number
    description: >
      The usage of the node and its children, after decay. The unit is billing-seconds for Slurm, weighted usage for
      Grid Engine, and that of the usage formula for PBS. For other schedulers it is core-seconds.
    essential: true
    constraints: {required: true, minimum: 0}
  - name: actual_share
    type: number
    description: The node's fraction of the whole cluster's usage after decay, from 0 to 1.
    constraints: {minimum: 0, maximum: 1}
  - name: factor
    type: number
    description: >
      The fair-share factor, from 0 (served last) to 1 (served first). Under Slurm's Fair Tree, it is null for nodes
      that are not users. Grid Engine has no such factor, so corehours uses 2^(-actual_share / entitled_share) there.
    constraints: {minimum: 0, maximum: 1}
  - name: level_factor
    type: number
    description: >
      The LevelFS of Slurm's Fair Tree. It is below 1 if the node has used more than its share. It is null if it is
      infinite, or if Fair Tree is not used.
  - name: long_target_share
    type: number
    description: >
      Grid Engine's long-term target for the node, as a fraction of the cluster. Only nodes that have running jobs take
      part. It is null for other schedulers.
  - name: short_target_share
    type: number
    description: >
      Grid Engine's short-term target for the node, as a fraction of the cluster. It makes up for past usage, as far as
      the compensation factor allows. It is null for other schedulers.
