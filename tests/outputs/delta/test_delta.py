import os
import shutil
import signal
import sqlite3
import sys
from contextlib import closing
from dataclasses import replace

import dagster as dg
import pyarrow as pa
import pytest
from deltalake import write_deltalake
from pyarrow.fs import S3FileSystem

from corehours.core.errors import ConfigError, CorehoursError
from corehours.core.site import Site
from corehours.engine.ingest.find import list_files
from corehours.engine.ingest.forget import forget
from corehours.outputs.delta.location import parse_location
from corehours.outputs.delta.publisher import DeltaPublisher
from corehours.outputs.operations.sent import copies_behind
from corehours.schemas import Contract, Field, contract
from corehours.store.catalogue import Catalogue, load_published
from tests.support.delta import (
    KEY,
    SECRET,
    assert_equals_sql,
    delta_rows,
    limit_to,
    logged_versions,
    open_delta,
    publish,
    publish_until_killed,
    refuse_requests,
    s3_server,
    server,
    use_endpoint,
)
from tests.support.jobs import DAY, JANUARY, Job, write_jobs
from tests.support.processes import forked, free_port
from tests.support.questions import ORGANISATION, RATES, captured_clusters, questions_site
from tests.support.sites import build, command, one

pytestmark = pytest.mark.deep

SO_FAR = "SELECT month, sum(count(*)) OVER (ORDER BY month) AS runs FROM job_runs GROUP BY month"
FEW = ("job_runs", "usage_daily", "organisation", "rejected_records", "usage_by_organisation")


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.fixture(scope="module")
def nights(tmp_path_factory):
    """Copies of one site, each a night later than the one before."""
    root, sites = tmp_path_factory.mktemp("nights"), {}

    def night(name):
        sites[name] = shutil.copytree(list(sites.values())[-1], root / name)
        return sites[name]

    sites["first"] = site = questions_site(root / "first", captured_clusters(root / "first", "alder") + RATES)
    with (site / "in" / "jobs.csv").open("a") as file:
        file.write("private text,of,a bad row\n")
    (site / "views").mkdir()
    (site / "views" / "so_far.sql").write_text(SO_FAR)
    write_jobs(site / "in" / "march.csv", Job(20, JANUARY + 70 * DAY))
    build(site)
    site = night("late")
    write_jobs(site / "in" / "late.csv", Job(21, JANUARY + 3 * DAY))
    build(site)
    site = night("setting")
    edit(site / "corehours.toml", "core_hour = 0.25", "core_hour = 0.5")
    (site / "org.csv").write_text(ORGANISATION.replace("science", "nature"))
    build(site)
    site = night("withdrawn")
    forget(Site.locate(site), site / "in" / "march.csv", None, False, False)
    build(site)
    return sites


@pytest.fixture
def few(monkeypatch):
    """Publishes only some tables and views, which is quicker. A test may change them."""
    chosen = {name: contract(name) for name in FEW}
    limit_to(chosen, monkeypatch.setattr)
    return chosen


@pytest.fixture(params=["disk", "s3"])
def target(request, tmp_path, monkeypatch):
    if request.param == "disk":
        yield tmp_path / "my lake é"
        return
    with s3_server() as endpoint:
        use_endpoint(monkeypatch, endpoint)
        yield f"s3://lake/{tmp_path.name}"


def files_in(folder):
    return {path for path in folder.rglob("*") if path.is_file()}


