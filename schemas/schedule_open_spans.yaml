kind: internal
description: >
  The entries of the schedule file that are still being repeated at the end of a month. It also has the ended entries
  that the next month needs.
fields:
  - {from: schedule_line_records, names: [text, copies]}
  - name: first
    type: integer
    description: The serial number of the first scheduling run that wrote the entry.
  - name: last
    type: integer
    description: The serial number of the last scheduling run that wrote the entry.
  - {from: schedule_spans, names: [first_seen, last_seen]}
  - {from: schedule_timeline, names: [until]}
  - name: is_open
    type: boolean
    description: False if the entry has ended, but belongs to a job that is still waiting or to an advance reservation.
