description: The display names and mail addresses of users and accounts. They come from the file in the setting `names`.
primaryKey: [name]
fields:
  - name: name
    type: string
    description: The user's login or the account's name.
    constraints: {required: true}
  - name: display_name
    type: string
    description: The name that corehours shows for the user or account.
  - name: mail
    type: string
    description: The mail address of the user or account.
