"""Plug-ins that work, fail and vanish."""

import importlib
import sqlite3
import sys
from contextlib import closing

import pytest

from corehours import read_jobs
from corehours.assets import graph
from corehours.core.errors import ConfigError, CorehoursError
from corehours.core.plugins import OWN, PUBLISHERS
from corehours.core.site import Site
from corehours.engine.ingest.forget import forget
from corehours.engine.workspace import RunOptions, open_workspace
from corehours.outputs.database.copy import copy_to_database
from corehours.outputs.operations.plugins import plugin_rows
from corehours.outputs.operations.status import status_lines
from corehours.pipelines import build_definitions
from corehours.schemas import contracts
from corehours.schemas.checks import OTHER_ASSETS
from tests.support.jobs import JANUARY, Job, write_jobs
from tests.support.packages import EXAMPLE, Packages
from tests.support.site_views import write_views
from tests.support.sites import build, command, csv_site, make_site, one_cluster, query

LINE = f"TALLY 7 ann {JANUARY} {JANUARY + 3600} 4 completed\n"
TALLY_CLUSTER = '[clusters.t]\nscheduler = "tally"\nfiles = "tally.log"\n'
CONTRACT = "schemas/runs_by_state.yaml"


@pytest.fixture
def packages(tmp_path, monkeypatch):
    (folder := tmp_path / "packages").mkdir()
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield (found := Packages(folder))
    found.uninstall()


@pytest.fixture
def site(tmp_path):
    folder = csv_site(tmp_path / "site")
    write_jobs(folder / "in" / "jobs.csv", Job(1), Job(2))
    return folder


def add(site, text):
    with (site / "corehours.toml").open("a") as settings:
        settings.write(text)


def failures():
    return {row.kind: row.detail for row in plugin_rows() if row.status == "failed"}


def problems(site):
    return "\n".join(line.detail for line in status_lines(Site(site)) if line.status == "problem")


@pytest.mark.parametrize(
    ("kind", "edit", "cause"),
    [
        ("readers", ("reader.py", "from corehours.", "from absent."), "No module named 'absent'"),
        ("readers", ("reader.py", "SCHEDULER =", "raise SystemExit(3)\n_ ="), "SystemExit: 3"),
        ("readers", ("reader.py", "Scheduler(readers=(TallyReader,))", "7"), "neither a Scheduler nor"),
        ("readers", ("reader.py", "def parse", "def pars"), "TallyReader lacks parse"),
        ("readers", ("reader.py", '"tally_log"', '"job_csv"'), "the format job_csv is in corehours too"),
        ("readers", ("reader.py", '"tally"', '"slurm"'), 'must set scheduler = "tally"'),
        ("readers", ("entry_points.txt", ":SCHEDULER", ":TallyReader"), "there is no scheduler tally"),
        ("steps", ("entry_points.txt", ":STEPS", ":plan"), "is neither a Step nor a tuple of them"),
        ("steps", ("steps.py", '("job_runs",)', '("job_runs")'), "`upstream` of the step runs_by_state must"),
        ("steps", ("steps.py", '("job_runs",)', '("jobs",)'), "reads the table jobs, which no step builds"),
        ("steps", ("steps.py", '("job_runs",)', '("runs_by_state",)'), "runs_by_state -> runs_by_state"),
        (
            "steps",
            ("steps.py", '("runs_by_state",)', '("charges",)'),
            "the table charges is in corehours too",
        ),
        ("steps", ("steps.py", '("runs_by_state",)', '("other",)'), "has no schemas/other.yaml"),
        (
            "steps",
            ("steps.py", 'Step("runs_by_state"', 'Step("job_runs"'),
            "the step job_runs is in corehours",
        ),
        ("publishers", ("entry_points.txt", ":TallyPublisher", ":Path"), "is not a subclass of Publisher"),
        ("publishers", ("publisher.py", "    name =", "    kind = 'a file'\n    name ="), "not 'a file'"),
        ("publishers", ("publisher.py", 'name = "tally"', 'name = "x"'), 'must set name = "tally"'),
    ],
)
def test_a_faulty_entry_point_is_named_and_the_others_load(packages, kind, edit, cause):
    packages.install(edit)
    assert list(failures()) == [kind] and cause in failures()[kind]
    assert "Repair or uninstall the plug-in" in command("plugins").err


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("a", "primaryKey:", "primaryKey: ]", "a.yaml, line 2: "),
        ("b", "type: integer", "type: int", "b.yaml: type: Input should be 'string'"),
        ("c", "description: Runs", "title: Runs", "c.yaml: the key 'description' is missing"),
        ("d", "month, state]\nfields", "day]\nfields", "d.yaml: it needs a field day"),
        ("e", "from: job_runs", "from: jobs", "e.yaml: there is no contract jobs"),
        ("f", "names: [cluster", "names: [clutser", "f.yaml: job_runs has no field clutser"),
        ("g", "fields:", "kind: record\nfields:", "g.yaml: it needs a field source_line"),
        ("h", "from: job_runs", "from: h", "h.yaml: it borrows fields from itself"),
        ("charges", "", "", "charges.yaml: the name charges is in corehours too"),
        ("report", "", "", "report.yaml: the name report is in corehours too"),
    ],
)
def test_a_faulty_contract_is_named_by_its_file(packages, name, old, new, cause):
    text = (EXAMPLE / "corehours_tally" / CONTRACT).read_text()
    packages.install((f"schemas/{name}.yaml", "", text.replace(old, new)))
    assert cause in failures()["steps"]


