kind: input
description: >
  The file in the setting `aliases`. Each row gives the current name of an account or a user that was renamed.
rankedAliases: true
fields:
  - name: kind
    type: string
    description: What was renamed. It is `account` or `user`.
    aliases: [type]
    requiredColumn: true
    constraints: {required: true}
  - name: old
    type: string
    description: The old name, as the scheduler wrote it.
    aliases: [old_name, alias, former_name]
    requiredColumn: true
    constraints: {required: true}
  - name: new
    type: string
    description: The current name of the account or user.
    aliases: [new_name, present, present_name, current, current_name, name]
    requiredColumn: true
    constraints: {required: true}
  - name: cluster
    type: string
    description: The cluster to which the row is limited. Leave it empty for all clusters.
  - name: from
    type: date
    description: >
      The first day on which the old name meant this account or user. Leave it empty if there is no first day.
    aliases: [valid_from, from_date, start, start_date, since]
  - name: to
    type: date
    description: The last day on which the old name meant this account or user. Leave it empty if there is no last day.
    aliases: [valid_to, to_date, end, end_date, until, valid_until]
