description: >
  The GPUs of each model, the licences and the site-defined resources that each occurrence of a reservation reserved and
  used, by UTC hour. Only occurrences that have begun have rows. Cores are in reservation_hourly instead.
primaryKey: [cluster, month, hour, reservation_id, generation, occurrence, part, resource, name]
fields:
  - {from: reservation_hourly, names: [cluster, month, hour, date, reservation_id, generation, occurrence, part]}
  - {from: job_resources, names: [resource, name]}
  - name: reserved_hours
    type: number
    unit: h
    description: >
      The amount of the resource that the reservation held, multiplied by hours. A MIG slice counts as its fraction of a
      GPU.
    constraints: {minimum: 0}
  - name: used_hours
    type: number
    unit: h
    description: >
      The amount of the resource that the reservation's jobs held, multiplied by hours. It is null if the records do not
      show it.
    constraints: {minimum: 0}
  - name: idle_hours
    type: number
    unit: h
    description: >
      The hours of the resource that were reserved but not used, which is reserved_hours minus used_hours. It is never
      negative. It is 0 for a maintenance reservation.
    constraints: {minimum: 0}
  - name: down_hours
    type: number
    unit: h
    description: >
      The hours of the resource that were reserved for maintenance and not used. It is 0 for other reservations.
    constraints: {minimum: 0}
