description: >
  One row for each change to an attribute of a reservation that a snapshot or a log shows. The first row of a
  reservation gives its first state, and has no old value.
fields:
  - {from: job_runs, names: [cluster]}
  - name: month
    type: string
    description: The month of the change, as YYYY-MM in the site's time zone.
    constraints: {required: true}
  - {from: reservations, names: [reservation_id, generation]}
  - name: time
    type: datetime
    description: The time at which the change was logged, or the time of the first snapshot that shows it.
    constraints: {required: true}
  - name: time_is_estimate
    type: boolean
    description: >
      True if the time of the change is an estimate. It is false only if a log or a history of reservations gives the
      time.
    constraints: {required: true}
  - name: attribute
    type: string
    description: >
      The attribute that changed. It is a column of the table reservations. For a key inside one of its JSON columns, it
      is `resources.NAME` or `other_attributes.NAME`.
    constraints: {required: true}
  - name: old_value
    type: string
    description: >
      The value of the attribute before the change, as text. Times are in UTC. It is null if the attribute was not set.
  - name: new_value
    type: string
    description: >
      The value of the attribute after the change, as text. Times are in UTC. It is null if the attribute is no longer
      set.
