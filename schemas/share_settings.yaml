description: >
  The history of the settings that corehours uses to calculate fair share. There is one row for each setting and each
  period in which it kept its value.
primaryKey: [cluster, name, valid_from]
orderings:
  - {earlier: valid_from, later: valid_until}
fields:
  - {from: job_runs, names: [cluster]}
  - name: name
    type: string
    description: The name of the fair-share setting, such as half_life_seconds or billing_weights.gpu.
    constraints: {required: true}
  - name: value
    type: string
    description: >
      The value of the setting, as text. Durations are in seconds, and points in time are in seconds since 1970 (Unix
      time).
    constraints: {required: true}
  - name: source
    type: string
    description: >
      Where the value came from. `scheduler` is the scheduler's output, and `configured` is corehours.toml. `fitted`
      means that corehours estimated it from the scheduler's figures. `assumed` means that nothing gives the value.
    constraints: {required: true, enum: [scheduler, configured, fitted, assumed]}
  - {from: share_trees, names: [valid_from, valid_until, time_is_estimate]}
