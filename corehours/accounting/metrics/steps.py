"""Builds the summaries of large months."""

from collections.abc import Iterator
from functools import partial

from corehours.accounting.metrics.dimensions import DIMENSIONS
from corehours.accounting.metrics.sources import FACT_TABLES, FactTable, with_efficiency
from corehours.accounting.metrics.summaries import COUNTS, SUMMARIES, Summary, checksum_of
from corehours.core.database import connect, identifier
from corehours.engine.state import State
from corehours.engine.step import Outputs, Step, Task
from corehours.store.catalogue import Key, Part
from corehours.store.parquet import attach_parts

# A smaller month is read about as quickly as its summary would be.
LEAST_ROWS = 25_000


def _source(summary: Summary) -> FactTable:
    (source,) = (source for source in FACT_TABLES if source.family == summary.family)
    return source


def _sql(summary: Summary) -> str:
    source = _source(summary)
    of_runs = {one.name: one.of_run for one in DIMENSIONS}
    end = source.start if source.timing == "instant" else source.end
    keys = [f"{source.dimensions.get(name) or of_runs[name]} AS _{name}" for name in summary.dimensions]
    # Each row counts as a whole, which is how a period that takes in all of them sees it.
    rows = f"""
        SELECT *, {", ".join(keys)},
            least({source.start}, {end}) AS _first, greatest({source.start}, {end}) AS _last,
            (epoch_us({end}) - epoch_us({source.start})) / 1e6 AS _seconds, 1 AS _share
        FROM {source.rows_sql()} WHERE {source.where} AND {source.start} IS NOT NULL
    """
    values = {name: f"({sql})" for name, sql in source.values.items()}
    columns = [f"_{name} AS {identifier(name)}" for name in summary.dimensions]
    columns += [f"{sql.format(**values)} AS {name}" for name, sql in summary.values.items()]
    groups = [*(f"_{name}" for name in summary.dimensions), *(sql.format(**values) for sql in summary.alike)]
    return f"""
        SELECT {", ".join(columns)}, count(*) AS runs,
            min(min(_first)) OVER () AS first_time, max(max(_last)) OVER () AS last_time
        FROM ({with_efficiency(rows) if source.family == "efficiency" else rows}) GROUP BY {", ".join(groups)}
    """


def _queries(table: str) -> dict[str, str]:
    counts = {name: sql.format(runs=table) for name, sql in COUNTS.items() if table == "job_runs"}
    return counts | {one.table: _sql(one) for one in SUMMARIES if _source(one).table == table}


def summarise(source: Part, runs: list[Part]) -> Outputs:
    """`runs` is the same month of job_runs."""
    with connect() as connection:
        connection.execute("SET threads = 1")  # The order of a sum decides its last digits.
        attach_parts(connection, "job_runs", runs)
        attach_parts(connection, source.table, [source])
        return {
            name: connection.sql(f"FROM ({sql}) ORDER BY ALL").to_arrow_table()
            for name, sql in _queries(source.table).items()
        }


def _plan(table: str, state: State) -> Iterator[Task]:
    if large := [part for part in state.parts(table) if part.rows >= LEAST_ROWS]:
        runs = {(part.cluster, part.month): part for part in state.parts("job_runs")}
        for part in large:
            if own := runs.get((part.cluster, part.month)):
                key = Key(part.cluster, part.month, checksum_of(part))
                yield Task(key, summarise, {"source": part, "runs": [own]})


STEPS = (
    Step("run_summaries", tuple(_queries("job_runs")), ("job_runs",), partial(_plan, "job_runs")),
    Step("cost_summaries", ("cost_summaries",), ("job_runs", "job_costs"), partial(_plan, "job_costs")),
)
