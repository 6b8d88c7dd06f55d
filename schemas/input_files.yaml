description: >
  One row for each file that was read or refused. A path has several rows if its content was replaced, as by
  log rotation. The counts kept, duplicate, skipped and rejected add up to records.
sums:
  - {total: records, parts: [kept, duplicate, skipped, rejected]}
fields:
  - {from: job_runs, names: [cluster]}
  - name: path
    type: string
    description: The file, relative to the site if it lies within.
    constraints: {required: true}
  - name: format
    type: string
    description: The format that it was recognised as.
  - name: status
    type: string
    description: What became of it. A copy has the bytes of another file.
    constraints: {required: true, enum: [read, copy, refused]}
  - name: records
    type: integer
    description: Records found.
    constraints: {minimum: 0}
  - name: kept
    type: integer
    description: Records that are counted in the tables.
    constraints: {minimum: 0}
  - name: duplicate
    type: integer
    description: Records that another record of the same thing replaced.
    constraints: {minimum: 0}
  - name: skipped
    type: integer
    description: Records left out by a named rule.
    constraints: {minimum: 0}
  - name: rejected
    type: integer
    description: Records listed in rejected_records.
    constraints: {minimum: 0}
  - name: skipped_by
    type: string
    description: The rules that skipped records, each with its count.
  - name: message
    type: string
    description: Why it was refused, or the warnings that it raised.
  - name: bytes
    type: integer
    unit: bytes
    description: Its size without compression.
  - name: sha256
    type: string
    description: The SHA-256 of those bytes.
  - name: first_read_time
    type: datetime
    description: When it was first archived.
  - name: latest_time
    type: datetime
    description: The moment up to which its records reach.
