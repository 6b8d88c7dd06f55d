kind: view
description: The resources that each reservation held and left idle, by month.
primaryKey: [cluster, month, reservation_id, generation]
fields:
  - {from: reservation_hourly, names: [cluster, month, reservation_id, generation]}
  - {from: reservations, names: [name, kind, owner, account]}
  - {from: reservation_hourly, names: [reserved_core_hours, used_core_hours, idle_core_hours, idle_gpu_hours]}
  - name: idle_share
    type: number
    description: >
      The fraction of the reserved core-hours that were idle, from 0 to 1. It counts only the hours that job records
      cover, and is null if they cover none.
  - name: reserved_license_hours
    type: number
    unit: licence h
    description: >
      The licence-hours that the reservation held, for all features together. It is null if the reservation held no
      licences.
  - name: used_license_hours
    type: number
    unit: licence h
    description: >
      The reserved licence-hours that the reservation's jobs used. The table reservation_resource_hourly has them for
      each feature. It is null if the reservation held no licences, or if their use is unknown.
  - name: idle_license_hours
    type: number
    unit: licence h
    description: >
      The reserved licence-hours that no job used. It is null if the reservation held no licences, or if their use is
      unknown.
sql: |
  WITH hours AS (
    SELECT cluster, month, reservation_id, generation,
      sum(reserved_core_hours) AS reserved_core_hours, sum(used_core_hours) AS used_core_hours,
      sum(idle_core_hours) AS idle_core_hours, sum(idle_gpu_hours) AS idle_gpu_hours,
      sum(idle_core_hours) / nullif(sum(reserved_core_hours) FILTER (WHERE idle_core_hours IS NOT NULL), 0)
        AS idle_share
    FROM reservation_hourly GROUP BY cluster, month, reservation_id, generation
  ), licenses AS (
    SELECT cluster, month, reservation_id, generation, sum(reserved_hours) AS reserved_license_hours,
      sum(used_hours) AS used_license_hours, sum(idle_hours) AS idle_license_hours
    FROM reservation_resource_hourly WHERE resource = 'license' GROUP BY cluster, month, reservation_id, generation
  )
  SELECT hours.*, r.name, r.kind, r.owner, r.account, reserved_license_hours, used_license_hours, idle_license_hours
  FROM hours LEFT JOIN licenses USING (cluster, month, reservation_id, generation)
  LEFT JOIN reservations AS r USING (cluster, reservation_id, generation)