def test_of_two_plugins_with_one_name_neither_loads(packages):
    packages.install()
    packages.install(package="corehours_other")
    rows = plugin_rows()
    assert [row.status for row in rows] == ["failed"] * 6
    assert all(("corehours-other 1.0 too" in row.detail) == ("tally" in row.package) for row in rows)


def test_a_plugin_cannot_take_the_key_of_any_of_our_assets(tmp_path):
    keys = {spec.key.to_user_string() for spec in build_definitions(tmp_path).resolve_all_asset_specs()}
    assert keys - {found.name for found in contracts()} == {*OTHER_ASSETS, *OWN[PUBLISHERS]}


def test_a_new_scheduler_needs_no_site_for_init_validate_and_read_jobs(packages, tmp_path):
    packages.install()
    (log := tmp_path / "tally.log").write_text(LINE + "TALLY oops\n")
    assert command("init", log, "--site", tmp_path).code == 0
    assert Site(tmp_path).cluster("tally").scheduler == "tally"
    checked = command("validate", log)
    assert checked.code == 1 and "rows 2, valid 1, rejected 1" in checked.err
    with pytest.warns(UserWarning, match="line 2: expected TALLY"):
        assert read_jobs(log)["num_cores"].to_pylist() == [4]

    packages.install(("reader.py", "from corehours.", "from absent."))
    for arguments in (("init", log, "--site", tmp_path, "--force"), ("validate", log), ("plugins",)):
        done = command(*arguments)
        assert done.code == 1 and "corehours-tally" in done.out + done.err
    packages.uninstall()
    with pytest.raises(ConfigError, match="or the scheduler of an installed plug-in, not 'tally'"):
        Site(tmp_path).cluster("tally")


EVENTS = """
import pyarrow as pa
from corehours.plugins import Batch, LineReader, Scheduler, Traits

class Events(LineReader):
    format, scheduler = "tally_events", "tally"

    @classmethod
    def recognises(cls, head):
        return head.startswith("begin ")

    def parse(self, chunk):
        batch = Batch()
        for number, line in chunk.lines():
            batch.records += 1
            event, job, time = line.split()
            row = {"job_id": [job], "event": event, "event_time": int(time), "source_line": number}
            batch.keep("job_records", {**row, "state": "completed", "num_cores": 0})
            batch.keep("event_records", {"event": [event], "source_line": number}, records=0)
        return batch

def assemble(records):
    begin, end = records.sort_by("event_time").to_pylist()
    run = begin | {"event": None, "start_time": begin["event_time"], "finish_time": end["event_time"]}
    return pa.Table.from_pylist([run], records.schema)

SCHEDULER = Scheduler((Events,), Traits(can_run_on_no_cores=True), assemble)
"""
EVENT_STEPS = """
from corehours.plugins import Key, Step, Task, read_parts

def count(parts):
    return {"event_count": {"events": [read_parts("event_records", parts).num_rows]}}

def plan(state):
    yield Task(Key(), count, {"parts": state.records("event_records", "c")})

STEPS = Step("event_count", ("event_count",), (), plan, monthly=False, records=("event_records",))
"""
EVENT_FILES = (
    ("reader.py", "", EVENTS),
    ("steps.py", "", EVENT_STEPS),
    (
        "schemas/event_records.yaml",
        "",
        "{kind: record, description: Events., fields: [{from: job_records, names: [event, source_line]}]}",
    ),
    (
        "schemas/event_count.yaml",
        "",
        "{description: N., fields: [{name: events, type: integer, description: N.}]}",
    ),
)


