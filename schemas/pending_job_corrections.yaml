description: The detail behind pending_corrections, by run.
kind: internal
fields:
  - {from: job_charges}
