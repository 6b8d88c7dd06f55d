description: >
  What the statements of each closed month show besides the charges. It is for users who may read the tables but not the
  archive.
kind: internal
fields:
  - {from: charges, names: [month]}
  - name: letterhead
    type: string
    description: The issuer, the rates and the organisation that the month's statements show, as JSON.
