description: >
  The carbon intensity of each cluster's electricity, with one row for each period in the file of intensities. A period
  that is missing from the file has no row.
fields:
  - {from: job_runs, names: [cluster, month]}
  - name: start_time
    type: datetime
    description: The start of the period for which the carbon intensity applies.
  - name: end_time
    type: datetime
    description: The end of the period for which the carbon intensity applies.
  - name: grams_per_kwh
    type: number
    unit: g/kWh
    description: The carbon intensity, in grams of CO2 equivalent per kWh.
    constraints: {required: true, minimum: 0}
