import logging

import dagster as dg

from corehours.core.site import Site
from corehours.engine.repeats import without_repeats
from corehours.readers.driver import UNFINISHED_WARNING
from tests.support import privacy
from tests.support.job_csv import csv_of, saved
from tests.support.jobs import HEADER, Job
from tests.support.launching import launch, run_checks
from tests.support.sites import command, csv_site, make_site, one_cluster

REPAIRED = "a walltime was 0, so start and end were used. No action is needed"


def test_a_second_night_repeats_only_what_needs_action(tmp_path):
    site = make_site(tmp_path, one_cluster("csv", "log.csv", "new.csv", "none/*.csv", "in"))
    (site / "in").mkdir(exist_ok=True)
    (site / "in" / "notes.txt").write_text("hello\n")
    (site / "new.csv").touch()
    (site / "log.csv").write_text(HEADER + Job(1).line + Job(2).line[:9])
    first = command("run", "--site", site).err
    (site / "log.csv").write_text(HEADER + Job(1).line + Job(2).line + Job(3).line[:9])
    second = command("run", "--site", site).err
    for once in (
        "in/notes.txt is not in a format that corehours reads, so it was skipped.",
        "new.csv: the file is empty",
        "the last line has no line end",
    ):
        assert once in first and once not in second
    assert "none/*.csv: no file matches" in first and "none/*.csv: no file matches" in second


def test_a_check_that_needs_no_action_warns_once(tmp_path):
    site = make_site(tmp_path, one_cluster("csv", "jobs.csv"))
    saved(site, csv_of({"job_id": 1, "account": "lab"}, {"job_id": 1, "account": "shop"}))
    first, second = (command("run", "--site", site).err for _ in range(2))
    assert "the later line counts" in first and "the later line counts" not in second
    check = run_checks(site, "warehouse")["warehouse", "records_agree"]
    assert not check.passed and "the later line counts" in check.description


def test_a_warning_with_a_condition_is_printed_for_each_file(tmp_path):
    site = Site.locate(csv_site(tmp_path))
    first = [f"a.log, line 3: {REPAIRED}", f"a.log, line 9: {UNFINISHED_WARNING}"]
    assert without_repeats(site, first, "files") == first
    assert without_repeats(site, [], "files") == []
    other_file = f"b.log, line 7: {UNFINISHED_WARNING}"
    later = [f"b.log, line 1 (and 1,200 more): {REPAIRED}", f"a.log, line 20: {UNFINISHED_WARNING}"]
    assert without_repeats(site, [*later, other_file], "files") == [other_file]


def test_a_run_with_nothing_to_build_does_not_bring_back_a_warning_about_a_table(tmp_path):
    budget = '[[budgets]]\naccount = "ann-lab"\nfrom = 2026-01-01\nto = 2026-12-31\ncore_hours = 100000\n'
    site = csv_site(tmp_path, more=budget)
    unknown = Job(1, cores="").line.replace("\n", ",num_cores\n")
    (site / "in" / "a.csv").write_text(HEADER.replace("\n", ",unknown_columns\n") + unknown)
    first, _ = (command("run", "--site", site).err for _ in range(2))
    (site / "in" / "b.csv").write_text(HEADER + Job(2).line)
    third = command("run", "--site", site).err
    assert "leave out 1 run" in first and "leave out" not in third and "Changed" in third


def test_a_warning_is_printed_again_when_its_cause_comes_back(tmp_path):
    site = Site.locate(csv_site(tmp_path))
    gone = ["in: no file is there now. If you moved them yourself, no action is needed"]
    assert [without_repeats(site, night, "files") for night in (gone, gone, [], gone)] == [gone, [], [], gone]
    (site.warehouse / "printed_warnings.json").write_text("{")
    assert without_repeats(site, gone, "files") == gone


def test_each_source_of_warnings_has_its_own_memory(tmp_path):
    site = Site.locate(csv_site(tmp_path))
    gone = [f"in: {REPAIRED}"]
    assert without_repeats(site, gone, "files") == gone
    assert without_repeats(site, [], "checks") == []
    assert without_repeats(site, gone, "files") == []
    assert without_repeats(site, gone, "checks") == gone


def logged_warnings(site):
    """Of an ingest as the schedule launches it."""
    with dg.DagsterInstance.ephemeral() as instance:
        entries = instance.all_logs(launch(site, "ingest", instance=instance).run_id)
    return "\n".join(entry.user_message for entry in entries if entry.level == logging.WARNING)


def test_dagsters_log_repeats_only_what_needs_action(tmp_path):
    """The user `lab` has the name of an account, so retention must leave that name."""
    retention = "[retention]\nnames_after_months = 1\n"
    site = make_site(tmp_path, one_cluster("slurm", "jobs.txt", "new.txt", "none/*.txt", more=retention))
    (site / "jobs.txt").write_text(privacy.HEADER + privacy.job(1, "lab", "old", "2020-01-10"))
    (site / "new.txt").touch()
    first, second = logged_warnings(site), logged_warnings(site)
    for once in ("new.txt: the file is empty", "retention leaves the name of lab"):
        assert once in first and once not in second
    assert "none/*.txt: no file matches" in first and "none/*.txt: no file matches" in second

    (site / "corehours.toml").write_text(
        privacy.aliases(site, "person,a,b,\n") + (site / "corehours.toml").read_text()
    )
    for _ in range(2):
        assert "the aliases file has mistakes" in logged_warnings(site)
