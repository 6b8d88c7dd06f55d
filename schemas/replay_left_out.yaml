description: The number of jobs that each replay left out, for each reason.
primaryKey: [replay, policy, cores, what_if, reason]
fields:
  - {from: replay_results, names: [cluster, replay, policy, cores]}
  - name: reason
    type: string
    description: The reason why the jobs were left out of the replay.
  - name: jobs
    type: integer
    description: The number of jobs that were left out for this reason.
    constraints: {minimum: 0}
  - {from: replay_results, names: [what_if]}
  - name: job_ids
    type: string
    description: The IDs of the jobs that fit on no node, separated by commas. It is null for the other reasons.
