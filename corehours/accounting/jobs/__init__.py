"""Merges job records into job_runs, which has one row for each run."""
