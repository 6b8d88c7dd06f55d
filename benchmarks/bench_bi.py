"""Publishing to PostgreSQL, the cookbook and the report. CPU time leaves out that of the server."""

import csv
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import duckdb
import sqlalchemy as sa

from benchmarks.harness import Measure, Result, measure, measure_command
from benchmarks.sites import large_centre, measure_floor, write_site
from corehours.core.site import Site
from corehours.outputs.database.address import parse_url
from corehours.outputs.database.copy import copy_to_database
from corehours.store.views import open_published
from tests.support.cookbook import cookbook
from tests.support.postgres import execute, postgres_programs, postgres_server
from tests.support.sites import build, one, query

_BASELINE_ROWS = 5000


def run(scratch: Path, quick: bool) -> Iterator[Result]:
    jobs = 2000 if quick else 1_000_000
    site, last_night = prepare(scratch / "bi", jobs, 1 if quick else 24)
    yield from _report_and_queries(site, jobs)
    if postgres_programs():
        floor = None if quick else measure_floor(write_site(scratch / "large", large_centre(10_000_000)))
        yield from _publishing(site, last_night, jobs, floor, with_queries=not quick)


def prepare(root: Path, jobs: int, months: int) -> tuple[Site, str]:
    """A built site with an organisation of three levels, and the last night's jobs, which it lacks."""
    dump = write_site(root, large_centre(jobs, months))
    lines, night = dump.read_text().splitlines(keepends=True), jobs // (30 * months)
    dump.write_text("".join(lines[:-night]))
    accounts = sorted({row["account"] for row in csv.DictReader(lines)})
    rows = [f"{name},department{n % 20}" for n, name in enumerate(accounts)]
    rows += [f"department{n},faculty{n % 4}" for n in range(20)]
    (root / "organisation.csv").write_text("\n".join(["account,parent", *rows]))
    config = root / "corehours.toml"
    config.write_text('organisation = "organisation.csv"\n' + config.read_text())
    build(root)
    return Site.locate(root), "".join([lines[0], *lines[-night:]])


def _report_and_queries(site: Site, jobs: int) -> Iterator[Result]:
    cost = measure_command("report", "--site", site.root)
    megabytes = (site.root / "report" / "index.html").stat().st_size / 1e6
    yield Result(f"report, {megabytes:.1f} MB", cost, jobs, target="10 s, 10 MB")
    with open_published(site) as connection:
        costs = {number: measure(partial(_fetch, connection, sql)) for number, sql in cookbook().items()}
        scan = measure(
            partial(_fetch, connection, "SELECT user_name, sum(run_seconds) FROM job_runs GROUP BY 1")
        )
    slowest = max(costs, key=lambda number: costs[number].wall)
    yield Result(
        f"slowest cookbook query in DuckDB ({slowest})", costs[slowest], jobs, "one sum by user", scan, "1 s"
    )


def _fetch(connection: duckdb.DuckDBPyConnection, sql: str) -> None:
    connection.execute(sql).fetchall()


def _publishing(
    site: Site, last_night: str, jobs: int, floor: Measure | None, with_queries: bool
) -> Iterator[Result]:
    with postgres_server(durable=True) as server:
        url, sent = server.new_database(), []

        def publish() -> None:
            sent.append(copy_to_database(site, url).rows)

        first = measure(publish)
        with open_published(site) as connection:
            frame = connection.sql(f"FROM job_runs LIMIT {_BASELINE_ROWS}").to_arrow_table().to_pandas()
        engine = sa.create_engine(parse_url(url, site.root), poolclass=sa.NullPool)
        peer = measure(partial(frame.to_sql, "peer", engine))
        beside = f"pandas.to_sql of {len(frame):,} runs"
        yield Result("first publish", first, sent[-1], beside, peer, "20 s", floor)
        (site.root / "dumps" / "night.csv").write_text(last_night)
        build(site.root)
        yield Result("a night's publish", measure(publish), sent[-1], target="5 s")
        yield Result("publish with nothing new", measure(publish))
        count = "SELECT count(*) FROM job_runs"
        assert execute(url, count) == query(site.root, count) and one(site.root, count) == jobs
        if with_queries:
            execute(url, "ANALYZE")
            costs = {number: measure(partial(execute, url, sql)) for number, sql in cookbook().items()}
            for number in sorted(costs, key=lambda number: -costs[number].wall)[:3]:
                yield Result(f"a slow cookbook query in PostgreSQL ({number})", costs[number], target="1 s")
