description: >
  Why jobs waited in each replay under the policy slurm. The hours of a partition add up to the waits of its jobs.
primaryKey: [replay, policy, cores, what_if, queue, cause, detail]
fields:
  - {from: replay_results, names: [cluster, replay, policy, cores, what_if]}
  - {from: job_runs, names: [queue]}
  - name: cause
    type: string
    description: >
      What held the jobs back. `priority` means that they would have fitted, but the nodes were kept for jobs of higher
      priority. `scheduler_interval` is the time until Slurm first looked at them.
    constraints:
      required: true
      enum: [gpus, cores, memory, other_resource, license, limit, priority, nodes_down, reservation, scheduler_interval]
  - name: detail
    type: string
    description: The model of GPU, the resource, the licence or the limit. Null for jobs that would take any GPU.
  - name: wait_hours
    type: number
    unit: h
    description: How long the jobs waited for that, added up.
    constraints: {minimum: 0}
  - name: share
    type: number
    description: Those hours as a fraction of all that the partition's jobs waited.
  - name: baseline_wait_hours
    type: number
    unit: h
    description: The same hours in the baseline replay.
    constraints: {minimum: 0}
