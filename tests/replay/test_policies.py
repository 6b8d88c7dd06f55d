import csv
import gzip
from functools import cache
from math import inf

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from corehours.accounting.jobs.direct import read_file
from corehours.core.settings.replay import ReplayOptions
from corehours.replay.fairshare import FairSharePolicy
from corehours.replay.history import history_of_files
from corehours.replay.host import Host
from corehours.replay.machine import Machine
from corehours.replay.policies import Conservative, Easy, Fcfs
from corehours.replay.policy import Policy
from corehours.replay.profile import Reserved
from corehours.replay.study import Study
from tests.support.files import ROOT, shared
from tests.support.replays import T0, PerlReplay, job, needs_perl, starts

TRACES = {"KTH-SP2": "KTH-SP2", "CTC-SP2": "CTC-SP2-1996-3.1-cln"}
EXAMPLES = ROOT / "corehours" / "replay" / "examples"
POLICIES = [
    Fcfs,
    Easy,
    Conservative,
    lambda: FairSharePolicy({n: f"/{n % 2}" for n in range(25)}, {"/0": 1, "/1": 2}, 9),
]


@cache
def study(trace):
    reading = read_file(shared(f"public/swf/{TRACES[trace]}.swf.gz"), validate=False)
    return Study(history_of_files([reading], (0, 1e11)), ReplayOptions())


def published_starts(trace, column):
    with gzip.open(shared(f"public/swf/{trace}.starts.csv.gz"), "rt") as file:
        return [(row["job"], int(row[column])) for row in csv.DictReader(file)]


@pytest.mark.parametrize(
    ("trace", "policy", "cores", "wait", "longest", "slowdown"),
    [
        ("KTH-SP2", "fcfs", 100, 353_776.41, 946_685, 6814.9733),
        ("KTH-SP2", "easy", 100, 6836.87, 262_194, 92.5765),
        ("KTH-SP2", "conservative", 100, 7310.55, 249_058, 88.9973),
        ("KTH-SP2", "easy", 125, 2108.34, 161_671, 27.9123),
        ("CTC-SP2", "fcfs", 338, 655_557.12, 1_730_720, 3651.5662),
        ("CTC-SP2", "easy", 338, 14_272.59, 303_954, 49.5713),
        ("CTC-SP2", "easy", 400, 4871.74, 203_931, 15.9495),
    ],
)
def test_every_start_equals_that_of_pyss(trace, policy, cores, wait, longest, slowdown):
    outcome = study(trace).outcome(policy, cores)
    jobs, summary = outcome.job_columns(), outcome.summary()
    found = zip(jobs["job_id"].to_pylist(), jobs["start_time"] - jobs["arrival_time"][0], strict=True)
    assert list(found) == published_starts(trace, f"{policy}_{cores}")
    assert (round(summary["mean_wait_seconds"], 2), summary["max_wait_seconds"]) == (wait, longest)
    assert round(summary["mean_bounded_slowdown"], 4) == slowdown


@pytest.mark.parametrize(
    ("trace", "jobs", "cut", "used", "wait", "slowdown", "baseline"),
    [
        ("KTH-SP2", 28_481, 475, 2_013_209_080, 15_385.26, 192.9704, 6836.87),
        ("CTC-SP2", 77_199, 7174, 8_279_369_703, 25_544.27, 77.3858, 14_272.59),
    ],
)
def test_the_published_figures_of_the_record(trace, jobs, cut, used, wait, slowdown, baseline):
    outcome = study(trace).outcome("easy", study(trace).recorded_cores)
    summary, columns = outcome.summary(), outcome.job_columns()
    assert (summary["jobs"], (columns["num_cores"] * columns["run_seconds"]).sum()) == (jobs, used)
    assert f"Run times cut to the job's limit: {cut:,}." in study(trace).assumptions()
    assert round(summary["recorded_mean_wait_seconds"], 2) == wait
    assert round(summary["recorded_mean_bounded_slowdown"], 4) == slowdown
    assert round(summary["baseline_mean_wait_seconds"], 2) == baseline


