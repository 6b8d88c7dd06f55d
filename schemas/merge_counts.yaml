kind: internal
description: How many of a document's job records in one month were duplicates or fragments. input_files adds these up.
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
