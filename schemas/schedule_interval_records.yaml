kind: record
description: One scheduling run in one of Grid Engine's schedule files, not yet dated.
fields:
  - name: number
    type: integer
    description: How many markers the file has up to here. 0 stands for the lines before the first.
  - {from: schedule_intervals, names: [entries]}
  - name: checksum
    type: integer
    description: A checksum of its lines, which shows where files overlap.
  - name: starting_time
    type: datetime
    description: The start of its STARTING lines, which is its own time.
  - name: latest_start
    type: datetime
    description: The latest start among its new lines of running jobs. The run took place after that.
  - name: earliest_end
    type: datetime
    description: The earliest planned end among those lines. The run took place before that.
  - name: saved_time
    type: datetime
    description: On a file's last row, the time in the file's path, else its modification time.
  - {from: job_runs, names: [source_line]}
