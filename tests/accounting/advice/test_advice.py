"""Advice for synthetic work, by the rules of docs/advice.md worked out by hand, and on a real log."""

import pytest

from benchmarks.backtest import backtest, runs_of
from corehours.accounting.advice.steps import advice_rows
from corehours.core.settings.advice import Advice
from corehours.core.settings.reading import ReadingSettings
from corehours.readers.advised import AdvisedRequest
from corehours.readers.registry import scheduler_named
from corehours.schemas.arrow import conform
from corehours.store.catalogue import Key
from corehours.store.parquet import write_part
from tests.support.files import shared
from tests.support.job_csv import csv_of, saved
from tests.support.jobs import DAY, HOUR, JANUARY
from tests.support.sites import build, command, make_site, one_cluster

RUN = {"user_name": "ann", "account": "lab", "state": "completed", "num_cores": 16, "num_hosts": 1}
RUN |= {"max_mem_gb": 64, "peak_mem_gb": 4, "time_limit_seconds": 24 * HOUR, "run_seconds": HOUR}
RUN |= {"cpu_seconds": 15 * HOUR}
TIMEOUT = {"state": "timeout", "run_seconds": 24 * HOUR}
TEN = [{}] * 10


def work(*changes):
    rows = [RUN | {"job_id": str(n), "job_name": f"sim_{n}"} | own for n, own in enumerate(changes)]
    for number, row in enumerate(rows):
        start = JANUARY + row.pop("day", number) * DAY
        row |= {"submit_time": start, "start_time": start, "finish_time": start + row["run_seconds"]}
    return rows


def advised(folder, changes):
    rows = work(*changes)
    columns = {name: [row.get(name) for row in rows] for name in {name for row in rows for name in row}}
    part = write_part(folder, "job_runs", Key("c", "2026-01"), [conform("job_runs", columns)])
    found = advice_rows([part], part.bounds["finish_time"][1], Advice(), "slurm", ReadingSettings())
    return found["request_advice"].to_pylist()


@pytest.mark.parametrize(
    ("changes", "flags"),
    [
        (TEN, ["--mem=6G --time=01:30:00"]),
        (TEN[1:], []),
        ([*TEN[1:], *[{"state": "failed", "run_seconds": 5}] * 20], []),
        (
            [*TEN, {"state": "cancelled", "run_seconds": 4 * HOUR, "peak_mem_gb": 10}],
            ["--mem=15G --time=06:00:00"],
        ),
        ([{"day": -100, "run_seconds": 20 * HOUR}, *TEN], ["--mem=6G --time=01:30:00"]),
        (
            [{"run_seconds": 23 * HOUR, "peak_mem_gb": 60, "cpu_seconds": None}] * 10,
            ["--mem=64G --time=1-00:00:00"],
        ),
        ([{"peak_mem_gb": 70.5}] * 10, ["--mem=71G --time=01:30:00"]),
        ([*TEN, {"job_name": "fit", "run_seconds": 9 * HOUR}], ["--mem=6G --time=01:30:00"]),
        # Kills push the advice up, also for the same jobs with another request.
        ([*TEN, TIMEOUT], ["--mem=6G --time=1-12:00:00"]),
        ([*TEN, TIMEOUT | {"state": "failed"}], ["--mem=6G --time=1-12:00:00"]),
        ([TIMEOUT] * 10, ["--time=1-12:00:00"]),
        ([*TEN, {"state": "out_of_memory", "peak_mem_gb": 1}], ["--mem=96G --time=01:30:00"]),
        (
            [*TEN, {"state": "timeout", "time_limit_seconds": 2 * HOUR, "run_seconds": 2 * HOUR}],
            ["--time=03:00:00", "--mem=6G --time=03:00:00"],
        ),
        ([*TEN, {"state": "failed", "steps_out_of_memory": 1}], ["--mem=96G --time=01:30:00"]),
        ([*TEN, {"state": "cancelled", "peak_mem_gb": 64}], ["--mem=96G --time=01:30:00"]),
        # A whole node or slot, of which little was asked for.
        ([{"requested_resources": "cpu=1,mem=5120M", "cpu_seconds": HOUR}] * 10, ["--time=01:30:00"]),
        ([{"requested_resources": "cpu=16,mem=32G,node=1"}] * 10, ["--mem=6G --time=01:30:00"]),
        # Memory that is not known on each host gives no advice.
        ([{"peak_mem_gb": None}] * 10, ["--time=01:30:00"]),
        ([{"peak_mem_basis": "one_task"}] * 10, ["--time=01:30:00"]),
        ([{"num_hosts": 2}] * 10, ["--time=01:30:00"]),
        ([{"num_hosts": 2, "host_peak_mem_gb": 3}] * 10, ["--mem=5G --time=01:30:00"]),
        ([{"run_seconds": 20}] * 10, ["--time=00:15:00"]),
        # On fewer cores, a run may take its CPU time on top of its hour.
        ([{"cpu_seconds": HOUR}] * 10, ["--ntasks=1 --cpus-per-task=1 --mem=6G --time=02:00:00"]),
        ([{"cpu_seconds": 4 * HOUR}] * 10, ["--ntasks=1 --cpus-per-task=5 --mem=6G --time=01:50:00"]),
        (
            [{"cpu_seconds": HOUR, "peak_mem_gb": None}] * 10,
            ["--ntasks=1 --cpus-per-task=1 --mem=64G --time=02:00:00"],
        ),
        ([{"cpu_seconds": HOUR, "num_tasks": 16}] * 10, ["--mem=6G --time=01:30:00"]),
        ([*[{"cpu_seconds": HOUR}] * 10, TIMEOUT], ["--mem=6G --time=1-12:00:00"]),
    ],
)
def test_the_rules(tmp_path, changes, flags):
    assert [row["flags"] for row in advised(tmp_path, changes)] == flags


