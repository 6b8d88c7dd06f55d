description: >
  One row for each file that was read or refused. A path has several rows if its content was replaced, for example by
  log rotation. The columns kept, duplicate, skipped and rejected add up to the column records.
sums:
  - {total: records, parts: [kept, duplicate, skipped, rejected]}
fields:
  - {from: job_runs, names: [cluster]}
  - name: path
    type: string
    description: The path of the file. It is relative to the site's folder if the file is inside that folder.
    constraints: {required: true}
  - name: format
    type: string
    description: The format that corehours recognised in the file.
  - name: status
    type: string
    description: What corehours did with the file. A `copy` has the same bytes as another file.
    constraints: {required: true, enum: [read, copy, refused]}
  - name: records
    type: integer
    description: The number of records that were found in the file.
    constraints: {minimum: 0}
  - name: kept
    type: integer
    description: The number of the file's records that count in the tables.
    constraints: {minimum: 0}
  - name: duplicate
    type: integer
    description: >
      The number of the file's records that were replaced by another record of the same thing, such as the same run.
    constraints: {minimum: 0}
  - name: skipped
    type: integer
    description: The number of the file's records that a rule left out. The column skipped_by names the rules.
    constraints: {minimum: 0}
  - name: rejected
    type: integer
    description: The number of the file's records that were rejected. They are listed in rejected_records.
    constraints: {minimum: 0}
  - name: skipped_by
    type: string
    description: >
      The rules that left out records of the file, each with its number of records. It is null if no record was skipped.
  - name: message
    type: string
    description: >
      The reason why the file was refused, the warnings about it, or the file of which it is a copy. It is null if there
      is nothing to report.
  - name: bytes
    type: integer
    unit: bytes
    description: The size of the file without compression, in bytes.
  - name: sha256
    type: string
    description: The SHA-256 checksum of the file's content without compression.
  - name: first_read_time
    type: datetime
    description: The time at which corehours first archived the file.
  - name: latest_time
    type: datetime
    description: The latest time that the file's records cover. It is null if no such time is known.
