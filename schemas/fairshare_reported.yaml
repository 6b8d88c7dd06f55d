description: >
  The fair-share figures that the scheduler reported (sshare, sge_share_mon or pbsfs), beside those that corehours
  calculated from the jobs for the same time. The calculated figures are null if the logs do not cover that time, or if
  the share tree in corehours lacks the node.
primaryKey: [cluster, time, path]
fields:
  - {from: job_runs, names: [cluster, month]}
  - {from: node_records, names: [time, time_is_estimate]}
  - {from: share_trees, names: [path]}
  - name: reported_shares
    type: number
    description: The node's number of shares, as the scheduler reported it. It is null if the report gives none.
  - name: reported_entitled_share
    type: number
    description: >
      The fraction of the cluster that the node is entitled to, as the scheduler reported it. It is null under Slurm's
      Fair Tree, which does not report it.
  - name: reported_usage
    type: number
    description: The node's usage, as the scheduler reported it and in the scheduler's unit.
    constraints: {required: true, minimum: 0}
  - name: reported_actual_share
    type: number
    description: >
      The reported usage of the node divided by the reported usage of the root. It is null if the report lacks the root.
  - name: reported_factor
    type: number
    description: >
      The node's fair-share factor, as the scheduler reported it. For Slurm, this is FairShare. It is null if the report
      gives none.
  - {from: fairshare_daily, names: [shares, entitled_share]}
  - name: usage
    type: number
    description: >
      The usage of the node and its children after decay, as corehours calculated it from the jobs. It has the same unit
      as reported_usage. It is null if the logs do not cover this time, or if the share tree lacks the node.
  - {from: fairshare_daily, names: [actual_share, factor]}
  - name: is_opening_balance
    type: boolean
    description: >
      True if this report showed usage that the logs lack, so that later figures start from the report. The calculated
      figures in this row do not include that usage yet.