@pytest.mark.parametrize(
    ("scheduler", "request_text", "resources", "settings", "expected"),
    [
        (
            *("pbs", "select=1:ncpus=16:mem=64gb:ngpus=1:model=x place=pack", "", {}),
            "-l select=1:ncpus=2:mem=6gb:ngpus=1:model=x -l walltime=25:30:00",
        ),
        ("pbs", "select=16:ncpus=1", "", {}, "-l select=1:ncpus=2:ngpus=1:mem=6gb -l walltime=25:30:00"),
        ("pbs", "nodes=1:ppn=16:gpus=1", "", {}, "-l nodes=1:ppn=2:gpus=1 -l mem=6gb -l walltime=25:30:00"),
        (
            "gridengine",
            "-l mem_free=4G -pe smp* 16",
            "mem_free=4G",
            {},
            "-pe 'smp*' 2 -l mem_free=3G -l h_rt=25:30:00",
        ),
        (
            "gridengine",
            "-l h_vmem=64G -pe smp 16",
            "h_vmem=64G",
            {},
            "-pe smp 2 -l h_vmem=6G -l h_rt=25:30:00",
        ),
        ("lsf", "", "", {}, '-n 2 -R "rusage[mem=6144]" -W 25:30'),
        (
            "lsf",
            "",
            "",
            {"lsf_memory_unit": "GB", "lsf_memory_scope": "slot"},
            '-n 2 -R "rusage[mem=3]" -W 25:30',
        ),
        ("accelerator", "CORES/16 RAM/65536 License:a", "", {}, "-r 'CORES/2 RAM/6144 License:a'"),
        ("cleo", "", "", {}, "-maxtime 1530"),
    ],
)
def test_each_schedulers_flags(scheduler, request_text, resources, settings, expected):
    request = AdvisedRequest(2, 6, 25.5 * HOUR, 1, 1, False, 16, 64, request_text, resources)
    assert " ".join(scheduler_named(scheduler).flags(request, ReadingSettings(**settings))) == expected


@pytest.mark.parametrize(
    ("scheduler", "hosts", "request_text", "expected"),
    [
        ("pbs", 1, "select=2:ncpus=8:mpiprocs=8:model=x", "-l select=2:ncpus=8:mpiprocs=8:model=x:mem=3gb"),
        ("pbs", 2, "select=2:ncpus=8:mem=32gb", "-l select=2:ncpus=8:mem=6gb"),
        ("pbs", 2, "select=4:ncpus=4", ""),
        ("pbs", 1, "select=1:ncpus=8:model=x+1:ncpus=8", ""),
        ("gridengine", 1, "-l s_rt=3600", "-l h_vmem=384M -l s_rt=02:00:00"),
        ("gridengine", 1, "-l h_rt=1:00:00,s_rt=3300", "-l h_vmem=384M -l h_rt=02:00:00,s_rt=01:55:00"),
    ],
)
def test_flags_keep_the_shape_of_the_request(scheduler, hosts, request_text, expected):
    request = AdvisedRequest(16, 6, 2 * HOUR, hosts, 0, False, 16, 64, request_text, "")
    flags = scheduler_named(scheduler).flags(request, ReadingSettings())
    assert " ".join(flag for flag in flags if "walltime" not in flag) == expected


def test_the_command_ranks_by_saving_and_a_job_shows_its_advice(tmp_path):
    serial = {"user_name": "bob", "account": "fab", "cpu_seconds": HOUR}
    right = {"user_name": "cy", "peak_mem_gb": 60, "time_limit_seconds": 1.25 * HOUR}
    saved(
        make_site(tmp_path, one_cluster("csv", "jobs.csv")),
        csv_of(*work(*TEN, *[serial] * 12, *[right] * 10)),
    )
    build(tmp_path)

    def ask(*more):
        return command("advice", "--site", tmp_path, *more)

    names = (
        "user_name",
        "runs",
        "saved_core_hours",
        "saved_memory_gb_hours",
        "saved_limit_core_hours",
        "saving",
    )
    assert [[row[name] for name in names] for row in ask("--format", "json").json] == [
        ["bob", 12, 15 * 12, 58 * 12, 22 * 16 * 12, 15 * 12 + 58 * 12 / 4],
        ["ann", 10, 0, 58 * 10, 22.5 * 16 * 10, 58 * 10 / 4],
    ]
    assert [row["user_name"] for row in ask("--account", "lab", "--format", "json").json] == ["ann"]
    assert "1 core, not 16; 6 GiB, not 64; 2 h, not 24 h" in ask("--user", "bob").out
    assert "1 request that should stay" in ask("--user", "cy").err
    assert (ask("--user", "eve").code, "'eve'" in ask("--user", "eve").err) == (2, True)
    page = command("job", "3", "--site", tmp_path).out
    assert "6 GiB, not 64; 1 h 30 min, not 24 h" in page and "From 10 runs" in page
    assert "the same again" in command("job", "30", "--site", tmp_path).out


def test_advice_kills_few_later_runs_of_a_real_log():
    ours, _ = backtest(runs_of(shared("public/xdmod/phillips.log.gz")), most_cut_offs=12)
    assert ours.advised > 1000 and ours.killed < 0.02 * ours.advised and ours.removed > 0.5
