"""Counts a period as we do, and lists where sreport counts otherwise.

sreport leaves suspension out of `cpu` alone, counts running jobs to the end of the period, and adds
idle reserved time to those who may use the reservation.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.accounting.billing.tres import TRES_COLUMNS, TresAmounts, billing_inputs, billing_of
from corehours.accounting.jobs.scheduler_names import scan_as_scheduled
from corehours.accounting.reconciliation.reports import Group, UsageReport
from corehours.accounting.reconciliation.tally import CUT, RUNNING, SUSPENDED, Cause, RunSpans, Tally, keys_of
from corehours.accounting.reservations.access import Applicant, decide
from corehours.core.columns import flags
from corehours.core.database import connect
from corehours.engine.state import State
from corehours.store.parquet import attach_parts

_TIMES = ("start_time", "counted_until", "finish_time", "run_seconds", "eligible_time")
_NAMES = ("job_id", "task_id", "account", "account_string", "user_name", "queue", "source_file")
_IDLE = """
    SELECT any_value(reservations) AS reservation,
        sum(idle_core_hours + coalesce(down_core_hours, 0)) * 3600 AS cpu,
        sum(idle_gpu_hours + coalesce(down_gpu_hours, 0)) * 3600 AS "gres/gpu"
    FROM reservation_hourly JOIN reservations USING (reservation_id, generation)
    WHERE epoch(hour) + 3600 > ? AND epoch(hour) < ? GROUP BY reservation_id, generation
    ORDER BY reservation_id, generation
"""


def sreport_tallies(state: State, report: UsageReport) -> dict[str, Tally]:
    tallies = {resource: Tally() for resource in report.figures}
    for inputs in billing_inputs(state, report.cluster):
        bounds = inputs.runs.bounds
        if bounds["start_time"][0] >= report.end:
            continue
        for runs in scan_as_scheduled([inputs.runs], (*_TIMES, *_NAMES, *TRES_COLUMNS), 250_000):
            spans = RunSpans(runs)
            is_running = np.isnan(spans.finish) & ~np.isnan(spans.until)
            runs = runs.filter((spans.start < report.end) & ((spans.until >= report.start) | is_running))
            # A site may bill by another field, but sreport knows only Slurm's account.
            accounts = pc.coalesce(runs["account_string"], runs["account"])
            keys = keys_of(runs.drop_columns("account").append_column("account", accounts), report.columns)
            held = TresAmounts(runs)
            if not len(runs):
                continue
            for resource, tally in tallies.items():
                amounts = billing_of(runs, inputs)[0] if resource == "billing" else held.of(resource)
                _count(tally, runs, keys, amounts, resource == "cpu", report)
    return tallies


def _count(
    tally: Tally,
    runs: pa.Table,
    keys: pa.Table,
    amounts: np.ndarray,
    is_cpu: bool,
    report: UsageReport,
) -> None:
    spans, nothing = RunSpans(runs), np.zeros(len(runs))
    ours = amounts * spans.elapsed * spans.share(report.start, report.end)
    tally.add(keys, ours)
    overlap = spans.overlap(report.start, report.end)
    pause = np.maximum(0, spans.length - spans.elapsed)
    if is_cpu:
        # The records say how long a job was suspended, but not on which side of the edge.
        low, high = np.maximum(0, overlap - pause), np.minimum(overlap, spans.elapsed)
        low, high = (np.where(pause > 0, amounts * seconds - ours, 0) for seconds in (low, high))
        tally.explain(CUT, runs, keys, low, high)
    else:
        extra = np.where(pause > 0, amounts * overlap - ours, 0)
        tally.explain(SUSPENDED, runs, keys, extra, extra)
    later = np.maximum(0, report.end - np.maximum(spans.until, report.start))
    tally.explain(RUNNING, runs, keys, nothing, np.where(np.isnan(spans.finish), amounts * later, 0))
    # If no run has an eligible time, the dump lacks the column.
    if (is_eligible := flags(runs["eligible_time"].is_valid())).any():
        left_out = np.where(is_eligible, 0, -amounts * overlap)
        tally.explain("has no eligible time, so sreport may leave it out", runs, keys, left_out, nothing)


class IdleReservations:
    """Slurm's records do not say how much idle time it gave to whom, so each is only an upper bound."""

    def __init__(self, state: State, report: UsageReport, below: dict[str, set[str]]) -> None:
        with connect() as connection:
            for table in ("reservation_hourly", "reservations"):
                attach_parts(connection, table, state.parts(table, report.cluster))
            rows = connection.sql(_IDLE, params=[report.start, report.end]).to_arrow_table()
        self._idle: list[dict[str, Any]] = rows.to_pylist()
        self._below = below

    def causes(self, resource: str, groups: Sequence[Group]) -> Iterator[Cause]:
        for row in self._idle:
            reservation = row["reservation"]
            if row.get(resource) and any(self._may_use(reservation, group) for group in groups):
                name = reservation["name"] or reservation["reservation_id"]
                yield Cause("idle reserved time", name, 0, row[resource])

    def _may_use(self, reservation: dict[str, Any], group: Group) -> bool:
        if len(group) < 2 or group[1] is None or any((name or "").endswith("+") for name in group):
            return True
        account, user = group[0], group[1]
        parents = [name for name, own in self._below.items() if account in own] or None
        return (
            decide(reservation, Applicant(user, account=account, parent_accounts=parents)).allowed
            is not False
        )
