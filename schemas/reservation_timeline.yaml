kind: internal
description: >
  The rows of reservation_occurrences before their hours are counted. Until then, a held occurrence has 0 hours.
fields:
  - {from: reservation_occurrences}
