description: The jobs that a replay could not take, counted by reason.
primaryKey: [replay, policy, cores, what_if, reason]
fields:
  - {from: replay_results, names: [cluster, replay, policy, cores]}
  - name: reason
    type: string
    description: Why they were left out.
  - name: jobs
    type: integer
    description: How many.
    constraints: {minimum: 0}
  - {from: replay_results, names: [what_if]}
  - name: job_ids
    type: string
    description: For the jobs that fit no node, their ids, joined by commas.
