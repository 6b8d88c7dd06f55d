kind: record
description: The fair-share settings in one snapshot of a scheduler's configuration.
fields:
  - {from: share_node_records, names: [time, time_is_estimate, is_partial]}
  - name: started_time
    type: datetime
    description: The time at which the scheduler was last started. It is null if the snapshot does not say.
  - name: section
    type: string
    description: The part of the configuration. A snapshot replaces the earlier snapshots of the same section.
    constraints: {required: true}
  - name: settings
    type: string
    description: The settings as a JSON object, with the names and values that share_settings uses.
  - {from: job_runs, names: [source_line]}
