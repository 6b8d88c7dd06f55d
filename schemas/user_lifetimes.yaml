description: >
  One row for each lifetime of a Grid Engine user object. Deleting a user erases their usage, and their next
  submission creates them again.
primaryKey: [cluster, user_name, created_time]
orderings:
  - {earlier: created_time, later: deleted_time}
fields:
  - {from: job_runs, names: [cluster]}
  - name: user_name
    type: string
    description: The user.
    constraints: {required: true}
  - name: is_automatic
    type: boolean
    description: True for a user that a submission created, unless it has since turned permanent. Null if nothing says.
  - name: created_time
    type: datetime
    description: The first submission or sighting of this lifetime. Null for a permanent user who was there from the start.
  - name: deleted_time
    type: datetime
    description: When it was deleted, to within the master's one-minute timer. Null if it still exists.
  - name: oticket
    type: number
    description: Its override tickets.
    constraints: {minimum: 0}
  - name: fshare
    type: number
    description: Its functional shares.
    constraints: {minimum: 0}
  - name: default_project
    type: string
    description: The project of its jobs that name none.
  - name: is_estimate
    type: boolean
    description: True where no `qconf -suser` snapshot shows this lifetime, so that it is simulated from the jobs and settings.
