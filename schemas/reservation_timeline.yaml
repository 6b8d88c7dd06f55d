kind: internal
description: >
  The rows of reservation_occurrences before their hours are counted. A held occurrence has 0 hours in this table.
fields:
  - {from: reservation_occurrences}
