kind: input
description: >
  The file in the setting `energy.intensity`, such as a download from Electricity Maps or from the UK's Carbon Intensity
  service. It must have the time and one of the three columns of intensity. Other columns are ignored.
rankedAliases: true
fields:
  - name: time
    type: datetime
    description: The start of the hour or half-hour.
    requiredColumn: true
    aliases: [Datetime (UTC), from, start, datetime, timestamp, date]
    titlePattern: ^(date|start)?time|^(from|start|timestamp)
    constraints: {required: true}
  - name: intensity
    type: number
    unit: g/kWh
    description: >
      The carbon intensity, in grams of CO2 equivalent per kWh. The column may have any title that contains "intensity"
      or "actual". A forecast is not used.
    titlePattern: ^(?!.*(forecast|direct|lifecycle|kwhlca|intensitylca|index)).*(intensity|actual|^g(rams)?(co|per).*kwh)
    constraints: {minimum: 0, maximum: 3000}
  - name: life_cycle
    type: number
    unit: g/kWh
    description: >
      The carbon intensity that includes building the power plants and producing their fuel, in grams per kWh. The
      column's title contains "life cycle" or "LCA".
    titlePattern: intensity.*(lifecycle|lca)
    constraints: {minimum: 0, maximum: 3000}
  - name: direct
    type: number
    unit: g/kWh
    description: The carbon intensity of burning the fuel alone, in grams per kWh. The column's title contains "direct".
    titlePattern: intensity.*direct
    constraints: {minimum: 0, maximum: 3000}
