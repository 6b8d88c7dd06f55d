kind: internal
description: >
  A large month of job_efficiency by account and user. Runs whose use was measured are kept apart from the others. Hours are
  sums, and an efficiency is the mean weighted by the hours held.
fields:
  - {from: state_summaries, names: [cluster, month, account, user, runs, first_time, last_time]}
  - {name: core_hours, type: number, description: What the runs held.}
  - {name: cpu_efficiency, type: number, description: The part of it that they used.}
  - {name: wasted_core_hours, type: number, description: What they left unused.}
  - {name: gpu_hours, type: number, description: What the runs held.}
  - {name: gpu_efficiency, type: number, description: The part of it that they used.}
  - {name: wasted_gpu_hours, type: number, description: What they left unused.}
  - {name: memory_gb_hours, type: number, description: What the runs held.}
  - {name: memory_efficiency, type: number, description: The part of it that they used.}
  - {name: wasted_memory_gb_hours, type: number, description: What they left unused.}
  - {name: gpu_peak_utilization, type: number, description: It is 0 in a row of runs that were never seen using a GPU.}
