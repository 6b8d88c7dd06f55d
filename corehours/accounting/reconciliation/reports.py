"""Gathers the schedulers' reports, from files that the user names or from those that the site has read."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from corehours.core.columns import epochs
from corehours.core.errors import ConfigError, InputError
from corehours.engine.state import State
from corehours.readers.driver import file_source, joined, read_batches
from corehours.readers.gridengine.qacct import Qacct
from corehours.readers.registry import recognise
from corehours.readers.slurm.sreport import Sreport
from corehours.store.parquet import read_parts

RECORDS = "reported_usage_records"
_TIMES = {"time": 0, "period_start": -math.inf, "period_end": math.inf}
# The values of some columns of job_runs, in the order of `UsageReport.columns`.
Group = tuple[str | None, ...]


class ReportedFigure(NamedTuple):
    seconds: float = 0
    # How far rounding may have moved it.
    margin: float = 0


@dataclass
class UsageReport:
    file: str
    cluster: str
    kind: str
    taken: float
    taken_is_estimate: bool
    start: float
    end: float
    lists_all: bool
    columns: tuple[str, ...] = ()
    # By resource, and then in the report's order.
    figures: dict[str, dict[Group, ReportedFigure]] = field(default_factory=dict)


def given_reports(state: State, path: Path, cluster: str | None) -> list[UsageReport]:
    if not path.is_file():
        raise ConfigError(f"there is no file {path}; check the path")
    settings = state.settings
    try:
        reader = recognise(file_source(path))
        if reader is None or reader.scheduler not in (Sreport.scheduler, Qacct.scheduler):
            raise _no_totals()
        names = [name for name, own in settings.clusters.items() if own.scheduler == reader.scheduler]
        if not (names := [name for name in names if cluster in (None, name)]):
            raise InputError(
                f"it is from {reader.scheduler}, which is not the scheduler of "
                f"{cluster or 'any cluster here'}"
            )
        found: list[UsageReport] = []
        for name in names:
            source = file_source(path, settings.clusters[name].timezone or settings.timezone)
            read = joined(batch for batch, _ in read_batches(reader, source))
            for rejection in read.rejected:
                raise InputError(rejection.reason, rejection.line)
            if RECORDS not in read.tables:
                raise _no_totals()
            found += _reports(read.tables[RECORDS], str(path), name, _names_of(state, name), len(names) == 1)
        if not found:
            choice = "give --cluster, or " if len(names) > 1 else "if Slurm calls it otherwise, "
            raise InputError(
                f"the report is not about the cluster {', '.join(names)}; {choice}set slurm_cluster"
            )
    except InputError as error:
        raise error.in_file(str(path)) from None
    return found


def _no_totals() -> InputError:
    return InputError(
        "it holds no totals; give the output of `sreport cluster AccountUtilizationByUser`, "
        "`sreport cluster Utilization` or a summary of `qacct`, with its heading"
    )


def collected_reports(state: State, cluster: str | None) -> list[UsageReport]:
    """A report gives way to a later one of the same things from the same start."""
    latest: dict[tuple[Any, ...], UsageReport] = {}
    for reading in state.readings.values():
        parts = [part for part in reading.parts if part.table == RECORDS]
        if parts and cluster in (None, reading.cluster):
            names = _names_of(state, reading.cluster)
            for report in _reports(read_parts(RECORDS, parts), reading.path, reading.cluster, names, True):
                # Selections of different accounts do not replace each other.
                listed = () if report.lists_all else tuple(map(tuple, report.figures.values()))
                key = report.cluster, report.kind, report.start, report.columns, listed
                latest[key] = max(report, latest.get(key, report), key=_freshness)
    return sorted(
        latest.values(), key=lambda report: (report.cluster, report.start, report.kind, report.file)
    )


def _freshness(report: UsageReport) -> tuple[Any, ...]:
    return min(report.end, report.taken), report.taken, len(report.figures), report.file


def _names_of(state: State, cluster: str) -> set[str]:
    """What the scheduler may call the cluster."""
    if configured := state.settings.clusters[cluster].slurm_cluster:
        return {configured}
    parts = state.parts("scheduler_clusters", cluster)
    return set(read_parts("scheduler_clusters", parts)["scheduler_cluster"].drop_null().to_pylist())


def _reports(
    records: pa.Table, file: str, cluster: str, names: set[str], is_only_cluster: bool
) -> Iterator[UsageReport]:
    times = {name: epochs(records[name]).tolist() for name in _TIMES}
    by_report = defaultdict(list)
    for index, row in enumerate(records.drop_columns(list(_TIMES)).to_pylist()):
        row |= {name: _TIMES[name] if math.isnan(own[index]) else own[index] for name, own in times.items()}
        by_report[row["source_line"]].append(row)
    for rows in by_report.values():
        named = {row["scheduler_cluster"] for row in rows}
        if not (is_only_cluster and len(named) == 1 and (not names or named == {None})):
            rows = [row for row in rows if _is_among(row["scheduler_cluster"], names or {cluster})]
        if rows:
            facts = ("report", "time", "time_is_estimate", "period_start", "period_end", "lists_all")
            yield _filled(UsageReport(file, cluster, *(rows[0][name] for name in facts)), rows)


def _is_among(printed: str | None, names: Iterable[str]) -> bool:
    return any(as_printed(name, {printed}) == printed for name in names)


def as_printed(name: str | None, printed: set[str | None]) -> str | None:
    """A column of fixed width cuts a long name short, and ends it with a plus."""
    if name is None or name in printed:
        return name
    cut = (name[:length] + "+" for length in range(len(name) - 1, 0, -1))
    return next((text for text in cut if text in printed), name)


def _filled(report: UsageReport, rows: list[dict[str, Any]]) -> UsageReport:
    for row in rows:
        # Energy is in joules, and no amount that a job holds.
        if row["resource"] not in (None, "energy"):
            group = json.loads(row["group"])
            report.columns = tuple(group)
            figures = report.figures.setdefault(row["resource"], {})
            seconds, margin = figures.get(key := tuple(group.values()), ReportedFigure())
            figures[key] = ReportedFigure(seconds + row["seconds"], margin + row["rounded_to"] / 2)
    if not report.figures:
        report.columns = ("account", "user_name") if report.kind == "accounts" else ()
        report.figures["wallclock" if report.kind == "qacct" else "cpu"] = {}
    return report