@needs_perl()
@pytest.mark.parametrize(("module", "column"), [("fcfs.pl", "fcfs_100"), ("backfill.pl", "easy_100")])
def test_the_example_modules_equal_the_built_in_policies(tmp_path, module, column):
    jobs = study("KTH-SP2").workload.jobs()[:4000]
    PerlReplay(tmp_path, EXAMPLES / module, jobs, cores=100)
    # Later arrivals can only have changed the starts that follow them.
    horizon, origin = jobs[-1].submit - jobs[0].submit, jobs[0].submit
    pairs = list(zip(jobs, published_starts("KTH-SP2", column), strict=False))
    settled = [(job.start - origin, start) for job, (_, start) in pairs if start < horizon]
    assert len(settled) > 3000
    assert [ours for ours, _ in settled] == [theirs for _, theirs in settled]


shapes = st.lists(st.tuples(*(st.integers(1, most) for most in (40, 8, 25, 25))), min_size=1, max_size=25)
reservations = st.lists(st.tuples(st.integers(0, 80), st.integers(1, 30), st.integers(1, 9)), max_size=3)


def jobs_of(drawn):
    return [
        job(number, submit / 2, cores, run / 2, limit / 2)
        for number, (submit, cores, run, limit) in enumerate(sorted(drawn, key=lambda shape: shape[0]))
    ]


def reserved_of(drawn):
    return [Reserved(T0 + start, T0 + start + length, cores) for start, length, cores in drawn]


@pytest.mark.parametrize("policy", POLICIES)
@given(shapes, reservations)
def test_capacity_holds_and_nothing_starts_early(policy, drawn, blocked):
    jobs, again, reserved = jobs_of(drawn), jobs_of(drawn), reserved_of(blocked)
    Machine(policy(), 8, reserved).simulate(jobs)
    Host(policy(), 8, reserved).simulate(again)
    assert starts(jobs) == starts(again)
    assert all(job.start >= job.submit and job.end == job.start + min(job.run, job.limit) for job in jobs)
    for time in [held.start for held in (*jobs, *reserved)]:
        taken = sum(span.cores for span in reserved if span.start <= time < span.end)
        assert sum(job.cores for job in jobs if job.start <= time < job.end) <= max(0, 8 - taken)


@given(shapes, reservations)
def test_conservative_never_moves_a_promise_later(drawn, blocked):
    latest = {}

    class Watched(Conservative):
        def event(self, *event):
            super().event(*event)
            assert all(promise <= latest.get(own, inf) for own, promise in self.promises.items())
            latest.update(self.promises)

    jobs = jobs_of(drawn)
    Machine(Watched(), 8, reserved_of(blocked)).simulate(jobs)
    assert [job.start for job in jobs] == [latest[job] for job in jobs]


@settings(max_examples=50)
@given(shapes)
def test_easy_plans_alike_with_a_reservation_that_touches_nothing(drawn):
    plain, planned = jobs_of(drawn), jobs_of(drawn)
    Machine(Easy(), 8).simulate(plain)
    Machine(Easy(), 8, [Reserved(T0 + 10**6, T0 + 10**7, 8)]).simulate(planned)
    assert starts(plain) == starts(planned)


def test_short_jobs_backfill_before_a_reservation():
    jobs = [job(1, cores=4, run=100), job(2, cores=4, run=50)]
    Machine(Easy(), 4, [Reserved(T0 + 50, T0 + 200, 1)]).simulate(jobs)
    assert starts(jobs) == [200, 0]


@pytest.mark.parametrize(
    ("shares", "half_life", "first"),
    [((0.5, 0.5), 1e6, "b"), ((0.5, 0.5), inf, "b"), ((0.95, 0.05), 1e6, "a"), ((0.5, 0.5), 10, "a")],
)
def test_fairshare_weighs_decayed_usage_by_shares(shares, half_life, first):
    # Account a used 1,000 core-seconds, and then b 100.
    runs = [("a", 0, 1000), ("b", 1000, 100), ("a", 1001, 5), ("b", 1001, 5)]
    jobs = [
        job(number, submit, run=run, account=account) for number, (account, submit, run) in enumerate(runs)
    ]
    paths = {job.id: f"/{job.account}" for job in jobs}
    Machine(FairSharePolicy(paths, {"/a": shares[0], "/b": shares[1]}, half_life), 1).simulate(jobs)
    assert min(jobs[2:], key=lambda job: job.start).account == first


def test_a_policy_that_starts_nothing_ends_despite_its_alarms():
    class Idle(Policy):
        def schedule(self):
            self.host.set_alarm(self.host.now)

    jobs = [job(1), job(2, 5)]
    Host(Idle(), 4).simulate(jobs)
    assert starts(jobs) == [None, None]
