"""One workload really ran on a Slurm cluster, and again with two more GPU nodes."""

import csv
import json
import shutil

import pytest

from tests.support.files import DEMO_CAPTURES, examples
from tests.support.larch import captured, expected_rows, larch_site
from tests.support.manual import not_printed
from tests.support.sites import build, command, make_site, query

FILES = (
    *("sacct/full.txt", "sacctmgr/qos.txt", "sacctmgr/dump.cfg", "sacctmgr/events.txt"),
    *("scontrol/config.txt", "scontrol/partition.txt", "scontrol/node.txt"),
)
NIGHTLY = """
[replays.buy]
cluster = "c"
add_nodes = ["0:ga01", "2:ga01"]
repeats = 3
set = {account.vision.GrpTRES = ["gres/gpu=10", "gres/gpu=-1"]}
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return larch_site(tmp_path_factory.mktemp("larch"), *FILES, more=NIGHTLY)


def replayed(*arguments):
    done = command("replay", *arguments, "--format", "json")
    assert done.code == 0, done.err
    return json.loads(done.out)


def assert_as_in_the_manual(page, site):
    assert examples(page, "text")
    for block in examples(page, "text"):
        line, _, shown = block.partition("\n")
        done = command(*line.removeprefix("$ corehours ").split(), "--site", site)
        assert done.code == 0 and not not_printed(shown, done.err + done.out), done.err + done.out


def real_wait(run, partition):
    (row,) = (
        row
        for row in expected_rows("waits", run)
        if (row["partition"], row["model_asked"]) == (partition, "all")
    )
    return float(row["mean_wait"])


@pytest.mark.parametrize(
    ("what_if", "run", "tolerance"),
    [
        (["--policy", "slurm"], "base", 0.07),
        (["--add-nodes", "2:ga01"], "more", 0.15),
        (["--nodes"], "more", 0.15),
    ],
)
def test_the_waits_are_near_the_real_ones(site, what_if, run, tolerance):
    listing = [captured("scontrol/node.txt", "more")] if what_if == ["--nodes"] else []
    (overall,) = replayed("--site", site, *what_if, *listing)
    queues = {row["queue"]: row for row in replayed("--site", site, *what_if, *listing, "--by", "queue")}
    for row, partition in ((overall, "all"), (queues["gpu"], "gpu")):
        assert row["mean_wait_seconds"] == pytest.approx(real_wait(run, partition), rel=tolerance)
        assert row["recorded_mean_wait_seconds"] == pytest.approx(real_wait("base", partition), abs=0.01)
        assert row["lowest_mean_wait_seconds"] < row["mean_wait_seconds"] < row["highest_mean_wait_seconds"]
    assert (overall["jobs"], overall["never_started"]) == (347, 0)
    assert (overall["nodes"], overall["gpus"]) == ((14, 16) if run == "base" else (16, 24))


def test_the_manual_shows_what_is_printed(site, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert_as_in_the_manual("replay-slurm.md", site)


def test_the_first_jobs_for_any_gpu_get_the_nodes_that_slurm_gave(site):
    rows = query(
        site,
        """
        SELECT j.node_list, r.node_list FROM replay_jobs j JOIN job_runs r USING (run_id)
        WHERE what_if = 'add 0:ga01, account.vision.GrpTRES=gres/gpu=10' AND j.job_id IN ('17', '26', '47')
        """,
    )
    assert len(rows) == 3 and all(replayed == real for replayed, real in rows)


def test_the_limits_that_held_jobs_are_those_that_squeue_named(site):
    rows = replayed("--site", site, "--why")
    # squeue.txt has AssocGrpGRES, QOSMaxGRESPerUser and QOSMaxJobsPerUserLimit.
    assert {row["detail"] for row in rows if row["cause"] == "limit"} >= {
        "GrpTRES=gres/gpu=10 of account vision",
        "MaxTRESPerUser=gres/gpu=6 of QOS normal",
        "MaxJobsPerUser=2 of QOS high",
    }
    # At most 240 of the 528 CPUs were ever in use, against all GPUs and nearly all memory.
    hours = {
        cause: sum(r["wait_hours"] for r in rows if r["cause"] == cause)
        for cause in ("cores", "gpus", "memory")
    }
    assert 10 * hours["cores"] < min(hours["gpus"], hours["memory"])


def test_files_give_what_a_site_gives_and_the_error_comes_first(site, tmp_path):
    options = ("--add-nodes", "1,2:ga01", "--repeats", 2)
    files = (*map(captured, FILES), "--timezone", "Europe/Berlin")
    assert replayed(*files, *options) == replayed("--site", site, *options)
    done = command(
        "replay", "--site", site, *options, "--chart", tmp_path / "c.html", "--jobs-out", tmp_path / "j.csv"
    )
    assert done.err.startswith("The baseline's mean wait is") and "  gpu, 100 jobs: " in done.err
    assert [line.split("  ")[0] for line in done.out.splitlines()[-3:]] == [
        "as recorded",
        "add 1:ga01",
        "add 2:ga01",
    ]
    assert '"x":[14,15,16]' in (tmp_path / "c.html").read_text()
    with (tmp_path / "j.csv").open() as file:
        assert any("ga01+2" in row["node_list"] for row in csv.DictReader(file))


def test_the_pool_is_still_the_default_and_points_to_slurm(site):
    done = command("replay", "--site", site)
    assert done.out.splitlines()[1].startswith("easy ") and "`--policy slurm`" in done.err
    both = replayed("--site", site, "--policy", "easy,slurm", "--repeats", 1)
    assert [(row["policy"], row["baseline_policy"]) for row in both] == [("slurm", "slurm"), ("easy", "easy")]
    for options, message in (
        (("--policy", "easy", "--load", "+5%"), "--load: it works only with the policy slurm"),
        (("--policy", "slurm", "--cores", "9"), "add or remove nodes instead"),
        (("--load", "20"), "write it like +20%"),
    ):
        done = command("replay", "--site", site, *options)
        assert done.code == 2 and message in done.err


def test_nightly_what_ifs_have_causes_that_add_up_to_the_waits(site):
    rows = query(
        site,
        """
        SELECT what_if, any_value(mean_wait_seconds * (jobs - never_started)), sum(wait_hours) * 3600,
            coalesce(sum(wait_hours) FILTER (detail LIKE 'GrpTRES=gres/gpu=10 %'), 0) > 0, any_value(notes)
        FROM replay_results JOIN replay_waits USING (replay, what_if) GROUP BY ALL ORDER BY ALL
        """,
    )
    assert len(rows) == 4
    for what_if, waited, explained, is_held, notes in rows:
        assert explained == pytest.approx(waited) and is_held == what_if.endswith("=10")
        assert notes.startswith("The baseline's mean wait is")


def test_no_job_runs_into_a_reservation(tmp_path):
    shutil.copytree(
        DEMO_CAPTURES / "alder", tmp_path / "dumps/alder", ignore=shutil.ignore_patterns("cluster.toml")
    )
    config = (DEMO_CAPTURES / "alder/cluster.toml").read_text()
    build(make_site(tmp_path, f'{config}\n[replays.r]\ncluster = "alder"\npolicy = "slurm"\nrepeats = 1\n'))
    ((pairs, overlaps),) = query(
        tmp_path,
        """
        SELECT count(*), count(*) FILTER (j.start_time < r.end_time AND j.finish_time > r.start_time)
        FROM replay_jobs j JOIN reservation_nodes r ON list_contains(string_split(j.node_list, ','), r.node)
        WHERE r.reservation_id != 'gpu_cores'  -- It has only some of its node's cores.
        """,
    )
    assert pairs > 0 and overlaps == 0
    # These reservations were made while the jobs ran, and must not hold back those that came before.
    ((wait, recorded),) = query(
        tmp_path, "SELECT mean_wait_seconds, recorded_mean_wait_seconds FROM replay_results"
    )
    assert wait == pytest.approx(recorded, abs=15)
    assert_as_in_the_manual("why-is-my-job-waiting.md", tmp_path)


def test_a_what_if_that_shuts_jobs_out_does_not_pass_for_a_gain(site, tmp_path):
    options = ("--remove-nodes", "1,2:ga01", "--repeats", 1, "--chart", tmp_path / "c.html")
    done = command("replay", "--site", site, *options)
    (asked,) = (row["jobs"] for row in expected_rows("waits", "base") if row["model_asked"] == "a100")
    assert f"leave out {asked} jobs that could no longer run" in done.err
    assert f"remove 2:ga01 ({asked} jobs cannot run)" in done.out
    assert "against the number of nodes" not in (tmp_path / "c.html").read_text()
