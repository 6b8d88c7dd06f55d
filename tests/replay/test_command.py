"""`corehours replay`, `corehours export swf` and the replay tables."""

import csv
import io

import pytest

from corehours.replay.steps import troubles
from tests.support.files import DEMO_CAPTURES, ROOT
from tests.support.reading import runs
from tests.support.replays import needs_perl
from tests.support.rows import pick
from tests.support.sites import build, command, make_site, one_cluster, query, records
from tests.support.traces import swf_line

EXAMPLES = ROOT / "corehours" / "replay" / "examples"
# On 4 cores job 2 waits for job 1. Job 3 fits beside job 1, and only FCFS holds it back, until 150.
TRACE = "\n".join(
    [
        "; UnixStartTime: 1704067200\n; MaxProcs: 4",
        swf_line(1, 0, 100, cores=3),
        swf_line(2, 10, 50, cores=4, wait=120, user=2),
        swf_line(3, 20, 5, wait=30, queue=2),
        swf_line(4, 30, 0),
        swf_line(5, 500, 9, limit=-1),
        swf_line(6, 600, 9, cores=5) + "\n",
    ]
)
REPLAYS = """
[replays.more]
cluster = "c"
policy = ["fcfs", "mine.py"]
cleo_module = "mine.pl"
cores = [3, 8]
from = 2024-01-01
scenario = "default"
"""


@pytest.fixture
def trace(tmp_path):
    (tmp_path / "trace.swf").write_text(TRACE)
    return tmp_path / "trace.swf"


def replay(*arguments):
    return command("replay", *arguments, "--format", "json")


def test_one_row_a_run_beside_baseline_and_record(trace):
    done = replay(trace, "--policy", "fcfs,easy", "--cores", "4,8")
    assert pick(done.json, "policy", "cores", "mean_wait_seconds") == [
        ("fcfs", 4, 220 / 3),
        ("fcfs", 8, 0),
        ("easy", 4, 30),
        ("easy", 8, 0),
    ]
    beside = pick(
        done.json, "jobs", "not_replayed", "baseline_mean_wait_seconds", "recorded_mean_wait_seconds"
    )
    assert set(beside) == {(3, 3, 30, 50)}
    assert done.json[0]["mean_bounded_slowdown"] == pytest.approx((1 + 140 / 50 + 135 / 10) / 3)
    assert done.json[0]["utilization"] == 505 / (4 * 155)
    for reason in ("no run time", "no time limit", "wider than the recorded machine"):
        assert f"Not replayed, {reason}: 1." in done.err


@needs_perl()
def test_groups_jobs_and_log(trace, tmp_path):
    (tmp_path / "m.pl").write_text((EXAMPLES / "fcfs.pl").read_text() + "sub start { cleo_log 'hello'; 0 }")
    files = [
        "--cleo-module",
        tmp_path / "m.pl",
        "--jobs-out",
        tmp_path / "jobs.csv",
        "--log",
        tmp_path / "log",
    ]
    done = replay(trace, "--by", "size", *files)
    assert pick(done.json, "size", "jobs", "mean_wait_seconds") == [("1", 1, 130), ("3-4", 2, 45)]
    assert pick(csv.DictReader(io.StringIO((tmp_path / "jobs.csv").read_text())), "job_id", "start_time") == [
        ("1", "2024-01-01T00:00:00Z"),
        ("2", "2024-01-01T00:01:40Z"),
        ("3", "2024-01-01T00:02:30Z"),
    ]
    assert (tmp_path / "log").read_text() == "2024-01-01T00:00:00Z hello\n"


def test_a_planned_reservation_and_an_assumed_limit(trace):
    done = replay(trace, "--reserve", "2024-01-01T00:08/2024-01-01T00:10/4", "--missing-limit", "60")
    assert pick(done.json, "jobs", "max_wait_seconds", "baseline_max_wait_seconds") == [(4, 100, 90)]


