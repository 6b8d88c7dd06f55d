"""GPUs and licences in `usage`, the report, `job` and the exports. One site serves them all."""

import csv
import re
from html import unescape

import pytest

from tests.support.bi import read_bundle
from tests.support.resource_site import resource_site
from tests.support.sites import command


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    # The figures have keys and counts of these names.
    columns = '[columns]\npool = "queue"\nhour = "hour(start_time)"\nperiods = "user_name"'
    return resource_site(tmp_path_factory.mktemp("resources"), columns)


def usage(site, options, columns):
    rows = command("usage", *options.split(), "--site", site, "--format", "json").json
    return [tuple(row.get(name, "absent") for name in columns.split()) for row in rows]


@pytest.mark.parametrize(
    ("options", "columns", "expected"),
    [
        (
            "--resource gpu",
            "name used_hours peak_used capacity capacity_hours percent_used",
            [("h100", 7, 3, 4, 16, 43.75), ("a100", 2, 2, 2, 8, 25)],
        ),
        ("--resource H100 --month 2026-03", "name used_hours percent_used", [("h100", 4, 50)]),
        ("--by gpu_model --from 2026-04-01", "name percent_used", [("h100", 37.5), ("a100", 50)]),
        # The models were never busy in the same hour, so the peak is known.
        ("--resource gpu --by cluster", "used_hours peak_used capacity percent_used", [(9, 3, 6, 37.5)]),
        (
            "--resource h100 --by queue",
            "queue used_hours peak_used capacity_hours percent_used",
            [("long", 6, 2, 16, 37.5), ("short", 1, 1, 16, 6.25)],
        ),
        (
            "--resource gpu --by account",
            "account used_hours peak_used capacity",
            [("physics", 7, 3, "absent"), ("optics", 2, 2, "absent")],
        ),
        ("--resource h100 --by user", "user_name peak_used", [("ann", 2), ("bob", 1)]),
        ("--resource a100 --by account,queue", "used_hours peak_used", [(2, "absent")]),
        (
            "--resource gpu --by application,month",
            "month application used_hours",
            [("2026-03", "md", 4), ("2026-04", None, 3), ("2026-04", "md", 2)],
        ),
        ("--resource gpu --by pool", "pool used_hours", [("long", 6), ("short", 3)]),
        ("--resource gpu --by hour", "hour used_hours", [(22, 6), (1, 2), (0, 1)]),
        ("--resource h100 --by periods", "periods used_hours", [("ann", 6), ("bob", 1)]),
        # The pool is full from half an hour before midnight to half an hour after. Cai waits from midnight.
        (
            "--resource license",
            "name pool used_hours peak_used capacity hours_at_limit days_at_limit "
            "wait_hours wait_hours_at_limit",
            [("vcs", None, 8, 3, 3, 1, 2, 1, 0.5), ("verdi", "a", 1, 1, None, None, None, 1, None)],
        ),
        ("--resource lic_vcs --by day", "date hours_at_limit", [("2026-03-31", 0.5), ("2026-04-01", 0.5)]),
        (
            "--resource vcs --by cluster",
            "cluster used_hours peak_used capacity",
            [("a", 7, 2, None), ("b", 1, 1, None)],
        ),
        # Optics held one on each cluster on 1 April, and the daily peaks do not say whether at once.
        (
            "--resource vcs --by account",
            "account used_hours peak_used",
            [("physics", 6, 2), ("optics", 2, None)],
        ),
    ],
)
def test_usage_of_a_resource(site, options, columns, expected):
    assert usage(site, options, columns) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--resource verdy", "did you mean verdi?"),
        ("--resource gpu --by license", "cannot be used with"),
        ("--resource memory --by user", "can be grouped by cluster, queue"),
        ("--by name", "needs a resource"),
        ("--resource gpu --by colour", "choose among"),
    ],
)
def test_a_question_with_no_answer_is_refused(site, options, message):
    outcome = command("usage", *options.split(), "--site", site)
    assert outcome.code == 2 and message in outcome.err


@pytest.mark.parametrize(
    ("options", "note"),
    [
        ("--resource vcs --cluster a", "A pool that clusters share has no size"),
        ("--resource verdi --cluster a", "The capacity is unknown"),
        ("--resource a100 --by queue", "The queues' capacity is unknown"),
    ],
)
def test_a_missing_capacity_is_explained(site, options, note):
    assert command("usage", *options.split(), "--site", site).err.startswith(note)


def report(site, *options):
    path = site / command("report", "--site", site, *options).out.strip()
    return unescape(path.read_text().partition("<main>")[2].partition("</main>")[0])


def test_the_report_tells_how_full_they_were(site):
    text = report(site, "--cluster", "a")
    assert "The h100 GPUs were 44% full (7 GPU-hours). The a100 GPUs were 25% full" in text
    assert (
        "vcs (shared) ran out on 2 days, for 60 min in all, and jobs that asked for it waited 30 min" in text
    )
    assert re.findall("<h2>(GPUs|Licences)", report(site, "--cluster", "b")) == ["Licences"]


def test_a_groups_report_has_only_its_own_use(site):
    text = report(site, "--account", "physics")
    assert "The h100 GPUs gave 7 GPU-hours, with at most 3 in use at once." in text
    assert "Jobs held vcs for 6 licence-hours, and at most 2 at once." in text
    assert re.findall(r"\b(a100|verdi|optics|cai|ran out)\b", text) == []


def test_job_lists_what_the_run_held(site):
    text = command("job", "1", "--cluster", "a", "--site", site).out
    assert re.findall(r"Held +(.*)", text) == ["2 h100 GPUs", "2 vcs licences"]


def test_a_licence_has_one_pseudonym_in_all_tables(site, tmp_path):
    def exported(table):
        command("export", "table", table, "--pseudonymise", "--out", tmp_path / "a.csv", "--site", site)
        text = (tmp_path / "a.csv").read_text()
        assert not re.search("(?i)vcs|verdi|h100", text)
        return list(csv.DictReader(text.splitlines()))

    licences = {row["license"] for row in exported("license_hourly")}
    for table in ("job_resources", "resource_hourly"):
        rows = exported(table)
        assert {row["name"] for row in rows if row["resource"] == "license"} == licences
        assert len({row["name"] for row in rows if row["resource"] == "gpu"}) == len(licences) == 2


def test_the_dashboard_gets_their_charts(site, tmp_path):
    command("export", "superset", "--site", site, "--out", tmp_path / "a.zip")
    assert {"gpus_by_month", "licenses_by_month"} < read_bundle(tmp_path / "a.zip", "charts").keys()
