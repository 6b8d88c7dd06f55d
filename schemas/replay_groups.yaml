description: >
  The figures of the table replay_results for each queue, job size, account and user. All figures except the recorded
  ones are estimates from a simulation.
primaryKey: [replay, policy, cores, what_if, grouped_by, group_value]
fields:
  - {from: replay_results, names: [cluster, replay, policy, cores]}
  - name: grouped_by
    type: string
    description: What the jobs are grouped by in this row.
    constraints: {enum: [queue, size, account, user]}
  - name: group_value
    type: string
    description: The queue, account or user of the group. For a job size, it is a range of cores such as 5-8.
  - from: replay_results
    except: [cluster, replay, policy, cores, not_replayed, baseline_policy, recorded_cores,
      recorded_cores_is_estimate, policy_failures, policy_dropped_time, notes, error, repeats, nodes, gpus]