def test_a_class_that_starts_nothing_or_raises(trace, tmp_path):
    path = tmp_path / "mine.py"
    path.write_text(
        "from corehours.replay.policy import Policy\n"
        "class Idle(Policy):\n    def schedule(self): print('thinking')\n"
        "class Greedy(Policy):\n    def schedule(self): self.host.start(self.host.waiting[0])\n"
    )
    idle, greedy, neither = (replay(trace, "--policy", f"{path}{name}") for name in (":Idle", ":Greedy", ""))
    assert pick(idle.json, "jobs", "never_started", "mean_wait_seconds") == [(3, 3, None)]
    assert greedy.code == 1 and "mine.py, line 5: ValueError: job 2 cannot start: it needs 4" in greedy.err
    assert neither.code == 2 and "mine.py:CLASS" in neither.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--policy", "eazy"], "'eazy' is not a policy"),
        (["--cores", "0"], "is not a capacity; write a number of cores"),
        (["--cores", "1,024"], "write 1024"),
        (["--cluster", "c"], "not both"),
        (["--cleo-module", "absent.pl"], "absent.pl: there is no such file"),
        (["--reserve", "2024-01-02/2024-01-01/4"], "after the start"),
        (["--missing-limit", "soon"], "'soon' is not skip"),
        (["--scenario", "moon"], "no scenario 'moon'"),
        (["--timezone", "Mars"], "not a time zone"),
    ],
)
def test_wrong_calls(trace, arguments, message):
    done = replay(trace, *arguments)
    assert done.code == 2 and message in done.err


def test_a_mistake_in_cleo_conf_names_its_line(trace, tmp_path):
    (tmp_path / "cleo.conf").write_text("[users]\nann.max_sum_np = many\n")
    done = replay(trace, "--cleo-config", tmp_path / "cleo.conf")
    assert done.code == 2 and "cleo.conf, line 2: max_sum_np is 'many', not a number" in done.err


@needs_perl()
def test_named_replays_are_tables_that_follow_their_files(trace, tmp_path):
    site = make_site(tmp_path, one_cluster("swf", trace, more=REPLAYS))
    (site / "mine.py").write_text((EXAMPLES / "shortest_first.py").read_text())
    (site / "mine.pl").write_text((EXAMPLES / "fcfs.pl").read_text())
    build(site)
    assert query(site, "SELECT policy, jobs, mean_wait_seconds FROM replay_results WHERE cores = 3") == [
        (policy, 2, 40) for policy in ("fcfs", "mine.py", "mine.pl")
    ]
    narrow = "WHERE policy = 'fcfs' AND cores = 3"
    assert ("wider than the capacity", 1) in query(site, f"SELECT reason, jobs FROM replay_left_out {narrow}")
    assert query(site, f"SELECT grouped_by, sum(jobs) FROM replay_groups {narrow} GROUP BY 1 ORDER BY 1") == [
        (name, 2) for name in ("account", "queue", "size", "user")
    ]
    costs = query(
        site, f"SELECT r.cost, j.cost FROM (FROM replay_jobs {narrow}) r JOIN job_costs j USING (run_id)"
    )
    assert len(costs) == 2 and all(replayed == recorded > 0 for replayed, recorded in costs)

    assert not build(site).built["replays"]
    (site / "mine.pl").write_text("our $cleo = 1; sub do_schedule { 0 }")
    build(site)
    assert query(site, "SELECT DISTINCT policy FROM replay_results WHERE never_started = jobs") == [
        ("mine.pl",)
    ]


def test_a_broken_replay_is_reported_and_holds_nothing_back(trace, tmp_path):
    site = make_site(tmp_path, one_cluster("swf", trace, more=REPLAYS))
    (site / "mine.py").write_text("\nclass Mine(")
    (site / "mine.pl").write_text((EXAMPLES / "fcfs.pl").read_text())
    (warning,) = troubles(build(site).state.parts("replay_results"))
    assert warning.startswith("Replay more failed:") and "mine.py, line 2: SyntaxError" in warning
    assert query(site, "SELECT count(*) FROM job_runs") == [(6,)]


