kind: internal
description: >
  The sums of job_efficiency by account and user, for a month that has many runs. Runs whose use was measured are in
  different rows from the other runs.
fields:
  - {from: state_summaries, names: [cluster, month, account, user, runs, first_time, last_time]}
  - {name: core_hours, type: number, description: The core-hours that were allocated to the runs.}
  - name: cpu_efficiency
    type: number
    description: >
      The mean CPU efficiency of the runs, weighted by their core-hours. It is null if they were not measured.
  - {name: wasted_core_hours, type: number, description: The core-hours that the runs were allocated and did not use.}
  - {name: gpu_hours, type: number, description: The GPU-hours that were allocated to the runs.}
  - name: gpu_efficiency
    type: number
    description: >
      The mean GPU utilisation of the runs, weighted by their GPU-hours. It is null if they were not measured.
  - {name: wasted_gpu_hours, type: number, description: The GPU-hours that the runs were allocated and did not use.}
  - {name: memory_gb_hours, type: number, description: "The memory that was allocated to the runs, in GiB-hours."}
  - name: memory_efficiency
    type: number
    description: >
      The mean memory efficiency of the runs, weighted by their GiB-hours. It is null if they were not measured.
  - name: wasted_memory_gb_hours
    type: number
    description: The memory that the runs were allocated and did not use, in GiB-hours.
  - name: gpu_peak_utilization
    type: number
    description: >
      The highest sample of GPU utilisation among the runs. Runs that were never seen using a GPU have their own rows,
      in which it is 0.
