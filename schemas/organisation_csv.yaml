kind: input
description: The file in the setting `organisation`. Each row puts an account, a unit or a user under a parent unit.
rankedAliases: true
fields:
  - name: account
    type: string
    aliases: [account_name, project]
    description: The account or unit that is put under the parent.
  - {name: user, type: string, aliases: [user_name, login], description: The user who is put under the parent.}
  - name: parent
    type: string
    description: The unit directly above the account, unit or user. Leave it empty for the top level.
    requiredColumn: true
    aliases: [parent_name, parent_unit, parent_account]
  - name: from
    type: date
    description: The first day on which the row applies.
    aliases: [valid_from, from_date, start, start_date, since, valid_since, date_from, effective_from, begin, first_day]
  - name: to
    type: date
    description: The last day on which the row applies.
    aliases: [valid_to, to_date, end, end_date, until, valid_until, valid_till, valid_through, through, date_to,
      effective_to, effective_until, last_day, expires, expiry, expiry_date, expiration_date]
  - name: name
    type: string
    description: >
      The account, unit or user that is put under the parent. It is used only if the columns account and user are both
      empty.
    aliases: [member, child, account_or_user, user_or_account, account_user, unit]
  - name: kind
    type: string
    aliases: [type]
    description: Write `user` if the column name holds a user. If this is empty, the name may be a user or an account.
