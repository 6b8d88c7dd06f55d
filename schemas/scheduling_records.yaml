kind: record
description: >
  Slurm's settings for the order and the limits of jobs. A row is the configuration, or one partition, QOS or
  association. An association with no settings has no row. The root account is an exception, because its row shows which
  settings the listing covers.
fields:
  - {from: share_node_records, names: [time, time_is_estimate, is_partial]}
  - name: section
    type: string
    description: What the settings belong to.
    constraints: {required: true, enum: [config, partition, qos, association]}
  - name: name
    type: string
    description: >
      The name of the partition or QOS. For an association, it is the partition to which the association is limited, if
      there is one.
  - {from: job_runs, names: [account, user_name]}
  - name: settings
    type: string
    description: >
      The settings as a JSON object with Slurm's names and values. A value that is listed but not set is an empty text.
  - {from: job_runs, names: [source_line]}
