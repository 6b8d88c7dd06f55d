description: >
  The results of the replays in corehours.toml. There is one row for each policy and capacity, or for each what-if. Each
  figure is also given for the same jobs in a baseline replay and in the real records. All figures except the recorded
  ones are estimates from a simulation.
primaryKey: [replay, policy, cores, what_if]
fields:
  - {from: job_runs, names: [cluster]}
  - name: replay
    type: string
    description: The name of the replay in corehours.toml.
  - name: policy
    type: string
    description: >
      The scheduling policy of the replay. It is the name of a built-in policy, or the name of the file with a Python
      class or a Cleo module.
  - name: cores
    type: integer
    unit: cores
    description: The number of cores of the simulated cluster.
  - name: jobs
    type: integer
    description: The number of jobs that were replayed.
    constraints: {minimum: 0}
  - name: never_started
    type: integer
    description: >
      The number of replayed jobs that the policy never started. The figures for waits, slowdown, utilisation and cost
      leave these jobs out.
    constraints: {minimum: 0}
  - name: mean_wait_seconds
    type: number
    unit: s
    description: The mean wait from arrival to start in the replay, in seconds. It is an estimate from the simulation.
  - name: baseline_mean_wait_seconds
    type: number
    unit: s
    description: >
      The mean wait from arrival to start in the baseline replay, in seconds. It is an estimate from the simulation.
  - name: recorded_mean_wait_seconds
    type: number
    unit: s
    description: The mean wait that the replayed jobs really had according to the records, in seconds.
  - name: p95_wait_seconds
    type: number
    unit: s
    description: >
      The 95th percentile of the wait from arrival to start in the replay, in seconds. It is an estimate from the
      simulation.
  - name: baseline_p95_wait_seconds
    type: number
    unit: s
    description: >
      The 95th percentile of the wait from arrival to start in the baseline replay, in seconds. It is an estimate from
      the simulation.
  - name: recorded_p95_wait_seconds
    type: number
    unit: s
    description: The 95th percentile of the wait that the replayed jobs really had according to the records, in seconds.
  - name: max_wait_seconds
    type: number
    unit: s
    description: The longest wait in the replay, in seconds. It is an estimate from the simulation.
  - name: baseline_max_wait_seconds
    type: number
    unit: s
    description: The longest wait in the baseline replay, in seconds. It is an estimate from the simulation.
  - name: recorded_max_wait_seconds
    type: number
    unit: s
    description: The longest wait that any replayed job really had according to the records, in seconds.
  - name: mean_bounded_slowdown
    type: number
    description: >
      The mean bounded slowdown in the replay. A job's bounded slowdown is max(1, (wait + run time) / max(run time, 10
      seconds)). It is an estimate from the simulation.
  - name: baseline_mean_bounded_slowdown
    type: number
    description: >
      The mean bounded slowdown in the baseline replay. A job's bounded slowdown is max(1, (wait + run time) / max(run
      time, 10 seconds)). It is an estimate from the simulation.
  - name: recorded_mean_bounded_slowdown
    type: number
    description: >
      The mean bounded slowdown that the replayed jobs really had according to the records. A job's bounded slowdown is
      max(1, (wait + run time) / max(run time, 10 seconds)).
  - name: utilization
    type: number
    description: >
      The fraction of the cluster's core time that the jobs used in the replay, from the first arrival to the end of the
      last job. It is an estimate from the simulation.
  - name: baseline_utilization
    type: number
    description: >
      The fraction of the cluster's core time that the jobs used in the baseline replay, from the first arrival to the
      end of the last job. It is an estimate from the simulation.
  - name: recorded_utilization
    type: number
    description: >
      The fraction of the cluster's core time that the replayed jobs really used according to the records, from the
      first arrival to the end of the last job.
  - name: cost
    type: number
    description: >
      The estimated cloud cost of the jobs in the replay, in the currency of the scenario's price table. It leaves out
      jobs that cannot be priced. It is null if the replay has no scenario.
  - name: baseline_cost
    type: number
    description: >
      The estimated cloud cost of the jobs in the baseline replay, in the currency of the scenario's price table. It
      leaves out jobs that cannot be priced. It is null if the replay has no scenario.
  - name: recorded_cost
    type: number
    description: >
      The estimated cloud cost of the jobs as they really ran, in the currency of the scenario's price table. It leaves
      out jobs that cannot be priced. It is null if the replay has no scenario.
  - name: not_replayed
    type: integer
    description: The number of jobs that could not be replayed. The table replay_left_out gives the reasons.
  - name: baseline_policy
    type: string
    description: The scheduling policy of the baseline replay.
  - name: recorded_cores
    type: integer
    unit: cores
    description: >
      The number of cores that the real cluster had. The baseline replay has the same number. It is an estimate if
      recorded_cores_is_estimate is true.
  - name: recorded_cores_is_estimate
    type: boolean
    description: >
      True if no file or setting gives the cluster's cores. The column recorded_cores is then the peak number of cores
      in use.
  - name: policy_failures
    type: integer
    description: The number of calls to the Cleo module that failed. It is null if the policy is not a Cleo module.
  - name: policy_dropped_time
    type: datetime
    description: >
      The simulated time at which the replay stopped using the Cleo module and changed to the built-in policy. It is
      null if that did not happen.
  - name: notes
    type: string
    description: The assumptions of the replay and the problems that it had, with one remark on each line.
  - name: error
    type: string
    description: >
      The reason why the replay could not run. Such a replay has only this one row, with no policy and no figures. It is
      null if the replay ran.
  - name: what_if
    type: string
    description: >
      The change that was simulated under the policy `slurm`, such as `add 2:ga01`. It is null if nothing was changed.
  - name: baseline_error
    type: number
    description: >
      The relative error of the baseline replay, which is its mean wait divided by the recorded mean wait, minus 1. For
      example, -0.05 means that the baseline's mean wait is 5% too low. It is null if the recorded mean wait is 0 or
      unknown.
  - name: lowest_mean_wait_seconds
    type: number
    unit: s
    description: >
      The lowest mean wait among several repeats of the replay with slightly different arrival times, in seconds. It is
      null unless the policy is `slurm`.
  - name: highest_mean_wait_seconds
    type: number
    unit: s
    description: >
      The highest mean wait among several repeats of the replay with slightly different arrival times, in seconds. It is
      null unless the policy is `slurm`.
  - name: baseline_lowest_mean_wait_seconds
    type: number
    unit: s
    description: >
      The lowest mean wait among several repeats of the baseline replay, in seconds. It is null unless the policy is
      `slurm`.
  - name: baseline_highest_mean_wait_seconds
    type: number
    unit: s
    description: >
      The highest mean wait among several repeats of the baseline replay, in seconds. It is null unless the policy is
      `slurm`.
  - name: repeats
    type: integer
    description: >
      How many times the replay was run, each time with slightly different arrival times. Apart from the lowest and
      highest mean waits, the figures come from the most typical repeat. It is null unless the policy is `slurm`.
  - name: nodes
    type: integer
    description: >
      The largest number of nodes that the simulated cluster had during the period. It is null unless the policy is
      `slurm`.
  - name: gpus
    type: integer
    unit: GPUs
    description: >
      The largest number of GPUs that the simulated cluster had during the period. It is null unless the policy is
      `slurm`.