def test_the_tables_equal_the_sites_night_after_night(nights, target, monkeypatch):
    catalogue = load_published(Site.locate(nights["first"]))
    contracts = {table.name: table for table in (*catalogue.tables(), *catalogue.views())}
    if str(target).startswith("s3:"):  # The server is slow, so it gets one table of each sort.
        names = ("charges", "job_charges", "so_far", *FEW, "wait_percentiles")
        contracts = {name: contracts[name] for name in names}
        limit_to(contracts, monkeypatch.setattr)
    publish(nights["first"], target)
    assert_equals_sql(nights["first"], target)

    sent = publish(nights["late"], target)
    assert sent.months["job_runs"] == sent.months["wait_percentiles"] == {"2026-01"}
    assert sent.months["so_far"] == {"2026-01", "2026-02", "2026-03"} and "organisation" not in sent.months
    assert_equals_sql(nights["late"], target)

    before = logged_versions(target)
    killed = forked(
        publish_until_killed, nights["setting"], target, dict(os.environ), contracts, "job_charges"
    )
    killed.join()
    assert killed.exitcode == -signal.SIGKILL
    assert logged_versions(target) == before and open_delta(target, "charges").version() > before["charges"]
    pinned = delta_rows(target, "charges", before["charges"])
    assert sum(row["amount"] or 0 for row in pinned) == one(nights["late"], "SELECT sum(amount) FROM charges")

    sent = publish(nights["setting"], target)
    assert "job_charges" in sent.months and not {"charges", "job_runs"} & sent.months.keys()
    assert_equals_sql(nights["setting"], target)

    assert publish(nights["withdrawn"], target).months["job_runs"] == {"2026-03"}
    assert_equals_sql(nights["withdrawn"], target)
    assert "2026-03" not in {row["month"] for row in delta_rows(target, "job_runs")}


def test_tables_are_described_partitioned_and_without_private_fields(nights, few, tmp_path):
    publish(nights["first"], tmp_path)
    runs = open_delta(tmp_path, "job_runs")
    assert runs.metadata().partition_columns == ["month"]
    assert runs.metadata().description == few["job_runs"].description
    comments = {field.name: field.metadata["comment"] for field in runs.schema().fields}
    assert comments == {field.name: field.description for field in few["job_runs"].fields}
    (rejected,) = delta_rows(tmp_path, "rejected_records")
    assert "private text" not in str(rejected)
    assert "private text" in one(nights["first"], "SELECT text FROM rejected_records")


def test_nothing_new_writes_nothing_and_full_writes_everything(nights, few, tmp_path):
    first, files = publish(nights["first"], tmp_path), files_in(tmp_path)
    assert publish(nights["first"], tmp_path).months == {} and files_in(tmp_path) == files
    assert publish(nights["first"], tmp_path, everything=True) == first
    assert logged_versions(tmp_path) == {name: open_delta(tmp_path, name).version() for name in FEW}
    assert_equals_sql(nights["first"], tmp_path)


def test_a_target_that_was_restored_emptied_or_written_to_catches_up(nights, few, tmp_path):
    lake, site = tmp_path / "lake", nights["withdrawn"]
    publish(nights["first"], lake)
    shutil.copytree(lake / "job_runs", tmp_path / "backup")
    publish(site, lake)
    shutil.rmtree(lake / "job_runs")
    shutil.copytree(tmp_path / "backup", lake / "job_runs")
    shutil.rmtree(lake / "organisation")
    shutil.rmtree(lake / "usage_daily" / "month=2026-02")
    open_delta(lake, "usage_by_organisation").delete("level = 1")
    sent = publish(site, lake)
    assert sent.months["job_runs"] == {"2026-01", "2026-03"} and "rejected_records" not in sent.months
    assert_equals_sql(site, lake)


def test_a_file_that_was_cut_short_is_sent_again(nights, few, target):
    publish(nights["first"], target)
    assert publish(nights["first"], target).months == {}
    uri = open_delta(target, "usage_daily").file_uris()[0]
    if uri.startswith("s3:"):
        with S3FileSystem(endpoint_override=os.environ["AWS_ENDPOINT_URL"]).open_output_stream(
            uri[5:]
        ) as file:
            file.write(b"PAR1")
    else:
        next((target / "usage_daily").rglob("*.parquet")).write_bytes(b"PAR1")
    assert publish(nights["first"], target).months.keys() == {"usage_daily"}
    assert_equals_sql(nights["first"], target)


