kind: internal
description: The spans that are open at the end of a month, and the ended ones that the next month still needs.
fields:
  - {from: schedule_line_records, names: [text, copies]}
  - name: first
    type: integer
    description: The serial number of the first run that wrote it.
  - name: last
    type: integer
    description: The serial number of the last.
  - {from: schedule_spans, names: [first_seen, last_seen]}
  - {from: schedule_timeline, names: [until]}
  - name: is_open
    type: boolean
    description: False where it has ended, but belongs to a job that still waits or to an advance reservation.
