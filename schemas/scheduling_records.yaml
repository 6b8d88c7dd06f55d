kind: record
description: >
  What Slurm's listings say of how jobs are ordered and limited: its configuration, or one partition, QOS or association.
  An association with nothing set has no row, except the root account, which shows the settings that the listing covers.
fields:
  - {from: share_node_records, names: [time, time_is_estimate, is_partial]}
  - name: section
    type: string
    description: What the settings belong to.
    constraints: {required: true, enum: [config, partition, qos, association]}
  - name: name
    type: string
    description: The partition or QOS. For an association, the partition that it is for, if any.
  - {from: job_runs, names: [account, user_name]}
  - name: settings
    type: string
    description: A JSON object of Slurm's names and values. A value that is listed but not set is empty.
  - {from: job_runs, names: [source_line]}
