description: >
  The energy and the carbon emissions of each run that has started. A running job counts up to its last record. The row
  has the run's month.
fields:
  - {from: job_runs, names: [cluster, month, run_id, job_id, task_id, account, user_name]}
  - name: start_time
    type: datetime
    description: The time at which the run started.
  - name: end_time
    type: datetime
    description: The time up to which the run's energy is counted. It is the run's counted_until in job_runs.
  - name: energy_kwh
    type: number
    unit: kWh
    description: >
      The run's energy in kWh, multiplied by the PUE (power usage effectiveness). It is an estimate if
      energy_is_estimate is true. It is null if the run was not measured and its resources are unknown.
    constraints: {minimum: 0}
  - name: energy_is_estimate
    type: boolean
    description: >
      True if energy_kwh is an estimate. It is false only if a meter measured this whole run and nothing else. It is
      null if the energy is unknown.
  - name: energy_source
    type: string
    description: >
      Where energy_kwh came from. `meter` is a measurement of this run alone. `shared_meter` is the run's share of what
      its nodes drew. `partial_meter` means that a meter measured only the GPUs or only the processors, and the rest is
      estimated. `formula` is an estimate from the run's resources. It is null if the energy is unknown.
  - name: co2e_kg
    type: number
    unit: kg
    description: >
      The run's emissions, in kg of CO2 equivalent. It is null unless the energy is known and the carbon intensity is
      known for the whole run.
    constraints: {minimum: 0}
