kind: record
description: What one snapshot says about one Grid Engine user object.
fields:
  - {from: share_node_records, names: [time, time_is_estimate]}
  - name: evidence
    type: string
    description: >
      What the snapshot shows. `permanent`, `active` and `expiring` mean that the user object was printed, and its
      delete_time decides among them. `absent` means that the user was not known. `listed` means that the user was in a
      list of all users. A `list` row has no user, and stands for such a list itself.
    constraints: {required: true, enum: [permanent, active, expiring, absent, listed, list]}
  - {from: job_runs, names: [user_name]}
  - name: delete_time
    type: datetime
    description: The time at which an expiring user is due to be deleted.
  - {from: user_lifetimes, names: [oticket, fshare, default_project]}
  - {from: job_runs, names: [source_line]}
