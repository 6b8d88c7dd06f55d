description: >
  The place of each member of the organisation. A member is an account, a user or a unit. There is one row for each
  member, period and level. A member that is above the deepest level is repeated at each level below it, so every level
  has each member once.
primaryKey: [account, user_name, valid_from, level]
fields:
  - name: account
    type: string
    description: >
      The account, or a unit that is above accounts. It is null if the row places a user, whichever account they use.
  - name: user_name
    type: string
    description: The user that the row places in the organisation. It is null if the row places a whole account.
  - name: valid_from
    type: date
    description: The first day on which the member has this place. It is null if there is no first day.
  - name: valid_until
    type: date
    description: The first day on which the member no longer has this place. It is null if there is no last day.
  - name: level
    type: integer
    description: The level of the organisation. The top level is 1.
    constraints: {required: true}
  - name: unit
    type: string
    description: >
      The unit of the organisation at this level. It is (unmapped) for anything that has no place in the organisation.
    constraints: {required: true}
  - name: path
    type: string
    description: The unit together with the units above it, such as /science/physics.
    constraints: {required: true}
  - name: depth
    type: integer
    description: The level of the member itself in the organisation. The top level is 1.
    constraints: {required: true}
