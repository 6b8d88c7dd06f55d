"""Dagster's definitions: the jobs, the schedule, the sensors and the resource."""
