description: >
  The cores and GPUs that each occurrence of a reservation reserved and used, by UTC hour. Only occurrences that have
  begun have rows. If a reservation is resized, that hour has two rows.
primaryKey: [cluster, month, hour, reservation_id, generation, occurrence, part]
fields:
  - {from: usage_hourly, names: [cluster, month, hour]}
  - name: date
    type: date
    description: The day on which the time of this row begins, in the site's time zone.
    constraints: {required: true}
  - {from: reservation_occurrences, names: [reservation_id, generation, occurrence]}
  - name: part
    type: integer
    description: >
      The number of the period in which the occurrence kept the same nodes and size. It starts at 1, and goes up by 1 at
      each change.
    constraints: {required: true, minimum: 1}
  - from: reservation_occurrences
    names: [reserved_core_hours, used_core_hours, idle_core_hours, down_core_hours,
            reserved_gpu_hours, used_gpu_hours, idle_gpu_hours, down_gpu_hours]
