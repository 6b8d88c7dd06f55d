kind: input
description: The file that the setting `organisation` names. Each row puts an account or a user beneath a parent.
rankedAliases: true
fields:
  - {name: account, type: string, aliases: [account_name, project], description: An account or a unit.}
  - {name: user, type: string, aliases: [user_name, login], description: A user.}
  - name: parent
    type: string
    description: The unit above. Empty at the top.
    requiredColumn: true
    aliases: [parent_name, parent_unit, parent_account]
  - name: from
    type: date
    description: The first day.
    aliases: [valid_from, from_date, start, start_date, since, valid_since, date_from, effective_from, begin, first_day]
  - name: to
    type: date
    description: The last day.
    aliases: [valid_to, to_date, end, end_date, until, valid_until, valid_till, valid_through, through, date_to,
      effective_to, effective_until, last_day, expires, expiry, expiry_date, expiration_date]
  - name: name
    type: string
    description: An account, unit or user, in a row that has neither account nor user.
    aliases: [member, child, account_or_user, user_or_account, account_user, unit]
  - {name: kind, type: string, aliases: [type], description: "`user` if name is a user's. If empty, it may be either."}
