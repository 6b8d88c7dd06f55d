description: >
  The lines of the statements. There is one row for each month, account, user, resource and rate. The rows of a closed
  month never change. The table is empty if the site has no rates.
primaryKey: [month, corrects_month, cluster, account, user_name, kind, resource, rate, currency, note]
fields:
  - name: cluster
    type: string
    description: The name of the cluster in corehours.toml. It is null for a credit that names no cluster.
  - name: month
    type: string
    description: The month of the statement on which the charge appears, as YYYY-MM in the site's time zone.
    constraints: {required: true}
  - {from: job_runs, names: [account]}
  - name: user_name
    type: string
    description: The user who ran the jobs, or who owns the reservation. It is null for a credit.
  - name: kind
    type: string
    description: >
      The kind of charge. It is `usage`, `idle_reservation`, or one of the adjustments `refund`, `move` and `credit`. A
      refund or a move does not change the row of usage. It adds a negative row that cancels the charge.
    constraints: {required: true}
  - name: resource
    type: string
    description: >
      The resource that is charged for. It is `core_hour`, `gpu_hour`, `memory_gb_hour`, `node_hour`, `billing`,
      `license_hour.FEATURE` or `resource_hour.NAME`. It is null for a credit.
  - name: quantity
    type: decimal
    unit: h
    description: >
      The quantity in hours of the resource, such as core-hours. It is resource_seconds divided by 3600, to six decimal
      places. It is null for a credit, and if the records give no quantity.
  - name: rate
    type: decimal
    scale: 8
    description: >
      The price of one unit of the resource for one hour, in the row's currency. It is null for a credit. It is also
      null for usage that is not charged, and the column note then says why.
    constraints: {minimum: 0}
  - name: amount
    type: decimal
    scale: 2
    description: >
      The amount charged, in the row's currency. It is resource_seconds / 3600 times rate, rounded to two decimal
      places, with halves rounded away from zero. For a correction, it is the newly calculated amount of the closed
      month minus what was billed. It is negative for a credit, and null for usage that is not charged.
  - name: currency
    type: string
    description: The currency or service unit in which the charge is given.
  - name: is_correction
    type: boolean
    description: True if the row corrects a charge in a closed month.
    constraints: {required: true}
  - name: corrects_month
    type: string
    description: The closed month that this row corrects, as YYYY-MM. It is null if the row is not a correction.
  - name: note
    type: string
    description: The reason why the usage is not charged, or the reason for an adjustment. It is null in other rows.
  - name: resource_seconds
    type: decimal
    scale: 3
    description: >
      The number of cores, GPUs, GiB, hosts, licences or other units, times the seconds for which they were held. It is
      the exact sum of the matching rows in job_charges. It is null for a credit, and if the records give no quantity.