def test_a_scheduler_brings_traits_an_assembler_and_records_of_its_own(packages, tmp_path):
    packages.install(*EVENT_FILES)
    site = make_site(tmp_path / "site", one_cluster("tally", "log"))
    (site / "log").write_text(f"begin 1 {JANUARY}\nend 1 {JANUARY + 90}\n")
    build(site)
    assert query(site, "SELECT epoch(finish_time) - epoch(start_time), num_cores FROM job_runs") == [(90, 0)]
    assert query(site, "FROM event_count") == [(2,)]
    assert graph.source_assets()["event_records"].records == ("event_records",)
    assert graph.derived_tables()["event_count"] == ("tally", ("event_records",))

    packages.install(
        *EVENT_FILES, ("reader.py", "begin, end =", "(begin,) ="), ("reader.py", "assemble)", "assemble, 2)")
    )
    with pytest.raises(
        CorehoursError, match=r"the assembler of the plug-in tally of corehours-tally 1\.0 failed"
    ):
        build(site)


def test_without_its_reader_a_site_keeps_its_runs_archives_the_rest_and_catches_up(packages, site):
    packages.install()
    add(site, TALLY_CLUSTER)
    (site / "tally.log").write_text(LINE)
    build(site)
    (site / "tally.log").write_text(LINE + LINE.replace(" 7 ", " 8 "))
    write_jobs(site / "in" / "rotates_away.csv", Job(3))

    packages.install(("reader.py", "from corehours.", "from absent."))
    with pytest.raises(CorehoursError, match=r"(?s)corehours-tally 1\.0 .*'absent'.*Nothing was published"):
        build(site)
    packages.uninstall()
    with pytest.raises(CorehoursError, match="no working plug-in"), open_workspace(Site(site)) as workspace:
        workspace.update()
    assert 'cluster t has scheduler = "tally", and no working plug-in' in problems(site)
    assert command("usage", "--site", site).code == 0
    assert query(site, "SELECT cluster, runs FROM runs_by_state ORDER BY 1") == [("c", 2), ("t", 1)]

    (site / "in" / "rotates_away.csv").unlink()
    packages.install()
    build(site)
    assert query(site, "SELECT cluster, runs FROM runs_by_state ORDER BY 1") == [("c", 3), ("t", 2)]
    assert "plug-in" not in problems(site)


def test_files_of_a_format_that_was_added_to_our_scheduler_stay_until_they_are_forgotten(packages, site):
    only_reader = ("entry_points.txt", "", "[corehours.readers]\ntally = corehours_tally.reader:TallyReader")
    packages.install(only_reader, ("reader.py", '"tally"', '"csv"'))
    (log := site / "in" / "tally.log").write_text(LINE)
    build(site)
    packages.uninstall()
    with pytest.raises(CorehoursError, match=r"files of the format tally_log, such as in/tally\.log"):
        build(site)
    assert query(site, "SELECT count(*) FROM job_runs") == [(3,)]
    forget(Site(site), log, None, False, False)
    build(site)
    assert query(site, "SELECT count(*) FROM job_runs") == [(2,)]


def test_single_values_alone_make_one_row_of_a_step(packages, site):
    packages.install(
        ("steps.py", 'counts["state"], "runs": counts["count_all"]', '"completed", "runs": len(states)'),
    )
    add(site, TALLY_CLUSTER)
    (site / "tally.log").write_text(LINE)
    build(site)
    assert query(site, "SELECT cluster, runs FROM runs_by_state ORDER BY 1") == [("c", 2), ("t", 1)]


def test_a_table_stays_when_its_step_fails_or_goes_until_it_is_withdrawn(packages, site):
    packages.install()
    build(site)
    write_jobs(site / "in" / "more.csv", Job(3))
    for old in ("    states =", "    for cluster"):
        packages.install(("steps.py", old, f"    1 / 0\n{old}"))
        with pytest.raises(CorehoursError, match=r"runs_by_state of the plug-in tally .*: ZeroDivisionError"):
            build(site)
    packages.uninstall()
    with pytest.raises(CorehoursError, match="corehours forget --plugin tally"):
        build(site)
    assert "built runs_by_state, and no working plug-in does so now" in problems(site)
    assert (
        query(site, "SELECT runs FROM runs_by_state")
        == query(site, "SELECT count(*) FROM job_runs")
        == [(2,)]
    )

    with open_workspace(Site(site), RunOptions(withdrawn_plugin="tally")) as workspace:
        workspace.update()
    assert ("runs_by_state",) not in query(site, "SHOW TABLES")
    assert query(site, "SELECT count(*) FROM job_runs") == [(3,)] and "plug-in" not in problems(site)