def test_fairshare_follows_the_clusters_tree(tmp_path):
    # Users 1 and 2 have used the same when both want the one core again.
    lines = [swf_line(n, min(n, 3), 100, user=user) for n, user in enumerate((1, 2, 1, 2), 1)]
    (tmp_path / "trace").write_text("\n".join(["; UnixStartTime: 1704067200\n; MaxProcs: 1", *lines, ""]))
    site = make_site(tmp_path, one_cluster("swf", "trace", more="fairshare.shares = {1 = 1, 2 = 9}"))
    build(site)
    done = replay("--site", site, "--policy", "fairshare", "--by", "user")
    assert pick(done.json, "user_name", "max_wait_seconds") == [("1", 298), ("2", 198)]


@pytest.fixture(scope="module")
def birch(tmp_path_factory):
    site = make_site(tmp_path_factory.mktemp("birch"), one_cluster("gridengine", DEMO_CAPTURES / "birch"))
    build(site)
    return site


def test_reservations_taken_out_or_left_in(birch):
    ((inside,),) = query(birch, "SELECT count(reservation_id) FROM job_runs WHERE run_seconds > 0")
    (left_in,), (taken_out,) = (
        replay("--site", birch, *flag).json for flag in ([], ["--take-out-reservations"])
    )
    assert left_in["jobs"] - taken_out["jobs"] == inside > 0


def test_an_exported_trace_reads_back_with_the_same_usage(birch, tmp_path):
    done = command("export", "swf", "--site", birch, "--out", tmp_path / "out.swf")
    assert done.code == 0, done.err

    def usage(rows):
        ran = [row for row in rows if row["start_time"] and row["finish_time"]]
        return sorted((row["start_time"], row["run_seconds"], row["num_cores"]) for row in ran)

    assert usage(runs(tmp_path / "out.swf")) == usage(records(birch, "FROM job_runs")) != []
    words = set((tmp_path / "out.swf").read_text().split())
    assert not words & {user for (user,) in query(birch, "SELECT user_name FROM job_runs")}
    figures = ("jobs", "cores", "mean_wait_seconds")
    again = replay(tmp_path / "out.swf", "--missing-limit", "run_time")
    assert pick(again.json, *figures) == pick(replay("--site", birch).json, *figures)


def test_what_could_mislead_is_said(trace, tmp_path):
    make_site(tmp_path, one_cluster("swf", trace, more='[scenarios.some]\nqueues = ["1"]'))
    (tmp_path / "cleo.conf").write_text("max_run = 1\n")
    options = "--site", tmp_path, "--scenario", "some", "--cleo-config", tmp_path / "cleo.conf"
    said = replay(trace, *options, "--reserve", "2023-01-01T00:00/2023-01-02T00:00/2").err
    assert "jobs that the scenario leaves unpriced: 1, with 0.0 core-hours" in said
    assert "outside the time of the replay: 1" in said and "not the built-in policies" in said


def test_capacities_as_changes_to_the_recorded_one(trace):
    assert pick(replay(trace, "--cores", "+25%,-1,+4,-50%,7").json, "cores") == [(5,), (3,), (8,), (2,), (7,)]
    assert "leaves none of the 4 cores" in replay(trace, "--cores", "-100%").err
    assert "such as +25%" in replay(trace, "--cores", "125%").err
    # Job 2 waits 90 s on 4 cores, and not at all on 8. Three jobs fit both.
    assert "against the baseline's 30 s" in command("replay", trace, "--cores", "+100%").err


def test_a_recorded_capacity_below_the_recorded_use_is_named(trace):
    trace.write_text("; MaxProcs: 4\n" + "".join(swf_line(n, 0, 9, cores=3) + "\n" for n in (1, 2)))
    assert "held up to 6 cores at once, but the recorded capacity is 4" in replay(trace).err


@pytest.mark.parametrize(("wait", "is_far"), [(500, False), (7000, True)])
def test_a_baseline_far_from_the_record_is_named(trace, wait, is_far):
    trace.write_text(f"; MaxProcs: 4\n{swf_line(1, 0, 9, wait=wait)}\n")
    assert (f"mean wait is 0 s and the recorded one {wait:,} s" in replay(trace).err) == is_far
