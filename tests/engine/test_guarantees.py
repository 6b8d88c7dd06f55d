"""Guarantees 1, 2, 3 and 5 on seeded examples, and 7 on one run. test_crashes.py has guarantee 4."""

import gzip
import socket
import tempfile
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import Phase, given, seed, settings
from hypothesis import strategies as st

from corehours.cli.instance import open_instance
from tests.support.jobs import DAY, HOUR, JANUARY, Job, core_hours_by_day, csv_text
from tests.support.sites import build, command, contents, csv_site, one, query

zones = st.sampled_from(["America/New_York", "Asia/Kolkata", "UTC", "Australia/Lord_Howe"])
# Around the end of March: a month's end and a clock change in several zones.
some_jobs = st.lists(
    st.tuples(
        st.integers(JANUARY + 60 * DAY, JANUARY + 100 * DAY),
        st.one_of(st.integers(0, 3 * HOUR), st.integers(0, 35 * DAY)),
        st.integers(1, 64),
        st.sampled_from(["ann", "bo", "cy"]),
        st.integers(0, 20 * DAY),
    ),
    min_size=6,
    max_size=25,
    unique=True,
).map(lambda drawn: [Job(number, *rest) for number, rest in enumerate(drawn, 1)])
# Hypothesis would spend its first example on jobs that all start at once.
some_jobs = some_jobs.filter(lambda jobs: len({(job.start - JANUARY) // (30 * DAY) for job in jobs}) > 1)
AWKWARD = [
    Job(1, JANUARY + 89 * DAY, 33 * DAY, 7),
    Job(2, JANUARY + 90 * DAY, 0),
    Job(3, JANUARY + 66 * DAY, DAY, 3, "bo", wait=19 * DAY),
    Job(4, JANUARY + 90 * DAY - 5 * HOUR - 1801, 1802, 5, "cy"),
    Job(5, JANUARY + 94 * DAY + 14 * HOUR, 2 * HOUR + 1, 1, "bo"),
    Job(6, JANUARY + 60 * DAY + 1, 59),
]
BAD_LINES = [
    "900,ann,x,many,4,1,2026-03-01T00:00:00,2026-03-01T00:00:00,2026-03-01T01:00:00\n",
    "901,ann,x,1,4,1,2026-03-01T00:00:00,2026-03-01T02:00:00,2026-03-01T01:00:00\n",
    "902,ann,x,1,4,1,2026-03-01T00:00:00,2026-03-01T00:00:00,9999-03-01T01:00:00\n",
    "903,ann,x,1000000000,4,1,2026-03-01T00:00:00,2026-03-01T00:00:00,2026-03-01T01:00:00\n",
]


def night(site, files, **options):
    for name, text in files.items():
        (site / "in" / name).write_bytes(
            gzip.compress(text.encode()) if name.endswith(".gz") else text.encode()
        )
    build(site, **options)
    return site


def nothing_is_lost_silently(jobs, zone, random):
    repeats = random.sample(jobs, 3)
    lines = [job.line for job in jobs + repeats] + BAD_LINES
    random.shuffle(lines)
    with tempfile.TemporaryDirectory() as folder:
        site = night(
            csv_site(Path(folder), zone), {"a.csv": csv_text(lines), "b.csv": "job_id,num_cores,num_hosts\n"}
        )
        counts = "SELECT records, kept, duplicate, skipped, rejected FROM input_files WHERE path = 'in/a.csv'"
        assert query(site, counts) == [(len(lines), len(jobs), 3, 0, len(BAD_LINES))]
        assert one(site, "SELECT count(*) FROM job_runs") == len(jobs)
        rejected = query(site, "SELECT source_line, text FROM rejected_records ORDER BY 1")
        assert rejected == [(n, line.strip()) for n, line in enumerate(lines, 2) if line in BAD_LINES]


def copies_overlaps_and_order_change_nothing(jobs, zone, random):
    # Two records of one run that disagree, in files that reach the same time.
    rival = jobs[0]._replace(cores=jobs[0].cores + 1)
    last = max(jobs[1:], key=lambda job: job.start + job.seconds)
    first, second = csv_text([*jobs[:4], last]), csv_text([rival, *jobs[2:], last])
    with tempfile.TemporaryDirectory() as folder:
        plain = night(csv_site(Path(folder, "plain"), zone), {"1.csv": first, "2.csv": second})
        mixed = night(csv_site(Path(folder, "mixed"), zone), {"z.csv.gz": second})
        again = csv_text(random.sample(jobs[1:4], 3))
        night(mixed, {"a.csv": first, "copy.csv": second, "again.csv": again})
        assert contents(mixed) == contents(plain)
        assert one(mixed, "SELECT count(*) FROM job_runs") == len(jobs)


def night_by_night_equals_one_full_run(jobs, zone, share):
    late, *others = sorted(jobs, key=lambda job: job.start)
    log = csv_text(others)
    with tempfile.TemporaryDirectory() as folder:
        # The first night's log ends in the middle of a line.
        nightly = night(csv_site(Path(folder, "nightly"), zone), {"log.csv": log[: int(len(log) * share)]})
        night(nightly, {"log.csv": log})
        night(nightly, {"late.csv": csv_text([late])})
        full = night(csv_site(Path(folder, "full"), zone), {"all.csv": csv_text(jobs)}, full=True)
        assert contents(nightly) == contents(full)
        assert one(nightly, "SELECT count(*) FROM rejected_records") == 0


def sums_agree(jobs, zone):
    days = core_hours_by_day(jobs, zone)
    months = Counter()
    for (day, _), hours in days.items():
        months[f"{day:%Y-%m}"] += hours
    with tempfile.TemporaryDirectory() as folder:
        site = night(csv_site(Path(folder), zone), {"a.csv": csv_text(jobs)})
        daily = query(site, "SELECT date, user_name, core_hours FROM usage_daily")
        assert {(day, user): hours for day, user, hours in daily} == pytest.approx(days)
        for table in ("usage_daily", "usage_hourly"):
            by_month = query(site, f"SELECT month, sum(core_hours) FROM {table} GROUP BY 1")
            assert dict(by_month) == pytest.approx(dict(months))
        runs = one(site, "SELECT sum(num_cores * run_seconds) FROM job_runs")
        assert runs == sum(job.cores * job.seconds for job in jobs)
        costs = [
            one(site, f"SELECT coalesce(sum(cost), 0) FROM {name}") for name in ("job_costs", "cost_hourly")
        ]
        assert costs[0] == pytest.approx(costs[1])


PROPERTIES = {
    nothing_is_lost_silently: (some_jobs, zones, st.randoms(use_true_random=False)),
    copies_overlaps_and_order_change_nothing: (some_jobs, zones, st.randoms(use_true_random=False)),
    night_by_night_equals_one_full_run: (some_jobs, zones, st.floats(0.3, 0.9)),
    sums_agree: (some_jobs, zones),
}


@pytest.mark.parametrize("examples", [2, pytest.param(14, marks=[pytest.mark.deep, pytest.mark.long])])
@pytest.mark.parametrize("holds", PROPERTIES, ids=lambda holds: holds.__name__)
def test_guarantee(holds, examples):
    # Each example builds a site or two, so a failure is reported as it was found and not shrunk.
    @seed(examples)
    @settings(max_examples=examples, phases=[Phase.generate])
    @given(st.tuples(*PROPERTIES[holds]))
    def run(arguments):
        holds(*arguments)

    run()


@pytest.mark.deep
def test_jobs_across_the_end_of_a_month_and_a_clock_change():
    night_by_night_equals_one_full_run(AWKWARD, "America/New_York", 0.5)
    sums_agree(AWKWARD, "Asia/Kolkata")


@pytest.mark.deep
def test_a_run_uses_no_network_and_has_telemetry_off(tmp_path, monkeypatch):
    attempts = []

    def refuse(*arguments, **_):
        attempts.append(arguments)
        raise OSError("no network")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    site = csv_site(tmp_path, "UTC")
    (site / "in" / "a.csv").write_text(csv_text(AWKWARD[-1:]))
    assert command("run", "--site", site, keeps_runs=True).code == 0
    assert attempts == []
    with open_instance(site / "warehouse" / "dagster") as instance:
        assert not instance.telemetry_enabled
