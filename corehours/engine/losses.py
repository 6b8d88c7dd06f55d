"""Finds published runs that would leave the tables though nobody asked and no better record replaces them."""

from collections.abc import Collection, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from corehours.core.database import connect
from corehours.core.words import counted, listed
from corehours.engine.state import Hold, State, is_present
from corehours.store.catalogue import Part, load_published
from corehours.store.parquet import attach_parts, read_parts
from corehours.store.readings import Withdrawal, load_withdrawals

_REMEDY = (
    "Put the file back, or restore the warehouse from a backup. To accept the loss, use `corehours forget "
    "--lost`."
)


def lost_runs(state: State, waiting: Collection[str]) -> Iterator[Hold]:
    """Compares the staged runs with the published ones, in the months that are about to be published."""
    published, staged = load_published(state.site).parts("job_runs"), state.parts("job_runs")
    # A cluster that has left the settings was asked to go.
    old = [
        p
        for p in set(published) - set(staged)
        if p.cluster in state.settings.clusters and p.month not in waiting
    ]
    new = set(staged) - set(published)
    for part in sorted(filter(is_present, old), key=lambda part: (part.month, part.cluster)):
        # Nearly all are still in their own month, so the others need seldom be opened.
        own = [other for other in new if (other.cluster, other.month) == (part.cluster, part.month)]
        if not (runs := _gone_from(part, own)).num_rows:
            continue
        runs = _not_accounted_for(state, part.cluster or "", runs)
        runs = _without(runs, [other for other in new if other.cluster == part.cluster])
        if runs.num_rows:
            files = listed(sorted(runs["source_file"].unique().to_pylist()))
            count, example = counted(runs.num_rows, "published run"), runs["job_id"][0]
            what = f"{count} of {part.cluster}, such as job {example}"
            yield Hold(
                "job_runs",
                "job_runs",
                part.month,
                f"{what}, would be lost with the records of {files}. {_REMEDY}",
            )


def reopened_months(state: State, waiting: Collection[str]) -> Iterator[Hold]:
    """A closed month stays closed, even if every other trace of it is lost."""
    closed = {part.month for part in load_published(state.site).parts("closed_months")}
    for month in closed - {part.month for part in state.parts("closed_months")} - set(waiting):
        reason = "it was closed, but the archive no longer has its statements. Restore them from a backup."
        yield Hold("charges", "charges", month, reason)


def _gone_from(old: Part, new: list[Part]) -> pa.Table:
    """In DuckDB, since a month may be too large to hold."""
    with connect() as connection:
        attach_parts(connection, "job_runs", [old], "earlier")
        attach_parts(connection, "job_runs", new)
        return connection.sql(
            "SELECT run_id, job_id, source_file, source_line FROM earlier ANTI JOIN job_runs USING (run_id)"
        ).to_arrow_table()


def _without(runs: pa.Table, parts: list[Part]) -> pa.Table:
    for part in parts:
        if not runs.num_rows:
            break
        present = read_parts("job_runs", [part], ["run_id"])["run_id"].combine_chunks()
        runs = runs.filter(pc.invert(pc.is_in(runs["run_id"], present)))
    return runs


def _not_accounted_for(state: State, cluster: str, runs: pa.Table) -> pa.Table:
    """A run whose own record is still there has lost to a better one, or has another id now."""
    files = set(runs["source_file"].unique().to_pylist())
    records = [
        p for p in state.records("job_records", cluster) if state.readings[p.document or 0].path in files
    ]
    withdrawn = [entry for entry in load_withdrawals(state.site) if entry.cluster == cluster]
    if Withdrawal(cluster, None) in withdrawn:
        return runs.slice(0, 0)
    with connect() as connection:
        connection.register("runs", runs)
        attach_parts(connection, "job_records", records)
        return connection.sql(
            """
            FROM (FROM runs ANTI JOIN job_records USING (job_id, source_line)) AS gone
            ANTI JOIN (SELECT unnest($paths::VARCHAR[]) AS path, unnest($lines::BIGINT[]) AS line)
                ON path = gone.source_file AND line <= gone.source_line
            ORDER BY source_file, source_line
            """,
            params={
                "paths": [entry.path for entry in withdrawn],
                "lines": [entry.first_line for entry in withdrawn],
            },
        ).to_arrow_table()
