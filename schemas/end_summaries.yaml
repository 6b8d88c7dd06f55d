kind: internal
description: >
  The runs of a month that has many runs, counted by the time at which they ended. The checks for gaps and for sums read
  this table.
fields:
  - {from: state_summaries, names: [cluster, month, runs]}
  - name: quarter_hour
    type: integer
    description: >
      The quarter of an hour in which the runs ended, counted from 1970. It is null for runs that have not ended.
  - name: core_seconds
    type: number
    description: The cores of the runs multiplied by their elapsed time, in core-seconds.
