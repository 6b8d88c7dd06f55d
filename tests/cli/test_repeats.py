from corehours.cli.repeats import without_repeats
from corehours.core.site import Site
from corehours.readers.driver import UNFINISHED_WARNING
from tests.support.job_csv import csv_of, saved
from tests.support.jobs import HEADER, Job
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


def test_a_warning_with_a_condition_is_printed_for_each_file(tmp_path):
    site = Site.locate(csv_site(tmp_path))
    first = [f"a.log, line 3: {REPAIRED}", f"a.log, line 9: {UNFINISHED_WARNING}"]
    assert without_repeats(site, first) == first
    assert without_repeats(site, []) == []
    other_file = f"b.log, line 7: {UNFINISHED_WARNING}"
    later = [f"b.log, line 1 (and 1,200 more): {REPAIRED}", f"a.log, line 20: {UNFINISHED_WARNING}"]
    assert without_repeats(site, [*later, other_file]) == [other_file]


def test_a_warning_is_printed_again_when_its_cause_comes_back(tmp_path):
    site = Site.locate(csv_site(tmp_path))
    gone = ["in: no file is there now. If you moved them yourself, no action is needed"]
    assert [without_repeats(site, night) for night in (gone, gone, [], gone)] == [gone, [], [], gone]
    (site.warehouse / "printed_warnings.json").write_text("{")
    assert without_repeats(site, gone) == gone
