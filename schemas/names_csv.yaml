kind: input
description: >
  The file in the setting `names`, which gives display names and mail addresses. A file without a header is read as
  XDMoD's names.csv, whose columns are login, first_name, last_name and organisation.
rankedAliases: true
fields:
  - name: login
    type: string
    aliases: [user, user_name, account, group, name]
    description: The user's login or the account's name, as the scheduler writes it.
    requiredColumn: true
    constraints: {required: true}
  - name: display_name
    type: string
    aliases: [full_name, real_name, name]
    description: The name that corehours shows for the user or account.
  - name: first_name
    type: string
    aliases: [first, given_name]
    description: >
      The person's first name. If there is no display_name, corehours shows first_name and last_name together.
  - name: last_name
    type: string
    aliases: [last, surname, family_name]
    description: The person's last name, or the name of a group.
  - {name: mail, type: string, aliases: [email, mail_address, email_address], description: The person's mail address.}
  - name: organisation
    type: string
    aliases: [organization]
    description: The fourth column of XDMoD's names.csv. corehours uses it only if it holds a mail address.
