kind: internal
description: A large month's runs by when they ended, for the checks of gaps and of sums.
fields:
  - {from: state_summaries, names: [cluster, month, runs]}
  - {name: quarter_hour, type: integer, description: The quarter hours since 1970. Null for runs that have not ended.}
  - {name: core_seconds, type: number, description: Cores times elapsed time.}
