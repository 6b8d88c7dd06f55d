description: >
  The changes to the balance of each allocation in the table budgets. There is one row for each award, top-up, transfer,
  day of usage, expiry and carry-over. The amounts of an allocation up to any day add up to its balance on that day.
primaryKey: [entry, measure, position]
fields:
  - {from: budgets, names: [entry, cluster, account, measure, unit]}
  - name: position
    type: integer
    description: The position of the row within its allocation. The first row is 1.
  - name: date
    type: date
    description: >
      The day of the change. An award counts from the start of its day. An expiry counts at the end of its day.
  - name: kind
    type: string
    description: >
      The kind of change. An `expiry` removes what is left of an award, or writes off its overdraft. An `unfunded` row
      is a day of usage on which no award was in force. It has no amount, and its note gives the usage.
    constraints:
      required: true
      enum: [award, top_up, transfer_in, transfer_out, carry_in, usage, carry_out, expiry, unfunded]
  - name: amount
    type: decimal
    scale: 2
    description: >
      The amount that this row adds to the balance, in the unit that the column unit names. Usage is negative. It is
      null in an `unfunded` row. It is also null for an expiry or a carry-over if the usage is unknown.
  - name: balance
    type: decimal
    scale: 2
    description: >
      The balance of the allocation after this row, in the unit that the column unit names. It is null if the usage is
      unknown.
  - name: is_future
    type: boolean
    description: >
      True if the change comes after the end of the records, which is as_of in the table budgets. The row then assumes
      that nothing more is used.
  - name: note
    type: string
    description: >
      A remark on the change, such as the note from the file of awards or the other account of a transfer. It is null if
      there is no remark.
  - name: source_line
    type: integer
    description: >
      The line in the file of awards that caused this row. It is null for usage, and for a [[budgets]] entry in
      corehours.toml.
