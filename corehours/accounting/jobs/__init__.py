"""job_runs: records merged into one row for each run."""
