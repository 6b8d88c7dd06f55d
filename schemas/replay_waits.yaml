description: >
  The causes of waiting in each replay under the policy `slurm`. The hours of a partition add up to the total wait of
  its jobs. All figures are estimates from a simulation.
primaryKey: [replay, policy, cores, what_if, queue, cause, detail]
fields:
  - {from: replay_results, names: [cluster, replay, policy, cores, what_if]}
  - {from: job_runs, names: [queue]}
  - name: cause
    type: string
    description: >
      The reason why the jobs waited. `priority` means that they would have fitted, but the nodes were kept for jobs of
      higher priority. `scheduler_interval` is the time until Slurm first considered them.
    constraints:
      required: true
      enum: [gpus, cores, memory, other_resource, license, limit, priority, nodes_down, reservation, scheduler_interval]
  - name: detail
    type: string
    description: >
      The GPU model, resource, licence or limit that the jobs waited for. It is null for jobs that would take any GPU,
      and for the other causes.
  - name: wait_hours
    type: number
    unit: h
    description: The total time that the partition's jobs waited for this cause in the replay, in hours.
    constraints: {minimum: 0}
  - name: share
    type: number
    description: >
      The fraction of the partition's total wait that had this cause in the replay, from 0 to 1. It is null if the
      partition's jobs did not wait.
  - name: baseline_wait_hours
    type: number
    unit: h
    description: The total time that the partition's jobs waited for this cause in the baseline replay, in hours.
    constraints: {minimum: 0}
