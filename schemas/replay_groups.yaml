description: The figures of replay_results by queue, size, account and user.
primaryKey: [replay, policy, cores, what_if, grouped_by, group_value]
fields:
  - {from: replay_results, names: [cluster, replay, policy, cores]}
  - name: grouped_by
    type: string
    description: What the jobs are grouped by.
    constraints: {enum: [queue, size, account, user]}
  - name: group_value
    type: string
    description: The queue, account or user, or a range of cores such as 5-8.
  - from: replay_results
    except: [cluster, replay, policy, cores, not_replayed, baseline_policy, recorded_cores,
      recorded_cores_is_estimate, policy_failures, policy_dropped_time, notes, error, repeats, nodes, gpus]
