kind: record
description: One scheduling run in one of Grid Engine's schedule files, before its time is worked out.
fields:
  - name: number
    type: integer
    description: >
      The number of the scheduling run in its file, which is the number of markers before it. 0 stands for the lines
      before the first marker.
  - {from: schedule_intervals, names: [entries]}
  - name: checksum
    type: integer
    description: A checksum of the lines of the scheduling run. It shows where files overlap.
  - name: starting_time
    type: datetime
    description: The start time in the STARTING lines of the scheduling run, which is also the time of that run.
  - name: latest_start
    type: datetime
    description: >
      The latest start time among the new lines of running jobs. The scheduling run took place after this time.
  - name: earliest_end
    type: datetime
    description: >
      The earliest planned end among the new lines of running jobs. The scheduling run took place before this time.
  - name: saved_time
    type: datetime
    description: >
      The time in the file's path, or the file's modification time if the path has none. Only the last row of a file has
      it.
  - {from: job_runs, names: [source_line]}
