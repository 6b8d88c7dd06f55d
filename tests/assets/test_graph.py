"""The graph says what the pipeline does."""

import shutil
import time
from datetime import UTC, datetime, timedelta

import dagster as dg
import pytest

from corehours.assets.graph import SITE_INPUTS, SOURCES, TABLES, derived_tables, upstream_tables
from corehours.core.site import Site
from corehours.engine.registry import public_tables, step_of, steps
from corehours.engine.state import State
from corehours.pipelines import build_definitions
from corehours.schemas import contracts, published_contracts, view_contracts
from tests.support.files import DEMO_CAPTURES
from tests.support.jobs import DAY, Job, write_jobs
from tests.support.launching import launch
from tests.support.sites import build, make_site


@pytest.fixture(scope="module")
def specs(tmp_path_factory):
    empty = tmp_path_factory.mktemp("no-site")
    definitions = build_definitions(empty)
    dg.Definitions.validate_loadable(definitions)
    assert list(empty.iterdir()) == []
    return {spec.key.to_user_string(): spec for spec in definitions.resolve_all_asset_specs()}


def ancestors(specs, name):
    parents = {dep.asset_key.to_user_string() for dep in specs[name].deps} - {name}
    return parents.union(*(ancestors(specs, parent) for parent in parents))


def test_every_table_and_view_is_an_asset_with_its_columns_and_a_code_version(specs):
    for table in (*published_contracts(), *view_contracts()):
        columns = specs[table.name].metadata["dagster/column_schema"].columns
        assert [column.name for column in columns] == table.names and specs[table.name].code_version
    assert specs["job_runs"].partitions_def.get_partition_keys() == [f"{datetime.now(UTC):%Y-%m}"]
    assert {table for tables in TABLES.values() for table in tables} == set(derived_tables())


def test_the_sources_flow_to_usage_fair_share_reservations_and_cost(specs):
    sources = {"completion_records", "node_dumps", "organisation_file"}
    assert ancestors(specs, "usage_daily") == {"job_runs", *sources}
    assert ancestors(specs, "job_promises") == {"schedule_files"}
    assert {"share_dumps", "completion_records"} <= ancestors(specs, "fairshare_daily")
    assert {"completion_records", "prices"} <= ancestors(specs, "cost_by_account")
    assert {"reservation_dumps", "completion_records", "prices"} <= ancestors(specs, "reservation_costs")
    assert {"reservation_dumps", "rates"} <= ancestors(specs, "charges")


def test_fair_share_follows_the_month_before_and_the_warehouse_must_be_fresh(specs):
    (own,) = [dep for dep in specs["fairshare_daily"].deps if dep.asset_key.path == ["fairshare_daily"]]
    assert (own.partition_mapping.start_offset, own.partition_mapping.end_offset) == (-1, -1)
    expected = dg.FreshnessPolicy.time_window(
        fail_window=timedelta(hours=50), warn_window=timedelta(hours=26)
    )
    assert specs["warehouse"].freshness_policy == expected


def test_every_kind_of_record_has_its_source():
    listed = [name for source in SOURCES.values() for name in source.records]
    assert sorted(listed) == [found.name for found in contracts() if found.kind == "record"]


@pytest.mark.deep
def test_each_edge_is_one_that_the_step_has(tmp_path, monkeypatch):
    """The plans are watched as they ask for records, on real output of three schedulers."""
    shutil.copytree(DEMO_CAPTURES, tmp_path / "dumps", ignore=shutil.ignore_patterns("cluster.toml"))
    build(make_site(tmp_path, "".join(path.read_text() for path in DEMO_CAPTURES.glob("*/cluster.toml"))))
    with (tmp_path / "corehours.toml").open("a") as file:
        file.write('[replays.r]\ncluster = "alder"\npolicy = ["easy", "slurm"]\n')
    state, asked, records = State(Site(tmp_path)), set(), State.records
    monkeypatch.setattr(
        State, "records", lambda self, name, cluster: asked.add(name) or records(self, name, cluster)
    )

    def sources_of(step):
        asked.clear()
        list(step.plan(state))
        own = {name for name, source in SOURCES.items() if asked & set(source.records)}
        hidden = [maker for maker in map(step_of, step.upstream) if not public_tables(maker)]
        return own.union(*map(sources_of, hidden))

    declared = {table: set(asset.deps) - set(SITE_INPUTS) for table, asset in derived_tables().items()}
    real = {
        table: sources_of(step) | set(upstream_tables(step))
        for step in steps()
        for table in public_tables(step)
    }
    # It takes each dump's records from the readings, which are not watched here.
    real["job_billing"].add("completion_records")
    assert declared == real


def test_partitions_reach_from_the_first_data_to_the_last(site):
    ahead = int(time.time()) + 100 * DAY
    write_jobs(site / "in" / "future.csv", Job(4, ahead))
    launch(site, "ingest")
    months = build_definitions(site).resolve_job_def("derive").partitions_def.get_partition_keys()
    assert (months[0], months[-1]) == ("2026-01", f"{datetime.fromtimestamp(ahead + 3600, UTC):%Y-%m}")
