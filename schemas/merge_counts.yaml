kind: internal
description: >
  How many of a document's job records in one month were duplicates or fragments. The table input_files adds these up.
fields:
  - name: document
    type: integer
    description: The number of the document in the archive's ledger.
  - name: duplicate
    type: integer
    description: The number of records that another record of the same run replaced.
  - name: joined
    type: integer
    description: The number of fragments that were joined to a run, or that belong to no run.
