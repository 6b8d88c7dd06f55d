"""Takes records that break their contract out of readers' batches."""

import time
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.core.columns import epochs
from corehours.core.stray_times import sample_times
from corehours.engine.validation.figures import check_figures
from corehours.engine.validation.rules import checked_columns, rules_of
from corehours.engine.validation.suite import Failure, find_failures
from corehours.readers.base import Batch, Reader
from corehours.readers.row_checks import warn_where
from corehours.schemas import Contract, contract

_YEAR_SECONDS = 366 * 86400
_CHECKED_TOGETHER = 100


def quarantine(batches: Sequence[tuple[type[Reader], Batch]]) -> None:
    """Changes the batches in place. Many are validated at once, as each validation has a fixed cost."""
    groups: dict[tuple[str, str | None], list[Batch]] = defaultdict(list)
    for reader, batch in batches:
        for name in batch.tables:
            groups[name, reader.input_contract if name == "job_records" else None].append(batch)
    for (name, narrower), members in groups.items():
        rules = _rules(name, narrower)
        columns = checked_columns(rules_of(rules))
        failures = find_failures(rules, pa.concat_tables(b.tables[name].select(columns) for b in members))
        first = 0
        for batch in members:
            end = first + batch.tables[name].num_rows
            own = [Failure(f.rule, f.rows[(f.rows >= first) & (f.rows < end)] - first) for f in failures]
            _apply(batch, contract(name), [failure for failure in own if len(failure.rows)])
            first = end
    with_jobs: dict[type[Reader], list[Batch]] = defaultdict(list)
    for reader, batch in batches:
        if "job_records" in batch.tables:
            with_jobs[reader].append(batch)
    for reader, members in with_jobs.items():
        for first in range(0, len(members), _CHECKED_TOGETHER):
            _check_jobs(reader, members[first : first + _CHECKED_TOGETHER])


def _check_jobs(reader: type[Reader], batches: list[Batch]) -> None:
    """Nearly always no figure is at fault, which one look at all the batches shows."""
    together = Batch(tables={"job_records": _jobs_of(batches)})
    check_figures(reader, together)
    if together.warnings:
        for batch in batches:
            check_figures(reader, batch)
    ends = np.cumsum([batch.tables["job_records"].num_rows for batch in batches])
    for batch, times in zip(batches, np.split(_latest_times(_jobs_of(batches)), ends[:-1]), strict=True):
        batch.times += sample_times(times)
        _warn_of_the_future(batch, batch.tables["job_records"])


def _jobs_of(batches: list[Batch]) -> pa.Table:
    return pa.concat_tables(batch.tables["job_records"] for batch in batches)


def _rules(name: str, narrower: str | None) -> Contract:
    return contract(name).narrowed_by(contract(narrower)) if narrower else contract(name)


def filing_times(rules: Contract, table: pa.Table) -> np.ndarray:
    return epochs(pc.coalesce(*(table[name] for name in rules.month_by)))


def _apply(batch: Batch, rules: Contract, failures: list[Failure]) -> None:
    table = batch.tables[rules.name]
    lines = table["source_line"].to_numpy()
    reasons: dict[int, str] = {}
    for failure in failures:
        if failure.rule.costs_row:
            reasons = dict(zip(failure.rows.tolist(), failure.reasons(table), strict=True)) | reasons
    for failure in failures:
        if not failure.rule.costs_row and (rows := [row for row in failure.rows if row not in reasons]):
            (name,) = failure.rule.columns
            batch.warn(
                f"{name} is out of range and was left empty. Check the value in the file",
                lines[rows[0]],
                len(rows),
            )
            blanked = pc.if_else(_marked(rows, table.num_rows), None, table[name])
            table = table.set_column(table.column_names.index(name), name, blanked)
    if rules.month_by:
        undated = np.flatnonzero(np.isnan(filing_times(rules, table))).tolist()
        reasons = dict.fromkeys(undated, "the record has no time") | reasons
    # A job record is one row. Of other kinds, a line's rows are one record.
    by_record = {row if rules.name == "job_records" else lines[row]: row for row in sorted(reasons)}
    for row in by_record.values():
        batch.reject(lines[row], reasons[row])
    # A record may have given rows of two kinds, or have been counted in an earlier batch.
    moved = min(batch.kept, len(by_record))
    batch.kept -= moved
    batch.records += len(by_record) - moved
    batch.tables[rules.name] = table.filter(~_marked(list(reasons), table.num_rows)) if reasons else table


def _marked(rows: list[int], length: int) -> np.ndarray:
    mask = np.zeros(length, bool)
    mask[rows] = True
    return mask


def _warn_of_the_future(batch: Batch, jobs: pa.Table) -> None:
    """Only a warning: the tables must not depend on this machine's clock."""
    horizon = time.time() + _YEAR_SECONDS
    if (batch.latest_time or 0) > horizon:
        is_ahead = np.any(
            [epochs(jobs[f"{n}_time"]) > horizon for n in ("submit", "start", "finish")], axis=0
        )
        message = (
            "a time is more than a year ahead. Check the record, and the clock of the machine that wrote it"
        )
        warn_where(batch, message, is_ahead, jobs["source_line"].to_numpy())


def _latest_times(jobs: pa.Table) -> np.ndarray:
    # Not eligible_time: it can lie ahead.
    submit, start, finish, event = (epochs(jobs[f"{n}_time"]) for n in ("submit", "start", "finish", "event"))
    elapsed = sum(np.nan_to_num(jobs[name].to_numpy()) for name in ("run_seconds", "suspended_seconds"))
    end = np.where(np.isnan(finish), start + elapsed, finish)
    return np.fmax(np.fmax(submit, end), event)
