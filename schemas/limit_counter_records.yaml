kind: record
description: The usage that Slurm has counted against one account's GrpTRESMins, from `sshare`.
fields:
  - {from: node_records, names: [time, time_is_estimate]}
  - {from: job_runs, names: [account]}
  - name: minutes
    type: string
    description: The account's GrpTRESRaw in TRES-minutes, such as `cpu=2448,billing=8489`.
  - {from: job_runs, names: [source_line]}
