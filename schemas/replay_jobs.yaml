description: Each job's place in each replayed schedule, beside the baseline's and the recorded one.
primaryKey: [replay, policy, cores, what_if, run_id]
orderings:
  - {earlier: start_time, later: finish_time}
fields:
  - {from: replay_results, names: [cluster, replay, policy, cores]}
  - {from: job_runs, names: [run_id, job_id, task_id, user_name, account, queue]}
  - name: num_cores
    type: integer
    unit: cores
    description: The cores that it held in the replay, or asked for if it never started.
  - name: arrival_time
    type: datetime
    description: When it entered the queue.
  - name: start_time
    type: datetime
    description: When it started in the replay. Null if it never did.
  - name: finish_time
    type: datetime
    description: When it ended in the replay.
  - name: run_seconds
    type: number
    unit: s
    description: Its run time, cut to its limit.
  - name: wait_seconds
    type: number
    unit: s
    description: From its arrival to that start.
    constraints: {minimum: 0}
  - name: bounded_slowdown
    type: number
    description: max(1, (wait + run) / max(run, 10 s)).
  - name: baseline_wait_seconds
    type: number
    unit: s
    description: Its wait in the baseline replay.
  - name: recorded_wait_seconds
    type: number
    unit: s
    description: Its wait as recorded, from the same arrival.
  - name: cost
    type: number
    description: What the scenario charges for it. Null with no scenario, or if it cannot be priced.
  - {from: replay_results, names: [what_if]}
  - name: node_list
    type: string
    description: For the policy slurm, its nodes in the replay, joined by commas. An added node reads like ga01+1.
  - name: waited_for
    type: string
    description: For the policy slurm, the cause of the longest part of its wait.
