"""Plans job_runs by working out which record files each month depends on."""

from collections.abc import Iterator
from dataclasses import replace

from corehours.accounting.jobs.merge import Merge, MergeSettings
from corehours.accounting.jobs.origins import Dump, Origin, ranked_origins, writing_order
from corehours.accounting.jobs.own_columns import Calculator
from corehours.accounting.jobs.scheduler_setup import GPU_COLUMNS, plan_setup, with_unknown_gpus
from corehours.accounting.organisation.aliases import load_aliases
from corehours.accounting.resources.steps import ResourceInputs, resource_inputs
from corehours.core.database import connect, connect_for_small_work, spill_early
from corehours.core.months import month_number, month_span
from corehours.engine.own_columns.definitions import OwnColumn, own_columns, runs_contract
from corehours.engine.state import State
from corehours.engine.step import Outputs, Step, Task
from corehours.readers.registry import scheduler_named
from corehours.store.catalogue import Key, Part, parts_by_month
from corehours.store.parquet import SMALL_ROWS, filled_columns, rows_of_parts

# Job numbers are reused, so a fragment is joined only to records that are at most this many months away.
_FRAGMENT_REACH_MONTHS = 13
_SUBMIT_SLACK_SECONDS = 2 * 3600
_ROWS_PER_PART = 2**32
Span = tuple[float, float]


def _bounds(parts: list[Part], name: str) -> Span | None:
    known = [part.bounds[name] for part in parts if name in part.bounds]
    return (min(low for low, _ in known), max(high for _, high in known)) if known else None


def _overlapping(parts: list[Part], name: str, span: Span | None) -> set[Part]:
    overall = _bounds(parts, name) if span else None
    if not span or not overall or overall[0] > span[1] or overall[1] < span[0]:
        return set()
    return {
        p for p in parts if name in p.bounds and p.bounds[name][0] <= span[1] and p.bounds[name][1] >= span[0]
    }


def _related(month: str, by_month: dict[str, list[Part]]) -> list[Part]:
    """Finds other months' files that may hold the same jobs, as when a job waited across a month's end."""
    submits, jobs, fragments = (
        _bounds(by_month[month], name) for name in ("submit_time", "job_number", "fragment_number")
    )
    related = []
    for other, parts in by_month.items():
        if other != month:
            found = _overlapping(parts, "submit_time", submits)
            if abs(month_number(other) - month_number(month)) <= _FRAGMENT_REACH_MONTHS:
                found |= _overlapping(parts, "fragment_number", jobs)
                found |= _overlapping(parts, "job_number", fragments)
            related += [part for part in parts if part in found] if found else []
    return related


def _submitted_with(parts: list[Part]) -> str:
    """SQL for the records that may have been submitted when one of these was, whatever the clocks did."""
    if not (span := _bounds(parts, "submit_time")):
        return "true"
    low, high = span[0] - _SUBMIT_SLACK_SECONDS, span[1] + _SUBMIT_SLACK_SECONDS
    return f"submit_time IS NULL OR submit_time BETWEEN to_timestamp({low}) AND to_timestamp({high})"


def _plan(state: State) -> Iterator[Task]:
    columns = own_columns(state.site)
    contracts = (runs_contract(columns),) if columns else ()
    # A description changes no file.
    undescribed = tuple(replace(own, field=replace(own.field, description="")) for own in columns)
    aliases = load_aliases(state.settings, state.erasures).aliases
    for name, cluster in state.settings.clusters.items():
        dumps = {
            number: Dump(number, reading.path, state.latest_time(reading), state.copies.get(number, ()))
            for number, reading in state.readings.items()
            if reading.cluster == name
        }
        order = writing_order(list(dumps.values()))
        by_month = parts_by_month(state.records("job_records", name))
        untracked, resources = state.parts("untracked_gpus", name), resource_inputs(state, name)
        for month, own in sorted(by_month.items()):
            related = _related(month, by_month)
            documents = sorted({part.document or 0 for part in own + related})
            start, end = month_span(month, state.zone)
            arguments = {
                "settings": MergeSettings(
                    name,
                    cluster.scheduler,
                    cluster.account_field,
                    next(iter(cluster.former_names), None),
                    scheduler_version=scheduler_named(cluster.scheduler).version,
                    aliases=tuple(
                        a for a in aliases if a.cluster == name and a.since < end and start < a.until
                    ),
                    count_every_row=cluster.count_every_row,
                ),
                "span": (start, end),
                "own": own,
                "related": related,
                "origins": ranked_origins([dumps[number] for number in documents], order),
                "untracked": untracked,
                "columns": undescribed,
                "month": month,
                "zone": state.zone,
                "resources": resources,
            }
            yield Task(Key(name, month), merge_month, arguments, contracts)


def merge_month(
    settings: MergeSettings,
    span: Span,
    own: list[Part],
    related: list[Part],
    origins: list[Origin],
    untracked: list[Part],
    columns: tuple[OwnColumn, ...],
    month: str,
    zone: str,
    resources: ResourceInputs,
) -> Outputs:
    def numbered(parts: list[Part], first: int) -> str:
        record = f"(file_index::BIGINT + {first}) * {_ROWS_PER_PART} + file_row_number AS record"
        return f"SELECT *, {record} FROM {rows_of_parts(parts)}"

    is_small = sum(part.rows for part in own) <= SMALL_ROWS
    connection = connect_for_small_work() if is_small else connect()
    records, filled = numbered(own, 0), filled_columns(own + related)
    if related:
        candidates, by_task = numbered(related, len(own)), "true"
        # Only fragments and task ranges need an array's other tasks, or jobs submitted at other times.
        if not filled & {"event", "task_range"}:
            by_task = "a.task_id IS NOT DISTINCT FROM b.task_id"
            candidates = f"FROM ({candidates}) WHERE {_submitted_with(own)}"
        connection.execute(f"""
            CREATE TEMP TABLE related AS
            FROM ({candidates}) a
            SEMI JOIN ({records}) b ON a.job_id = b.job_id AND {by_task}
        """)
        records += " UNION ALL FROM related"
    connection.execute(f"CREATE TEMP VIEW records AS {records}")
    merge = Merge(connection, settings, origins, has_events="event" in filled)
    end_of_own = len(own) * _ROWS_PER_PART
    counts, disagreements = merge.merge_counts(end_of_own), merge.disagreements(end_of_own)
    if not is_small:
        spill_early(connection)  # All that is left to do is a sort.
    kept = [column.field.name for column in columns if not column.sql]
    if untracked:
        runs = with_unknown_gpus(merge.runs(span, filled | GPU_COLUMNS, kept), untracked)
    else:
        runs = merge.runs(span, filled, kept)
    holdings = resources.holdings()
    completed = map(holdings.completed, runs)
    outputs = {
        "merge_counts": counts,
        "merge_disagreements": disagreements,
        "job_runs": completed,
        # This list fills while job_runs is written.
        "job_resources": holdings.job_resources,
    }
    if len(columns) > len(kept):
        calculator = Calculator(columns, zone)
        outputs |= {"job_runs": calculator.runs(completed, month), "column_failures": calculator.failures()}
    return outputs


_TABLES = ("job_runs", "job_resources", "merge_counts", "merge_disagreements", "column_failures")
STEPS = (
    Step("scheduler_setup", ("untracked_gpus", "scheduler_clusters"), (), plan_setup, monthly=False),
    Step(
        "job_runs",
        _TABLES,
        ("untracked_gpus", "node_gpus", "resource_definitions"),
        _plan,
        feeds_later_months=True,
        version=5,
    ),
)