def test_a_database_follows_a_table_that_is_retyped_and_withdrawn(packages, site):
    def copied():
        with open_workspace(Site(site), RunOptions(withdrawn_plugin="tally")) as workspace:
            workspace.ingest()
            workspace.update()
        copy_to_database(Site(site), "copy.sqlite")
        with closing(sqlite3.connect(site / "copy.sqlite")) as copy:
            return copy.execute("SELECT typeof(runs), runs FROM runs_by_state").fetchall()

    packages.install()
    assert copied() == [("integer", 2)]
    packages.install((CONTRACT, "type: integer", "type: number"))
    assert copied() == [("real", 2)]
    packages.uninstall()
    assert copied() == []


def test_a_view_on_a_broken_plugins_table_does_not_keep_files_from_the_archive(packages, site):
    packages.install()
    build(write_views(site, states="FROM runs_by_state"))
    write_jobs(site / "in" / "more.csv", Job(3))
    packages.install(("steps.py", "from corehours.", "from absent."))
    with pytest.raises(CorehoursError, match="Nothing was published"):
        build(site)
    (site / "in" / "more.csv").unlink()
    packages.install()
    build(site)
    assert query(site, "SELECT runs FROM states") == [(3,)]


@pytest.mark.deep
def test_forget_names_the_tables_that_it_removes(packages, site):
    packages.install()
    build(write_views(site, states="FROM runs_by_state"))
    packages.uninstall()
    refused = command("forget", "--plugin", "tally", "--site", site)
    assert refused.code == 2 and "views/states.sql" in refused.err and "Withdrawing" not in refused.err
    (site / "views" / "states.sql").unlink()
    done = command("forget", "--plugin", "tally", "--site", site)
    assert "Removed runs_by_state, states.\nChanged nothing else" in done.err


@pytest.mark.parametrize("old", ["        batch = Batch()", "        return head"])
def test_a_reader_that_raises_is_named_and_costs_only_its_file(packages, site, old):
    packages.install(("reader.py", old, f"        1 / 0\n{old}"))
    add(site, TALLY_CLUSTER)
    (site / "tally.log").write_text(LINE)
    (refusal,) = build(site).ingested.refused
    assert "the plug-in tally of corehours-tally 1.0" in refusal and "ZeroDivisionError" in refusal
    assert query(site, "SELECT count(*) FROM job_runs") == [(2,)]


@pytest.mark.deep
def test_a_run_publishes_but_does_not_say_that_all_is_well(packages, site):
    packages.install(("reader.py", "from corehours.", "from absent."))
    add(site, '[plugins.taly]\nfile = "x"\n')
    done = command("run", "--site", site)
    assert (
        done.code == 1 and "Error: the plug-in tally of corehours-tally 1.0 (corehours.readers)" in done.err
    )
    assert "Error: corehours.toml has a section [plugins.taly], but no plug-in" in done.err
    assert query(site, "SELECT runs FROM runs_by_state") == [(2,)]

    packages.install()
    add(site, '[plugins.tally]\nfile = "no/folder.json"\n[publish]\nurl = "copy.sqlite"\n')
    done = command("run", "--site", site)
    assert done.code == 1 and "the publisher of the plug-in tally of corehours-tally 1.0 failed" in done.err
    with closing(sqlite3.connect(site / "copy.sqlite")) as copy:
        assert copy.execute("SELECT runs FROM runs_by_state").fetchall() == [(2,)]


def test_a_mistake_in_the_settings_of_a_plugin_is_told_with_its_line(packages, tmp_path):
    packages.install()
    make_site(tmp_path, '[plugins.tally]\nfile = "x"\nfiel = "y"\n')
    publisher = importlib.import_module("corehours_tally.publisher").TallyPublisher()
    with pytest.raises(
        ConfigError, match=r"line 3: plugins\.tally\.fiel: no such setting; did you mean file"
    ):
        publisher.target(Site(tmp_path))
