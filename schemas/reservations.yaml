description: >
  One row for each reservation, in the state in which it was last seen. It has every attribute that the reservation's
  records gave.
primaryKey: [cluster, reservation_id, generation]
fields:
  - {from: job_runs, names: [cluster]}
  - name: reservation_id
    type: string
    description: >
      The ID of the reservation, as the scheduler prints it. For Slurm, it is the reservation's name. An ID that begins
      with `unnamed-` is a reservation that is known only from Grid Engine's schedule file.
    constraints: {required: true}
  - name: generation
    type: integer
    description: >
      A number that distinguishes reservations with the same ID. It is 1 for the first reservation with that ID, 2 for
      the second, and so on.
    constraints: {required: true, minimum: 1}
  - name: name
    type: string
    description: The name of the reservation. It is null if the reservation has no name.
  - name: kind
    type: string
    description: >
      The kind of reservation. A `one_off` reservation happens once, and a `standing` one recurs. The time of a
      `maintenance` reservation counts as down time, whether or not it recurs.
    constraints: {enum: [one_off, standing, maintenance]}
  - name: owner
    type: string
    description: The user who made the reservation. It is null if the records do not give it.
  - name: owner_host
    type: string
    description: The host from which the reservation was made. It is null if the records do not give it.
  - name: state
    type: string
    description: >
      The state of the reservation. `requested` means that it is not confirmed yet. `confirmed` means that it is waiting
      for its next period. `degraded` means that it is confirmed, but a node is unavailable or under maintenance.
      `deleted` means that it was removed before its planned end.
    constraints: {enum: [requested, confirmed, running, degraded, finished, deleted, refused]}
  - name: scheduler_state
    type: string
    description: >
      The state of the reservation in the scheduler's own word, from the last snapshot or log that gave a state. It is
      null if the records do not give it.
  - name: scheduler_substate
    type: string
    description: >
      The name of the reservation's reserve_substate in PBS. For example, a running reservation that has lost a node has
      RESV_DEGRADED. It is null if the records do not give it.
  - name: substate_number
    type: integer
    description: >
      The reservation's reserve_substate in PBS, as the number that PBS prints. It is null if the records do not give
      it.
  - name: start_time
    type: datetime
    description: >
      The start of the reserved period. For a recurring reservation, it is the start of the current or next occurrence
      at the time when the reservation was last seen. It is null if the records do not give it.
    essential: true
    constraints: {minimum: 1980-01-01T00:00:00Z, maximum: 2200-01-01T00:00:00Z}
  - name: end_time
    type: datetime
    description: >
      The planned end of the reserved period that begins at start_time. It is null if the reservation has no end.
    constraints: {minimum: 1980-01-01T00:00:00Z, maximum: 2200-01-01T00:00:00Z}
  - name: duration_seconds
    type: duration
    description: >
      The planned length of the reserved period that begins at start_time, in seconds. It is null if the records do not
      give it.
    unit: seconds
    constraints: {minimum: 0}
  - name: recurrence_rule
    type: string
    description: >
      The iCalendar rule by which the reservation recurs, such as FREQ=WEEKLY;BYDAY=MO;COUNT=4. An UNTIL in the rule is
      a local time. It is null if the reservation does not recur.
  - name: recurrence_zone
    type: string
    description: The time zone in which the recurrence rule is applied. It is null if the records do not give it.
  - name: occurrence_count
    type: integer
    description: >
      The total number of occurrences that the scheduler planned for the reservation. It is null if the records do not
      give it.
    constraints: {minimum: 0}
  - name: occurrence_index
    type: integer
    description: >
      The scheduler's number for the current or next occurrence at the time when the reservation was last seen. The
      first occurrence is 1. It is null if the records do not give it.
    constraints: {minimum: 0}
  - name: num_cores
    type: integer
    description: >
      The number of cores or slots that the reservation requested, or the number granted if the request is unknown. They
      are counted as the scheduler counts the cores of jobs. It is null if the records do not give it.
    unit: cores
    constraints: {minimum: 0, maximum: 100000000}
  - name: num_gpus
    type: number
    description: The number of GPUs that the reservation requested. It is null if the records do not give it.
    unit: GPUs
    constraints: {minimum: 0, maximum: 10000000}
  - name: num_hosts
    type: integer
    description: >
      The number of nodes that the reservation requested, or the number granted if the request is unknown. For PBS, it
      is the number of chunks. It is null if the records do not give it.
    constraints: {minimum: 0}
  - name: memory_gb
    type: number
    description: The memory that the reservation requested, in GiB. It is null if the records do not give it.
    unit: GiB
    constraints: {minimum: 0}
  - name: resources
    type: string
    description: >
      All the resources that the reservation requested, as a JSON object with the scheduler's own names. They come from
      Resource_List, TRES or resource_list. It is null if the records do not give it.
  - name: nodes
    type: string
    description: >
      The nodes of the reservation, as the scheduler prints them. The table reservation_nodes lists them one by one. It
      is null if the records do not give it.
  - name: exclusive
    type: string
    description: >
      It is `node` if the reservation blocks its whole nodes, and `host` if it blocks their whole hosts, however little
      it requested. Otherwise it is null.
    constraints: {enum: [node, host]}
  - name: queue
    type: string
    description: >
      The reservation's own queue in PBS, or its partition in Slurm. It is null if the records do not give it.
  - name: server
    type: string
    description: The scheduler's server that holds the reservation. It is null if the records do not give it.
  - name: account
    type: string
    description: The account under which the reservation was made. It is null if the records do not give it.
  - name: group_name
    type: string
    description: The Unix group under which the reservation was made. It is null if the records do not give it.
  - name: flags
    type: string
    description: The reservation's flags in Slurm, separated by commas. It is null if the records do not give it.
  - name: access_method
    type: string
    description: >
      How the reservation's access lists are applied. With `most_specific` (PBS), the entries are sorted and the first
      match decides. With `membership` (Slurm and Grid Engine), an entry with `-` denies access and any other entry
      allows it, and a list that has only denials allows everyone else. It is null if the record does not give the
      lists.
    constraints: {enum: [most_specific, membership]}
  - name: authorized_users
    type: string
    description: >
      The users who may submit jobs to the reservation, separated by commas. An entry that begins with `-` denies
      access. It is null if the records give no such list.
  - name: authorized_groups
    type: string
    description: >
      The Unix groups that may submit jobs to the reservation, separated by commas. An entry that begins with `-` denies
      access. It is null if the records give no such list.
  - name: authorized_hosts
    type: string
    description: >
      The hosts from which jobs may be submitted to the reservation, separated by commas. An entry that begins with `-`
      denies access. It is null if the records give no such list.
  - name: authorized_accounts
    type: string
    description: >
      The accounts that may submit jobs to the reservation, separated by commas. An entry that begins with `-` denies
      access. It is null if the records give no such list.
  - name: mail_points
    type: string
    description: >
      Letters that say when the scheduler sends mail about the reservation. It sends mail when the reservation ends
      early (`a`), begins (`b`), is confirmed (`c`) or ends (`e`). `n` means never. The default in PBS is `ac`. It is
      null if the records do not give it.
  - name: mail_users
    type: string
    description: >
      The users who get mail about the reservation. The default in PBS is the owner. It is null if the records do not
      give it.
  - name: interactive_seconds
    type: duration
    description: >
      How long pbs_rsub waited for the reservation to be confirmed, in seconds. A negative value means that PBS was to
      delete the reservation if it was not confirmed in that time. It is null if the records do not give it.
    unit: seconds
  - name: delete_idle_seconds
    type: duration
    description: >
      How long the reservation may be idle before the scheduler deletes it, in seconds. It is null if the records do not
      give it.
    unit: seconds
    constraints: {minimum: 0}
  - name: retry_time
    type: datetime
    description: >
      The time at which the scheduler will next try to confirm a degraded reservation again. It is null if the records
      do not give it.
    constraints: {minimum: 1980-01-01T00:00:00Z, maximum: 2200-01-01T00:00:00Z}
  - name: from_job
    type: string
    description: >
      The job from which the reservation was made, or the job that was to be moved into the reservation. It is null if
      the records do not give it.
  - name: priority
    type: integer
    description: The reservation's attribute Priority on old PBS servers. It is null for other servers.
  - name: user_list
    type: string
    description: >
      The reservation's attribute User_List on old PBS servers. It gives the user name to run under on each host. It is
      null for other servers.
  - name: group_list
    type: string
    description: >
      The reservation's attribute group_list on old PBS servers. It gives the group to run under on each host. It is
      null for other servers.
  - name: hash_name
    type: string
    description: >
      The reservation's attribute hashname on old PBS servers. It is the base name of the reservation's file. It is null
      for other servers.
  - name: reservation_type
    type: string
    description: The reservation's attribute reserve_type on old PBS servers. It is null for other servers.
  - name: variables
    type: string
    description: >
      The variables in the reservation's Variable_List in PBS whose names begin with PBS_. corehours does not keep the
      rest of the user's environment. It is null if the records do not give it.
  - name: other_attributes
    type: string
    description: >
      All attributes of the reservation that have no column of their own, as a JSON object with the scheduler's own
      names. It is null if there are none.
  - name: created_time
    type: datetime
    description: >
      The time at which the reservation was submitted. corehours uses it to distinguish reservations with the same ID,
      so a reader gives it whenever the record has it. It is null if the records do not give it.
    constraints: {minimum: 1980-01-01T00:00:00Z, maximum: 2200-01-01T00:00:00Z}
  - name: modified_time
    type: datetime
    description: The time at which the scheduler last changed the reservation. It is null if the records do not give it.
    constraints: {minimum: 1980-01-01T00:00:00Z, maximum: 2200-01-01T00:00:00Z}
  - name: removed_by
    type: string
    description: The user who removed the reservation. It is null unless a log names that user.
  - name: removed_time
    type: datetime
    description: The time at which the reservation expired or was deleted. It is null while the reservation exists.
  - name: removed_time_is_estimate
    type: boolean
    description: >
      True if removed_time is an estimate. That is so if the reservation disappeared between two snapshots, or if
      corehours only assumes that it expired. It is null while the reservation exists.
  - name: first_seen
    type: datetime
    description: The time of the first record of the reservation.
  - name: last_seen
    type: datetime
    description: The time of the last record of the reservation.
