description: What each closed month's statements show besides charges, for users who may read the tables but not the archive.
kind: internal
fields:
  - {from: charges, names: [month]}
  - name: letterhead
    type: string
    description: The issuer, rates and organisation that its statements show, as JSON.
