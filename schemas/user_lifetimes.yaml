description: >
  One row for each period in which a Grid Engine user object existed. When Grid Engine deletes a user, it erases their
  fair-share usage. Their next job submission creates the user again.
primaryKey: [cluster, user_name, created_time]
orderings:
  - {earlier: created_time, later: deleted_time}
fields:
  - {from: job_runs, names: [cluster]}
  - name: user_name
    type: string
    description: The name of the Grid Engine user.
    constraints: {required: true}
  - name: is_automatic
    type: boolean
    description: >
      True if a job submission created the user object, and it has not been made permanent since. It is null if no
      record shows this.
  - name: created_time
    type: datetime
    description: >
      The time of the user's first job submission or first snapshot in this period. It is null for a permanent user who
      existed from the start.
  - name: deleted_time
    type: datetime
    description: >
      The time at which Grid Engine deleted the user object. It can be off by a minute, because the master checks once a
      minute. It is null if the user still exists.
  - name: oticket
    type: number
    description: The number of override tickets that the user has.
    constraints: {minimum: 0}
  - name: fshare
    type: number
    description: The number of functional shares that the user has.
    constraints: {minimum: 0}
  - name: default_project
    type: string
    description: The project of the user's jobs that name no project. It is null if no such project is known.
  - name: is_estimate
    type: boolean
    description: >
      True if no snapshot of `qconf -suser` shows this period. corehours then estimates the period from the jobs and the
      settings.
