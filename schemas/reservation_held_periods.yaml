kind: internal
description: >
  The periods of the occurrences that have begun, up to the time to which their hours are counted. A period is split at
  the end of a month.
fields:
  - {from: reservation_hourly, names: [month, reservation_id, generation, occurrence, part]}
  - {from: reservation_periods, names: [start_time, end_time, allocation]}
  - name: occurrence_start
    type: datetime
    description: The time at which the occurrence began.
  - name: cores
    type: number
    description: The number of cores that the occurrence held in this period.
  - name: gpus
    type: number
    description: The number of GPUs that the occurrence held in this period.
  - name: amounts
    type: string
    description: >
      The occurrence's GPUs by model, its licences and its other countable resources, as `amounts_text` writes them.
  - {from: reservation_occurrences, names: [job_reservation_id]}
  - name: name
    type: string
    description: The reservation_name that the occurrence's jobs have in job_runs, if they can be found by name.
  - name: queue
    type: string
    description: The queue that the occurrence's jobs have in job_runs, if the reservation has its own queue.
  - name: is_maintenance
    type: boolean
    description: True if the unused hours of the occurrence count as down time.
  - name: was_logged
    type: boolean
    description: True if the log that holds the job records also shows the start of the occurrence.
