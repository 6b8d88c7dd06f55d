description: The details behind pending_corrections, for each run.
kind: internal
fields:
  - {from: job_charges}
