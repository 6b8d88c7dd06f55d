"""Prices a replayed schedule with a cost scenario."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from corehours.accounting.cost.pricing import price_runs
from corehours.accounting.cost.rules import scenarios_of
from corehours.core.columns import floats
from corehours.core.errors import ConfigError
from corehours.core.settings.cost import Scenario
from corehours.core.settings.site import Settings
from corehours.replay.figures import Schedule
from corehours.schemas.arrow import conform


def scenario_named(settings: Settings, name: str | None) -> Scenario | None:
    known = scenarios_of(settings)
    if name is not None and name not in known:
        raise ConfigError(f"there is no scenario {name!r}; the scenarios are: {', '.join(known)}")
    return known[name] if name is not None else None


def priced(schedule: Schedule, runs: pa.Table, scenario: Scenario | None, name: str | None) -> Schedule:
    """`runs` are a workload's."""
    if scenario is not None and runs.num_rows:
        kept = runs.drop_columns(["arrival", "recorded_start", "recorded_wait", "cores", "limit"])
        columns = dict(zip(kept.column_names, kept.columns, strict=True))
        columns |= {"start_time": schedule.start, "finish_time": schedule.start + schedule.run}
        columns |= {"run_seconds": schedule.run, "num_cores": schedule.cores}
        schedule.cost = floats(price_runs(conform("job_runs", columns), scenario, name or "")["cost"])
    return schedule


def unpriced(schedule: Schedule) -> Iterator[str]:
    if schedule.cost is not None and (jobs := np.isnan(schedule.cost) & ~np.isnan(schedule.start)).any():
        hours = (schedule.run * schedule.cores)[jobs].sum() / 3600
        yield f"jobs that the scenario leaves unpriced: {jobs.sum():,}, with {hours:,.1f} core-hours"
