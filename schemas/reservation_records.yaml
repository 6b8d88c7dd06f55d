kind: record
description: >
  One observation of one reservation at one time. It is a block of a snapshot, a line of a log or a row of a history. A
  reader gives what the record says, and leaves the rest null. An empty text means that an attribute is not set. A
  reader does not join observations. corehours joins them by reservation_id and created_time, across files and formats,
  and counts exact repeats once. `corehours.readers.reservations` builds these rows.
fields:
  - name: event
    type: string
    description: >
      The kind of observation.
      `listing` means that a snapshot of all the cluster's reservations was taken. The row has only a time. Give one
      for every snapshot, even an empty one, because a reservation that is missing from it has gone. Do not give one
      if the command named the reservations to show, or if a block with an unknown ID was lost.
      `listed` means that a snapshot shows this reservation.
      `requested` means that a log shows the request for it (PBS U, Grid Engine new_ar).
      `confirmed` means that a log gives or changes its period or nodes (PBS Y, Grid Engine ar_attr).
      `begun` means that a log shows the start of an occurrence (PBS B, Grid Engine ar_log r). The period is optional.
      `changed` means that a log gives another change of state (Grid Engine ar_log W, E, w).
      `ended` means that a log shows that the reservation expired or was deleted (PBS K, k, F, Grid Engine ar_log x,
      d). Occurrences that had not begun by then are cancelled.
      `granted` gives a part of what the reservation held for its whole period (Grid Engine ar_acct). Give one row for
      each queue and node, in the columns queue and allocation. The parts add up. They do not show whether it began.
      `recorded` means that a history gives a period in which the size did not change (sacctmgr, a finished LSF
      reservation). The time is when the history was written. A period that had ended by then is final.
      `history` means that a history was taken at this time, and has every row that overlaps start_time to end_time.
      `booked` and `released` mean that an amount was set aside or given back for a period, with no ID (job 0 of Grid
      Engine's schedule file). Give one row for each line, with the queue, the period, and an allocation of one node
      and one resource. The amount is positive for both events. Give the slots of Q lines as cores, the other
      resources of H lines, and G lines under the node "". Leave out the slots of H lines, and all P and L lines.
      corehours matches these rows to named reservations by their period. They become a reservation of their own only
      if none matches.
    constraints:
      required: true
      enum: [listing, listed, requested, confirmed, begun, changed, ended, granted, recorded, history, booked, released]
  - name: time
    type: datetime
    description: >
      The time at which the snapshot was taken or the line was logged. It may be null only for `booked` and `released`.
      For `released`, give the best estimate that you have, because only this time distinguishes a deletion from an
      expiry.
    essential: true
    constraints: {minimum: 1980-01-01T00:00:00Z, maximum: 2060-01-01T00:00:00Z}
  - name: time_is_estimate
    type: boolean
    description: True if the file does not state the time of the observation.
  - name: saved_time
    type: datetime
    description: >
      The file's modification time, if the column time is an estimate. It orders observations that have the same time.
  - name: reservation_id
    type: string
    description: >
      The ID of the reservation, as the scheduler prints it. Job records have the same ID, unless occurrence_id is set.
      It is null for `listing`, `history`, `booked` and `released`.
  - name: occurrence_id
    type: string
    description: The ID that jobs carry, if each occurrence has its own ID. For Slurm, it is the reservation's number.
  - name: allocation
    type: string
    description: >
      What the reservation holds, as JSON by node and then by resource, such as {"cn1": {"cores": 4, "memory_gb": 8}}.
      Use the names `cores`, `gpus` and `memory_gb` (in GiB), and the scheduler's names for other resources. The node ""
      holds what belongs to no node, such as licences. An amount is null if only the total is known. The column is {} if
      the reservation holds nothing, and null if the record does not say.
  - name: rule_start_time
    type: datetime
    description: >
      The start of an occurrence that follows recurrence_rule without any change. If it does not fit the occurrences
      known so far, the rule is expanded again from this time. If it is null, the known occurrences stay. They begin at
      the first period that was given.
    constraints: {minimum: 1980-01-01T00:00:00Z, maximum: 2200-01-01T00:00:00Z}
  - name: rule_duration_seconds
    type: duration
    unit: seconds
    description: The length of an unchanged occurrence in seconds, if it differs from the length of this period.
    constraints: {minimum: 0}
  - from: reservations
    except: [cluster, reservation_id, generation, first_seen, last_seen, removed_time, removed_time_is_estimate]
  - {from: job_runs, names: [source_line]}
