"""Dagster's definitions: the jobs, the schedule, the sensors and the resource."""

from corehours.pipelines.build import build_definitions

__all__ = ["build_definitions"]
