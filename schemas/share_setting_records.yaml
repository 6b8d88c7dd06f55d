kind: record
description: The fair-share settings in one snapshot of a scheduler's configuration.
fields:
  - {from: share_node_records, names: [time, time_is_estimate, is_partial]}
  - name: started_time
    type: datetime
    description: When the scheduler was last started, if the snapshot says.
  - name: section
    type: string
    description: The part of the configuration. A snapshot replaces the earlier ones of its section.
    constraints: {required: true}
  - name: settings
    type: string
    description: A JSON object of names and values, as in share_settings.
  - {from: job_runs, names: [source_line]}
