description: Energy and carbon by day and account. Each run's energy is spread evenly from its start to its end.
primaryKey: [cluster, date, account]
fields:
  - {from: usage_daily, names: [cluster, month, date, account]}
  - name: energy_kwh
    type: number
    unit: kWh
    description: The energy of the runs for which it is known, with the PUE.
    constraints: {minimum: 0}
  - name: estimated_kwh
    type: number
    unit: kWh
    description: The part of that which is an estimate.
  - name: co2e_kg
    type: number
    unit: kg
    description: The carbon of the runs for which it is known, at the intensity of this day's hours. Null if there is none.
    constraints: {minimum: 0}
  - name: kwh_without_carbon
    type: number
    unit: kWh
    description: The part of energy_kwh that is missing from co2e_kg, because no carbon intensity is known for it.