def test_the_log_holds_no_names_and_filters_still_find_them(nights, few, tmp_path):
    publish(nights["first"], tmp_path)
    user = one(nights["first"], "SELECT max(user_name) FROM job_runs")
    assert not any(f'"{user}' in path.read_text() for path in tmp_path.glob("*/_delta_log/*.json"))
    for condition in (f"user_name = '{user}'", "account IS NULL", "account IS NOT NULL", "cluster > 'b'"):
        found = pa.table(open_delta(tmp_path, "job_runs").scan(predicate=condition)).num_rows
        assert found == one(nights["first"], f"SELECT count(*) FROM job_runs WHERE {condition}")


def test_a_copy_of_a_site_leaves_the_originals_tables_alone(nights, few, tmp_path):
    lake, site = tmp_path / "lake", shutil.copytree(nights["first"], tmp_path / "site")
    edit(site / "corehours.toml", "[[rates]]", f'[publish]\ndelta = "{lake}"\n[[rates]]')
    assert publish(site, lake).notes == []
    files = files_in(lake)
    with pytest.raises(ConfigError, match=f"the site in {site} publishes there"):
        publish(nights["late"], lake)
    assert files_in(lake) == files
    moved = site.rename(tmp_path / "moved")
    (note,) = publish(moved, lake).notes
    assert f"last written by the site in {site}" in note
    assert publish(moved, lake).notes == []


def test_the_tables_are_no_inputs_but_the_files_beside_them_are(nights, few, tmp_path):
    site = shutil.copytree(nights["first"], tmp_path / "site")
    edit(site / "corehours.toml", "[[rates]]", '[publish]\ndelta = "in"\n[[rates]]')
    before = list_files(Site(site))
    publish(site, "in")
    assert (site / "in" / "job_runs").is_dir() and list_files(Site(site)) == before


def test_validate_refuses_an_address_that_a_run_would(nights, monkeypatch):
    monkeypatch.setenv("COREHOURS_DELTA_URL", "s3:/lake")
    outcome = command("validate", "--site", nights["first"])
    assert outcome.code == 2 and "must be a folder or s3://BUCKET/PREFIX" in outcome.err


