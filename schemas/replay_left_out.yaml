description: The jobs that a replay could not take, counted by reason.
primaryKey: [replay, policy, cores, reason]
fields:
  - {from: replay_results, names: [cluster, replay, policy, cores]}
  - name: reason
    type: string
    description: Why they were left out.
  - name: jobs
    type: integer
    description: How many.
    constraints: {minimum: 0}
