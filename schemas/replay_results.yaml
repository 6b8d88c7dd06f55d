description: >
  One row for each policy and capacity, or each what-if, of a replay in corehours.toml. Each figure stands beside those of the
  same jobs in a replayed baseline and in the record. All but the recorded ones are a model's estimates.
primaryKey: [replay, policy, cores, what_if]
fields:
  - {from: job_runs, names: [cluster]}
  - name: replay
    type: string
    description: The replay's name in corehours.toml.
  - name: policy
    type: string
    description: A built-in policy, or the name of a class's or module's file.
  - name: cores
    type: integer
    unit: cores
    description: The capacity that was tried.
  - name: jobs
    type: integer
    description: The jobs that were replayed.
    constraints: {minimum: 0}
  - name: never_started
    type: integer
    description: Those of them that the policy never started. The figures that follow are over the others.
    constraints: {minimum: 0}
  - name: mean_wait_seconds
    type: number
    unit: s
    description: The mean time from arrival to start.
  - name: baseline_mean_wait_seconds
    type: number
    unit: s
    description: The same in the baseline replay.
  - name: recorded_mean_wait_seconds
    type: number
    unit: s
    description: The same as recorded.
  - name: p95_wait_seconds
    type: number
    unit: s
    description: The 95th percentile of that time.
  - name: baseline_p95_wait_seconds
    type: number
    unit: s
    description: The same in the baseline replay.
  - name: recorded_p95_wait_seconds
    type: number
    unit: s
    description: The same as recorded.
  - name: max_wait_seconds
    type: number
    unit: s
    description: The longest wait.
  - name: baseline_max_wait_seconds
    type: number
    unit: s
    description: The same in the baseline replay.
  - name: recorded_max_wait_seconds
    type: number
    unit: s
    description: The same as recorded.
  - name: mean_bounded_slowdown
    type: number
    description: The mean of max(1, (wait + run) / max(run, 10 s)).
  - name: baseline_mean_bounded_slowdown
    type: number
    description: The same in the baseline replay.
  - name: recorded_mean_bounded_slowdown
    type: number
    description: The same as recorded.
  - name: utilization
    type: number
    description: The jobs' core-seconds as a fraction of all cores from the replay's first arrival to its last end.
  - name: baseline_utilization
    type: number
    description: The same in the baseline replay.
  - name: recorded_utilization
    type: number
    description: The same as recorded.
  - name: cost
    type: number
    description: What the scenario charges for the jobs that it can price. Null with no scenario.
  - name: baseline_cost
    type: number
    description: The same in the baseline replay.
  - name: recorded_cost
    type: number
    description: The same as recorded.
  - name: not_replayed
    type: integer
    description: The jobs that could not be replayed. replay_left_out has the reasons.
  - name: baseline_policy
    type: string
    description: The policy of the baseline.
  - name: recorded_cores
    type: integer
    unit: cores
    description: The capacity of the baseline and of the record.
  - name: recorded_cores_is_estimate
    type: boolean
    description: True where nothing states that capacity, so the peak number of cores in use is taken instead.
  - name: policy_failures
    type: integer
    description: The calls of a Cleo module that failed.
  - name: policy_dropped_time
    type: datetime
    description: When that module was dropped for the built-in policy.
  - name: notes
    type: string
    description: What was assumed and what went wrong, one remark a line.
  - name: error
    type: string
    description: Why the replay could not run. It then has this one row, with no policy and no figures.
  - name: what_if
    type: string
    description: For the policy slurm, what was changed, such as `add 2:ga01`. Null if nothing was.
  - name: baseline_error
    type: number
    description: The baseline's mean wait divided by the recorded one, minus 1. So -0.05 means that it is 5% too low.
  - name: lowest_mean_wait_seconds
    type: number
    unit: s
    description: For the policy slurm, the lowest mean wait of several replays with slightly different arrival times.
  - name: highest_mean_wait_seconds
    type: number
    unit: s
    description: The highest of those. The other figures are from the most typical of the replays.
  - name: baseline_lowest_mean_wait_seconds
    type: number
    unit: s
    description: The lowest in the baseline's replays.
  - name: baseline_highest_mean_wait_seconds
    type: number
    unit: s
    description: The highest in the baseline's replays.
  - name: repeats
    type: integer
    description: How many such replays there were.
  - name: nodes
    type: integer
    description: For the policy slurm, the most nodes that the machine had during the period.
  - name: gpus
    type: integer
    unit: GPUs
    description: Likewise, its GPUs.
