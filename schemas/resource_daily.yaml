description: >
  The use of GPUs, licences and site-defined resources, by day, account, user and queue. Cores are in usage_daily
  instead.
primaryKey: [cluster, date, resource, name, account, user_name, queue]
fields:
  - {from: usage_daily, names: [cluster, month, date]}
  - {from: job_resources, names: [resource, name, account, user_name, queue]}
  - name: used_hours
    type: number
    unit: h
    description: >
      The amount of the resource that the runs held, multiplied by the hours for which they held it on this day.
    constraints: {minimum: 0}
  - name: peak_used
    type: number
    description: >
      The largest amount of the resource that the runs of this row held at the same time. Take the maximum of this
      column, and never its sum.
    constraints: {minimum: 0}
  - name: account_peak_used
    type: number
    description: >
      The largest amount of the resource that the whole account held at the same time on this day. Take the maximum of
      this column, and never its sum.
    constraints: {minimum: 0}
  - name: user_peak_used
    type: number
    description: >
      The largest amount of the resource that the user held at the same time on this day, under all accounts. Take the
      maximum of this column, and never its sum.
    constraints: {minimum: 0}
