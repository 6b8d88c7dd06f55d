kind: record
description: >
  What a reader makes of one record about a job, before duplicates are merged. A row with no event stands for a whole
  run. A row with an event is a fragment, which the scheduler's assembler joins to a run.
monthBy: [start_time, submit_time, event_time, finish_time]
orderings:
  - {earlier: start_time, later: finish_time, within_days: 1826}
fields:
  - from: job_runs
    except: [scheduler_account, scheduler_user, cluster, month, run_id, counted_until, gpu_equivalents, source_file]
  - name: amounts
    type: string
    description: >
      The resources of the run that num_gpus, gpu_model and licenses cannot express, as `amounts_text` writes them. GPUs
      that are listed here replace num_gpus. Licences that are listed here are added to those in the column licenses.
  - name: event
    type: string
    description: The kind of fragment, in the scheduler's own terms. It is null for a whole run.
  - name: event_time
    type: datetime
    description: The time at which the fragment was logged.
    essential: true
    constraints: {minimum: 1980-01-01T00:00:00Z, maximum: 2060-01-01T00:00:00Z}
  - name: authority
    type: integer
    description: >
      The rank of the record. If two records show one run at the same stage, the one with the higher rank is chosen. A
      null counts as 0.
  - name: further_columns
    type: string
    description: The cells of a job CSV that the setting keep_columns names, as a JSON object.
