kind: record
description: >
  One observation about one reservation at one moment: a block of a snapshot, a line of a log or a row of a
  history. Give what the record says and leave the rest null; an empty text says that an attribute is not set.
  Observations are joined by reservation_id and created_time, across files and formats, and exact repeats count
  once, so a reader joins nothing itself. `corehours.readers.reservations` builds these rows.
fields:
  - name: event
    type: string
    description: >
      What the observation is.
      `listing`: a snapshot of all the cluster's reservations was taken; it has a time and nothing else. Give
      one for every snapshot, an empty one too, since a reservation that it lacks has gone. Give none if the
      command named the reservations to show, or if a block was lost whose id is not known.
      `listed`: a snapshot shows this reservation.
      `requested`: a log says that it was asked for (PBS U, Grid Engine new_ar).
      `confirmed`: a log gives or changes its period or nodes (PBS Y, Grid Engine ar_attr).
      `begun`: a log says that an occurrence began (PBS B, Grid Engine ar_log r); the period may be left out.
      `changed`: a log gives another change of state (Grid Engine ar_log W, E, w).
      `ended`: a log says that the reservation is gone, whether it ran out or was deleted (PBS K, k, F, Grid
      Engine ar_log x, d). What had not begun by then is cancelled.
      `granted`: part of what it held throughout, one observation a queue and node, in queue and allocation; the
      parts add up, and say nothing of whether it began (Grid Engine ar_acct).
      `recorded`: a history gives a period over which its size did not change; time is when the history was
      written, and a period that had ended by then is final (sacctmgr, a finished LSF reservation).
      `history`: a history was taken at time, and lacks no row that overlaps start_time to end_time.
      `booked`, `released`: an amount was set aside or given back for a period, with no id (job 0 of Grid
      Engine's schedule file). One observation a line, with queue, the period, and an allocation of one node and
      one resource whose amount is positive in both. Give the Q lines' slots as cores, the H lines' other
      resources, and the G lines under the node ""; leave out H slots and P and L lines. They are matched to
      named reservations by period, and make a reservation of their own only where none matches.
    constraints:
      required: true
      enum: [listing, listed, requested, confirmed, begun, changed, ended, granted, recorded, history, booked, released]
  - name: time
    type: datetime
    description: >
      When the snapshot was taken or the line was logged. Only `booked` and `released` may go without. Give a
      `released` the best estimate that there is: it alone tells a deletion from an expiry.
    essential: true
    constraints: {minimum: 1980-01-01T00:00:00Z, maximum: 2060-01-01T00:00:00Z}
  - name: time_is_estimate
    type: boolean
    description: True where the file does not state that time.
  - name: saved_time
    type: datetime
    description: The file's modification time, where time is an estimate. It orders observations of equal time.
  - name: reservation_id
    type: string
    description: >
      The id as the scheduler prints it, and as job records give it unless occurrence_id is set. Null for
      `listing`, `history`, `booked` and `released`.
  - name: occurrence_id
    type: string
    description: The id that jobs carry, where each occurrence has one of its own (Slurm's number).
  - name: allocation
    type: string
    description: >
      What it holds, as JSON: node, then resource, then amount, such as {"cn1": {"cores": 4, "memory_gb": 8}}.
      The resources `cores`, `gpus` and `memory_gb` (GiB) have these names; others keep the scheduler's. The
      node "" holds what belongs to no node, such as licences. An amount is null where only the total is known.
      Null if the record does not say; {} if it holds nothing.
  - name: rule_start_time
    type: datetime
    description: >
      The start of an occurrence that follows recurrence_rule unaltered. Where it does not fit the plan known
      so far, the rule is expanded anew from it. Null keeps the plan, which begins at the first period given.
    constraints: {minimum: 1980-01-01T00:00:00Z, maximum: 2200-01-01T00:00:00Z}
  - name: rule_duration_seconds
    type: duration
    unit: seconds
    description: The length of an unaltered occurrence, where that is not the length of this period.
    constraints: {minimum: 0}
  - from: reservations
    except: [cluster, reservation_id, generation, first_seen, last_seen, removed_time, removed_time_is_estimate]
  - {from: job_runs, names: [source_line]}
