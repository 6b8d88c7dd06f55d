description: >
  The scheduler's own figures (sshare, sge_share_mon, pbsfs) beside those rebuilt from the jobs for the same moment.
  The rebuilt ones are null where the logs do not cover that moment, or our tree lacks the node.
primaryKey: [cluster, time, path]
fields:
  - {from: job_runs, names: [cluster, month]}
  - {from: node_records, names: [time, time_is_estimate]}
  - {from: share_trees, names: [path]}
  - name: reported_shares
    type: number
    description: The node's shares, as reported.
  - name: reported_entitled_share
    type: number
    description: Its entitlement as a fraction of the cluster. Null under Fair Tree, which reports none.
  - name: reported_usage
    type: number
    description: Its usage, as reported.
    constraints: {required: true, minimum: 0}
  - name: reported_actual_share
    type: number
    description: The reported usage divided by that of the root. Null if the report lacks the root.
  - name: reported_factor
    type: number
    description: Slurm's FairShare.
  - {from: fairshare_daily, names: [shares, entitled_share]}
  - name: usage
    type: number
    description: Its usage, as in fairshare_daily.
  - {from: fairshare_daily, names: [actual_share, factor]}
  - name: is_opening_balance
    type: boolean
    description: >
      True if the report showed usage that the logs lack, and later figures start from it.
      The rebuilt figures beside it are those from before that.
