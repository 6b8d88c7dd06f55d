kind: internal
description: What merging made of one document's job records in one month. input_files adds these up.
fields:
  - name: document
    type: integer
    description: The document's number in the ledger.
  - name: duplicate
    type: integer
    description: Records of a run that another record replaced.
  - name: joined
    type: integer
    description: Fragments that were joined to a run, or belong to none.
