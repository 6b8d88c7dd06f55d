description: How a closed month's recalculated charges differ from what has been billed for it.
kind: internal
fields:
  - {from: charges}