def test_columns_and_views_come_change_and_go(nights, few, tmp_path, monkeypatch):
    site = nights["first"]
    month, number = Field("month", "string", "The month."), Field("n", "integer", "A number.")
    sql = "SELECT month, count(*) AS n, 'x' AS tag FROM job_runs GROUP BY month"
    view = Contract("counts", "Runs.", "view", (month, number), sql=sql)
    for changed in (
        view,
        replace(view, sql=sql.replace("count(*)", "2 * count(*)"), description="Twice the runs."),
        replace(view, fields=(month, replace(number, type="string"), Field("tag", "string", "A tag."))),
        replace(view, fields=(number,)),
    ):
        few["counts"] = changed
        assert "counts" in publish(site, tmp_path).months
        assert open_delta(tmp_path, "counts").metadata().description == changed.description
        assert_equals_sql(site, tmp_path)
    del few["counts"]
    monkeypatch.setattr(Catalogue, "failed_views", lambda _: {"usage_by_organisation": "It failed."})
    publish(site, tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {*FEW, "publish_log"} - {"usage_by_organisation"}
    assert logged_versions(tmp_path).keys() == set(FEW) - {"usage_by_organisation"}


def test_replaced_files_go_after_keep_superseded_days(nights, few, tmp_path):
    lake, site = tmp_path / "lake", shutil.copytree(nights["late"], tmp_path / "site")
    january = lake / "job_runs" / "month=2026-01"
    publish(nights["first"], lake)
    (old,) = files_in(january)
    os.utime(old, (JANUARY, JANUARY))  # Its days count from when it is replaced.
    publish(site, lake)
    assert len(files_in(january)) == 2
    edit(site / "corehours.toml", "[[rates]]", "[operations]\nkeep_superseded_days = 0\n[[rates]]")
    assert publish(site, lake).months == {}
    assert len(files_in(january)) == 1 and not old.exists()
    files = files_in(lake)
    assert publish(site, lake).months == {} and files_in(lake) == files
    assert_equals_sql(site, lake)


@pytest.mark.parametrize("is_delta", [True, False])
def test_a_table_that_is_not_ours_is_left_alone(nights, few, tmp_path, is_delta):
    write_deltalake(tmp_path / "usage_daily", pa.table({"theirs": [1]}))
    if not is_delta:
        shutil.rmtree(tmp_path / "usage_daily" / "_delta_log")
    files = files_in(tmp_path)
    with pytest.raises(CorehoursError, match="usage_daily that corehours did not make"):
        publish(nights["first"], tmp_path)
    assert files_in(tmp_path) == files


def test_a_bucket_that_is_down_fails_only_its_publish(nights, tmp_path, monkeypatch):
    site = shutil.copytree(nights["first"], tmp_path / "site")
    settings = '[publish]\nurl = "bi.sqlite"\ndelta = "s3://lake/hpc"\n[[rates]]'
    edit(site / "corehours.toml", "[[rates]]", settings)
    use_endpoint(monkeypatch, f"http://127.0.0.1:{free_port()}")
    outcome = command("run", "--site", site, keeps_runs=True)
    assert outcome.code == 1 and "publishing to s3://lake/hpc failed" in outcome.err
    assert "s3://lake/hpc failed" in command("status", "--site", site).out
    assert copies_behind(Site(site), load_published(Site(site))) == ["delta"]
    with closing(sqlite3.connect(site / "bi.sqlite")) as database:
        assert database.execute("SELECT count(*) FROM job_runs WHERE cluster = 'c'").fetchone() == (7,)
    with dg.DagsterInstance.from_config(str(site / "warehouse" / "dagster")) as instance:
        log = str(instance.all_logs(instance.get_runs(limit=1)[0].run_id))
    assert "s3://lake/hpc failed" in log
    assert not any(key in log + outcome.out + outcome.err for key in (KEY, SECRET))

    monkeypatch.setenv("COREHOURS_DELTA_URL", "lake")
    monkeypatch.setenv("COREHOURS_DATABASE_URL", "no/such/folder/bi.sqlite")
    outcome = command("run", "--site", site)
    assert outcome.code == 1 and "bi.sqlite failed" in outcome.err
    assert len(delta_rows(site / "lake", "job_runs")) == one(site, "SELECT count(*) FROM job_runs")


def test_a_refusal_that_repeats_the_key_does_not_show_it(nights, monkeypatch):
    with server(refuse_requests) as endpoint:
        use_endpoint(monkeypatch, endpoint)
        with pytest.raises(CorehoursError, match="SignatureDoesNotMatch") as failure:
            publish(nights["first"], "s3://lake")
    assert KEY not in str(failure.value) and "Signature=" not in str(failure.value)
    assert failure.value.__context__ is None


@pytest.mark.parametrize(
    "address",
    [
        "s3://ann:hunter2@lake/x",
        "s3://lake/x?key=hunter2",
        "gs://hunter2",
        "s3://",
        "a[1]",
        "warehouse/tables",
    ],
)
def test_an_address_that_cannot_be_used_is_refused(address, tmp_path):
    with pytest.raises(ConfigError, match="delta under") as refusal:
        parse_location(address, Site(tmp_path))
    assert "hunter2" not in str(refusal.value)


def test_a_server_of_ones_own_needs_keys(tmp_path, monkeypatch):
    use_endpoint(monkeypatch, f"http://127.0.0.1:{free_port()}")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    with pytest.raises(ConfigError, match="set AWS_SECRET_ACCESS_KEY"):
        parse_location("s3://lake", Site(tmp_path))


def test_the_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "deltalake", None)
    with pytest.raises(ConfigError, match=r"pip install 'corehours\[delta\]'"):
        DeltaPublisher().publish(Site(tmp_path), "lake")
