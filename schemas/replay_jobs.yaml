description: >
  One row for each job in each replay. It gives the job's simulated times beside its wait in the baseline replay and its
  recorded wait. The simulated times are estimates.
primaryKey: [replay, policy, cores, what_if, run_id]
orderings:
  - {earlier: start_time, later: finish_time}
fields:
  - {from: replay_results, names: [cluster, replay, policy, cores]}
  - {from: job_runs, names: [run_id, job_id, task_id, user_name, account, queue]}
  - name: num_cores
    type: integer
    unit: cores
    description: >
      The number of cores that the job held in the replay. If it never started there, it is the number that the job
      requested.
  - name: arrival_time
    type: datetime
    description: The time at which the job entered the queue in the replay.
  - name: start_time
    type: datetime
    description: The time at which the job started in the replay. It is null if the job never started there.
  - name: finish_time
    type: datetime
    description: The time at which the job ended in the replay. It is null if the job never started there.
  - name: run_seconds
    type: number
    unit: s
    description: >
      The job's run time in the replay, in seconds. Policies other than `slurm` cut it to the job's time limit. It is
      null if the job never started in the replay.
  - name: wait_seconds
    type: number
    unit: s
    description: >
      The time from the job's arrival to its start in the replay, in seconds. It is null if the job never started there.
    constraints: {minimum: 0}
  - name: bounded_slowdown
    type: number
    description: >
      The job's bounded slowdown in the replay, which is max(1, (wait + run time) / max(run time, 10 seconds)). It is
      null if the job never started there.
  - name: baseline_wait_seconds
    type: number
    unit: s
    description: The job's wait in the baseline replay, in seconds.
  - name: recorded_wait_seconds
    type: number
    unit: s
    description: The job's real wait according to the records, in seconds. It is counted from arrival_time.
  - name: cost
    type: number
    description: >
      The estimated cloud cost of the job, in the currency of the scenario's price table. It is null if the replay has
      no scenario, or if the job cannot be priced.
  - {from: replay_results, names: [what_if]}
  - name: node_list
    type: string
    description: >
      The job's nodes in the replay, separated by commas. A node that a what-if added has a name such as ga01+1. It is
      null unless the policy is `slurm`.
  - name: waited_for
    type: string
    description: >
      The cause of the longest part of the job's wait in the replay. It is null unless the policy is `slurm` and the job
      waited.
