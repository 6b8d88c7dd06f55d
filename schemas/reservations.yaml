description: One row a reservation, as last seen, with every attribute that its records gave.
primaryKey: [cluster, reservation_id, generation]
fields:
  - {from: job_runs, names: [cluster]}
  - name: reservation_id
    type: string
    description: >
      The id as the scheduler prints it. Slurm's is its name; `unnamed-...` is known only from a schedule
      file.
    constraints: {required: true}
  - name: generation
    type: integer
    description: >
      It tells apart reservations that had the same id. It is 1 for the first, 2 for the second, and so on.
    constraints: {required: true, minimum: 1}
  - name: name
    type: string
    description: The name that it was given, if any.
  - name: kind
    type: string
    description: >
      `one_off`, `standing` (it recurs) or `maintenance` (its time is down time, whether or not it recurs).
    constraints: {enum: [one_off, standing, maintenance]}
  - name: owner
    type: string
    description: The user who made it.
  - name: owner_host
    type: string
    description: The host that it was made from.
  - name: state
    type: string
    description: >
      `requested` (not yet confirmed), `confirmed` (waiting for its next period), `running`, `degraded`
      (confirmed, but a node is unavailable or under maintenance), `finished`, `deleted` (before it had run
      out) or `refused`.
    constraints: {enum: [requested, confirmed, running, degraded, finished, deleted, refused]}
  - name: scheduler_state
    type: string
    description: The scheduler's own word for its state when a snapshot or log last gave one.
  - name: scheduler_substate
    type: string
    description: >
      PBS's reserve_substate, by name. A running reservation that has lost a node has RESV_DEGRADED here.
  - name: substate_number
    type: integer
    description: That substate as PBS prints it.
  - name: start_time
    type: datetime
    description: The start of its period; if it recurs, of the occurrence that was current or next.
    essential: true
    constraints: {minimum: 1980-01-01T00:00:00Z, maximum: 2200-01-01T00:00:00Z}
  - name: end_time
    type: datetime
    description: The planned end of that period. Null if it has none.
    constraints: {minimum: 1980-01-01T00:00:00Z, maximum: 2200-01-01T00:00:00Z}
  - name: duration_seconds
    type: duration
    description: The planned length of that period.
    unit: seconds
    constraints: {minimum: 0}
  - name: recurrence_rule
    type: string
    description: >
      How it recurs, as an iCalendar rule such as FREQ=WEEKLY;BYDAY=MO;COUNT=4. UNTIL is a wall-clock time.
  - name: recurrence_zone
    type: string
    description: The time zone whose wall clock the rule follows.
  - name: occurrence_count
    type: integer
    description: How many occurrences the scheduler planned in all.
    constraints: {minimum: 0}
  - name: occurrence_index
    type: integer
    description: Which of them was current or next, from 1, by the scheduler's count.
    constraints: {minimum: 0}
  - name: num_cores
    type: integer
    description: Cores or slots asked for, else those granted, counted as the scheduler counts those of jobs.
    unit: cores
    constraints: {minimum: 0, maximum: 100000000}
  - name: num_gpus
    type: number
    description: GPUs asked for.
    unit: GPUs
    constraints: {minimum: 0, maximum: 10000000}
  - name: num_hosts
    type: integer
    description: Nodes asked for, else those granted. PBS counts chunks here.
    constraints: {minimum: 0}
  - name: memory_gb
    type: number
    description: Memory asked for.
    unit: GiB
    constraints: {minimum: 0}
  - name: resources
    type: string
    description: >
      Everything asked for, as a JSON object in the scheduler's words: Resource_List, TRES or resource_list.
  - name: nodes
    type: string
    description: Its nodes as the scheduler prints them. reservation_nodes has them one by one.
  - name: exclusive
    type: string
    description: >
      `node` or `host` where it blocks all of each of its nodes, or of their hosts, whatever it asked for.
    constraints: {enum: [node, host]}
  - name: queue
    type: string
    description: Its own queue in PBS, its partition in Slurm.
  - name: server
    type: string
    description: The server that holds it.
  - name: account
    type: string
    description: The account that it was made under.
  - name: group_name
    type: string
    description: The Unix group that it was made under.
  - name: flags
    type: string
    description: Slurm's flags, separated by commas.
  - name: access_method
    type: string
    description: >
      How the access lists are read. `most_specific`: they are sorted and the first match decides, as in PBS.
      `membership`: an entry with `-` denies, any other allows, and a list of denials alone allows everyone
      else, as in Slurm and Grid Engine. Null where the record does not give the lists.
    constraints: {enum: [most_specific, membership]}
  - name: authorized_users
    type: string
    description: Users who may submit to it, separated by commas. A leading `-` denies.
  - name: authorized_groups
    type: string
    description: Unix groups that may submit to it, separated by commas. A leading `-` denies.
  - name: authorized_hosts
    type: string
    description: Hosts from which jobs may be submitted to it, separated by commas. A leading `-` denies.
  - name: authorized_accounts
    type: string
    description: Accounts that may submit to it, separated by commas. A leading `-` denies.
  - name: mail_points
    type: string
    description: >
      When mail is sent: `a` ended early, `b` begins, `c` confirmed, `e` ends, `n` never. PBS's default is
      `ac`.
  - name: mail_users
    type: string
    description: Who gets that mail. PBS's default is the owner.
  - name: interactive_seconds
    type: duration
    description: >
      How long pbs_rsub waited for confirmation. Negative: it was to be dropped if not confirmed by then.
    unit: seconds
  - name: delete_idle_seconds
    type: duration
    description: It is given up after standing idle for this long.
    unit: seconds
    constraints: {minimum: 0}
  - name: retry_time
    type: datetime
    description: When a degraded reservation will next be confirmed again.
    constraints: {minimum: 1980-01-01T00:00:00Z, maximum: 2200-01-01T00:00:00Z}
  - name: from_job
    type: string
    description: The job that it was made from, or that was to be moved into it.
  - name: priority
    type: integer
    description: The Priority of old PBS servers.
  - name: user_list
    type: string
    description: >
      The User_List of old PBS servers: the names to run under, by host.
  - name: group_list
    type: string
    description: >
      The group_list of old PBS servers: the groups to run under, by host.
  - name: hash_name
    type: string
    description: >
      The hashname of old PBS servers: the base name of its file.
  - name: reservation_type
    type: string
    description: The reserve_type of old PBS servers.
  - name: variables
    type: string
    description: The PBS_ variables of PBS's Variable_List. The rest of a user's environment is not kept.
  - name: other_attributes
    type: string
    description: Every attribute that has no column, as a JSON object in the scheduler's words.
  - name: created_time
    type: datetime
    description: >
      When it was submitted. It tells apart reservations that had the same id, so records give it wherever they
      can.
    constraints: {minimum: 1980-01-01T00:00:00Z, maximum: 2200-01-01T00:00:00Z}
  - name: modified_time
    type: datetime
    description: When the scheduler last changed it.
    constraints: {minimum: 1980-01-01T00:00:00Z, maximum: 2200-01-01T00:00:00Z}
  - name: removed_by
    type: string
    description: Who removed it, where a log says.
  - name: removed_time
    type: datetime
    description: When it ran out or was deleted. Null while it exists.
  - name: removed_time_is_estimate
    type: boolean
    description: True where it vanished between two snapshots, or is only presumed to have run out.
  - name: first_seen
    type: datetime
    description: The time of the first record of it.
  - name: last_seen
    type: datetime
    description: The time of the last.
