kind: input
description: XDMoD's file hierarchy.csv, which you give in the setting `organisation.hierarchy`. It has no header.
primaryKey: [unit_key]
fields:
  - name: unit_key
    type: string
    description: The short key that identifies the unit.
    requiredColumn: true
    constraints: {required: true}
  - {name: unit_name, type: string, description: The name that corehours shows for the unit.}
  - name: parent_key
    type: string
    description: The key of the unit directly above this one. It is empty for the top level.
