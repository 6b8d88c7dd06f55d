description: >
  The differences between the newly calculated charges of a closed month and what has been billed for that month.
kind: internal
fields:
  - {from: charges}
