kind: input
description: XDMoD's file group-to-hierarchy.csv, which you give in the setting `organisation.groups`. It has no header.
fields:
  - name: group_name
    type: string
    description: The name of the PI in XDMoD, which is the account in corehours.
    requiredColumn: true
    constraints: {required: true}
  - name: unit_key
    type: string
    description: The key of the account's unit in hierarchy.csv.
    requiredColumn: true
    constraints: {required: true}
