description: >
  The energy and the carbon emissions of each account on each day. The energy of a run is spread evenly from its start
  to its end.
primaryKey: [cluster, date, account]
fields:
  - {from: usage_daily, names: [cluster, month, date, account]}
  - name: energy_kwh
    type: number
    unit: kWh
    description: >
      The energy of the day's runs in kWh, multiplied by the PUE (power usage effectiveness). It leaves out runs whose
      energy is unknown. The column estimated_kwh says how much of it is an estimate.
    constraints: {minimum: 0}
  - name: estimated_kwh
    type: number
    unit: kWh
    description: The part of energy_kwh that is an estimate, in kWh.
  - name: co2e_kg
    type: number
    unit: kg
    description: >
      The emissions of the day's runs, in kg of CO2 equivalent, at the carbon intensity of this day's hours. It leaves
      out runs whose emissions are unknown. It is null if they are unknown for all runs.
    constraints: {minimum: 0}
  - name: kwh_without_carbon
    type: number
    unit: kWh
    description: The part of energy_kwh that is not counted in co2e_kg because its carbon intensity is unknown, in kWh.
