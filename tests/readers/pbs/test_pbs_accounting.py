"""The traps of PBS and Torque logs. Lines are synthetic, but for Open XDMoD's samples."""

import json

import pytest

from corehours.accounting.jobs.direct import read_file
from corehours.core.errors import InputError
from corehours.core.settings.reading import Limits
from tests.support.files import shared
from tests.support.pbs import T, ended, line, log, pick, queued, started
from tests.support.reading import read, read_in_chunks, runs
from tests.support.sites import build, contents, make_site, one_cluster, query

TORQUE = f"user=ann group=lab queue=batch ctime={T} qtime={T} etime={T} start={T + 60}"


def torque_end(folder, text, job="7.head", **settings):
    path = log(folder, line(160, "E", job, f"{TORQUE} end={T + 160} {text}"))
    (row,) = read_file(path, validate=False).table().to_pylist() if not settings else runs(path, **settings)
    return row


def test_xdmod_samples():
    found = read(shared("public/xdmod/pbs/input/accounting-logs.log"))
    expected = list(json.loads(shared("public/xdmod/pbs/output/accounting-logs.json").read_text()).values())
    # XDMoD counts line 9's two vnodes as CPUs, though it has ncpus=48, and misses line 8's gpu=2.
    expected[8]["resources_used_cpus"], expected[7]["resources_used_gpus"] = 48, 2
    # Line 6 has no exec_host, so XDMoD gives no size. It asked for 1:ppn=28.
    expected[5] |= {"resources_used_cpus": 28, "resources_used_nodes": 1}
    rows = found.table().to_pylist()
    assert len(rows) == len(expected) == 9
    for row, peer in zip(rows, expected, strict=True):
        times = [row[f"{name}_time"].timestamp() for name in ("submit", "start", "finish")]
        assert times == [int(peer[name]) for name in ("ctime", "start", "end")]
        for ours, theirs in {
            "job_id": "job_id",
            "user_name": "user",
            "group_name": "groupname",
            "queue": "queue",
            "job_name": "jobname",
            "account_string": "account",
            "node_list": "node_list",
            "num_cores": "resources_used_cpus",
            "num_hosts": "resources_used_nodes",
            "cpu_seconds": "resources_used_cput",
            "time_limit_seconds": "resource_list_walltime",
        }.items():
            assert row[ours] == peer.get(theirs), ours
        assert (row["exit_status"], row["num_gpus"]) == (
            int(peer["exit_status"]),
            int(peer["resources_used_gpus"]),
        )
        assert (row["run_seconds"] if row["run_seconds"] is not None else times[2] - times[1]) == peer[
            "resources_used_walltime"
        ]
        if peer.get("resources_used_mem"):
            assert row["peak_mem_gb"] * 2**30 == peer["resources_used_mem"]


@pytest.mark.parametrize(
    ("text", "cores", "hosts"),
    [
        ("exec_host=h/0+h/1+g/0", 3, 2),
        ("exec_host=h-1/0-3,8+g/2-3", 7, 2),
        ("exec_host=h/0*13+h/1*13", 26, 1),
        ("exec_host=h/0 Resource_List.ncpus=8", 8, 1),
        ("exec_host=h/0-3 Resource_List.ncpus=1", 4, 1),
        ("exec_host=h/0*0 exec_vnode=(h[0]:ncpus=6+h[1]:ncpus=2)", 8, 1),
        ("Resource_List.nodes=2:ppn=4+big:ppn=16", 24, 3),
        ("Resource_List.select=2:ncpus=4+1:mem=1gb", 9, None),
    ],
)
def test_slots_are_not_nodes(tmp_path, text, cores, hosts):
    row = torque_end(tmp_path, text)
    assert (row["num_cores"], row["num_hosts"]) == (cores, hosts)


@pytest.mark.parametrize(
    ("text", "gpus"),
    [
        ("Resource_List.ngpus=3", 3),
        ("Resource_List.nodes=2:ppn=4:gpus=2:shared", 4),
        ("exec_gpus=h-gpu/0+h-gpu/1+g-gpu/0", 3),
        ("exec_vnode=(h:ncpus=1:ngpus=2)+(g:ncpus=1:ngpus=1)", 3),
        ("Resource_List.nodes=1:gpu", 0),
    ],
)
def test_gpus(tmp_path, text, gpus):
    assert torque_end(tmp_path, f"exec_host=h/0 {text}")["num_gpus"] == gpus


def test_gpus_in_a_resource_of_the_sites_own(tmp_path):
    assert (
        torque_end(tmp_path, "exec_host=h/0 Resource_List.a100=2", pbs_gpu_resource="a100")["num_gpus"] == 2
    )


@pytest.mark.parametrize(
    ("text", "gib"),
    [
        ("Resource_List.mem=1073741824", 1),
        ("Resource_List.mem=256MW", 2),
        ("Resource_List.pmem=512mb", 2),
        ("exec_vnode=(h:mem=1048576kb:ncpus=2)+(h:ncpus=2:mem=2gb)", 3),
        ("", None),
    ],
)
def test_memory(tmp_path, text, gib):
    assert torque_end(tmp_path, f"exec_host=h/0-3 {text}")["max_mem_gb"] == gib


def test_durations_of_mixed_forms(tmp_path):
    row = torque_end(
        tmp_path, "Resource_List.walltime=100:00:00 resources_used.cput=75 resources_used.walltime=01:40"
    )
    assert pick([row], "time_limit_seconds", "cpu_seconds", "run_seconds") == [(360_000, 75, 100)]


@pytest.mark.parametrize(
    ("job", "identity"),
    [("7", ("7", None)), ("7[3].a.b", ("7", 3)), ("7[0]", ("7", 0)), ("7-3.head-1", ("7", 3))],
)
def test_ids(tmp_path, job, identity):
    assert pick([torque_end(tmp_path, "", job)], "job_id", "task_id") == [identity]


@pytest.mark.parametrize(
    ("text", "name", "account"),
    [
        ("jobname=a=b:c+d account=x;y", "a=b:c+d", "x;y"),
        ("""jobname='say "hi" user=bob' account="a queue=b\"""", 'say "hi" user=bob', "a queue=b"),
        ("jobname=my first job account=dept 7 session=1", "my first job", "dept 7"),
        ("jobname=it's account=o'neil", "it's", "o'neil"),
    ],
)
def test_free_text_and_torques_account(tmp_path, text, name, account):
    row = torque_end(tmp_path, text)
    assert pick([row], "job_name", "account", "user_name", "queue") == [(name, account, "ann", "batch")]


@pytest.mark.parametrize(
    ("text", "state", "signal"),
    [
        ("Exit_status=265", "failed", 9),
        ("Exit_status=271", "cancelled", 15),
        ("Exit_status=271 Resource_List.walltime=60 resources_used.walltime=100", "timeout", 15),
        ("Exit_status=-11", "timeout", None),
        ("Exit_status=-11 project=p", "failed", None),
        ("Exit_status=-27 project=p", "out_of_memory", None),
        ("", "unknown", None),
    ],
)
def test_states(tmp_path, text, state, signal):
    assert pick([torque_end(tmp_path, text)], "state", "exit_signal") == [(state, signal)]


def test_a_rerun_written_twice_and_without_its_code(tmp_path):
    rerun = line(100, "R", text=ended(0, 100, status=0))
    path = log(tmp_path, rerun, rerun, line(500, "E", text=ended(200, 500)))
    assert pick(runs(path), "state", "run_seconds") == [("requeued", 100), ("completed", 300)]


def test_a_failed_start_does_not_hide_the_run_of_the_same_second(tmp_path):
    path = log(tmp_path, line(0, "R", text=ended(0, 0, status=-3)), line(90, "E", text=ended(0, 90)))
    assert pick(runs(path), "state", "run_seconds") == [("completed", 90)]


def test_torques_bare_records(tmp_path):
    path = log(
        tmp_path,
        line(0, "Q", text="queue=route"),
        line(1, "Q", text="queue=workq"),
        line(2, "Q", "8.head", "queue=batch"),
        line(3, "Q", "9.head", "queue=batch"),
        line(10, "S", text=started(10)),
        line(50, "D", "8.head", "requestor=ann@login"),
        line(100, "R"),
        line(100, "S", text=started(100)),
        line(300, "E", text=ended(100, 300)),
    )
    assert pick(runs(path), "job_id", "state", "submit_time", "finish_time", "run_seconds") == [
        ("8", "cancelled", 2, 50, None),
        ("9", "pending", 3, None, None),
        ("7", "requeued", 0, 100, 90),
        ("7", "completed", 0, 300, 200),
    ]


def test_a_number_that_is_reused(tmp_path):
    later = 90 * 86400
    path = log(
        tmp_path,
        line(100, "E", text=ended(0, 100, status=1)),
        line(later, "Q", text="queue=batch"),
        line(later + 5, "D"),
        line(2 * later + 9, "E", text=ended(2 * later, 2 * later + 9, submit=2 * later)),
    )
    assert pick(runs(path), "state", "submit_time") == [
        ("failed", 0),
        ("cancelled", later),
        ("completed", 2 * later),
    ]


def test_no_time_is_not_1970(tmp_path):
    never = f"user=ann ctime={T} qtime={T} etime=0 start=0 end={T + 9} Exit_status=0"
    path = log(tmp_path, line(9, "E", text=never), line(9, "E", "8[].head", never))
    assert pick(runs(path), "job_id", "state", "eligible_time", "start_time") == [
        ("7", "cancelled", None, None)
    ]


def test_a_job_never_closed_accrues_only_what_was_reported(tmp_path):
    lines = [line(0, "S", text=started(0)), line(0, "S", "8.head", started(0))]
    lines += [line(70, "z", "8.head", "resources_used.walltime=00:01:00"), line(10**7, "L", "license", "x")]
    assert sorted(pick(runs(log(tmp_path, *lines)), "job_id", "state", "run_seconds", "finish_time")) == [
        ("7", "running", 0, None),
        ("8", "suspended", 60, None),
    ]


def test_an_array_that_waits_is_deleted_or_loses_a_task(tmp_path):
    lines = [line(0, "Q", "7[].head", queued(more="array_indices=0-20:5%2"))]
    assert pick(runs(log(tmp_path, *lines)), "task_range", "state") == [("0-20:5%2", "pending")]
    lines += [line(5, "D", "7[10].head"), line(9, "E", "7[0].head", ended(1, 9)), line(20, "D", "7[].head")]
    assert set(pick(runs(log(tmp_path, *lines)), "task_id", "task_range", "state", "user_name")) == {
        (0, None, "completed", "ann"),
        (10, None, "cancelled", "ann"),
        (None, "5,15-20:5", "cancelled", "ann"),
    }


def test_the_repeated_hour(tmp_path):
    submit = 1_793_505_600  # Midnight in New York, on the night that 01:00 to 02:00 comes twice.
    lines = [f"11/01/2026 00:00:00;Q;{job}.head;user=ann ctime={submit}\n" for job in (1, 2)]
    path = log(tmp_path, *lines, "11/01/2026 01:40:00;D;1.head;\n", "11/01/2026 01:10:00;D;2.head;\n")
    finishes = {
        row["job_id"]: row["finish_time"].timestamp() for row in runs(path, timezone="America/New_York")
    }
    assert finishes == {"1": submit + 6000, "2": submit + 7800}
    assert read_in_chunks(path, 20, "America/New_York") == read_in_chunks(path, 9999, "America/New_York")


def test_a_job_over_two_months_read_night_by_night(tmp_path):
    def phase(cores, walltime, cput):
        return started(
            600, cores=cores, more=f"resources_used.cput={cput} resources_used.walltime={walltime}"
        )

    nights = [
        [line(0, "Q", text=queued(cores=12)), line(1, "Q", "8.head", queued(1))],
        [line(600, "S", text=started(600, cores=12))],
        [line(9000, "u", text=phase(12, 8400, 100)), line(9000, "c", text=started(600, cores=8))],
        [line(10_000, "u", text=phase(8, 1000, 150)), line(10_000, "c", text=started(600, cores=4))],
        # A third phase's walltime is wrong as the server writes it.
        [line(12_000, "e", text=phase(4, 11_400, 170)), line(12_000, "D", "8.head")],
        [line(12_000, "E", text=ended(600, 12_000, cores=12, walltime=2000, more="resources_used.cput=170"))],
    ]
    logs = tmp_path / "logs"
    logs.mkdir()
    site = make_site(tmp_path / "site", one_cluster("pbs", logs))
    for number, lines in enumerate(nights):
        log(logs, *lines, name=str(number))
        if number in (2, 5):
            build(site)
    columns = "month, job_id, state, num_cores, run_seconds, cpu_seconds"
    assert query(site, f"SELECT {columns} FROM job_runs ORDER BY job_id, start_time") == [
        ("2026-01", "7", "resized", 12, 8400, 100),
        ("2026-02", "7", "resized", 8, 1000, 50),
        ("2026-02", "7", "completed", 4, 2000, 20),
        ("2026-01", "8", "cancelled", 4, None, None),
    ]
    hours = query(site, "SELECT sum(core_hours) FROM usage_daily GROUP BY date ORDER BY date")
    assert [day for (day,) in hours] == pytest.approx([12 * 6600 / 3600, (12 * 1800 + 8000 + 8000) / 3600])
    nightly = contents(site)
    build(site, full=True)
    assert contents(site) == nightly


def test_bad_lines_and_fields(tmp_path):
    good = line(100, "E", text=ended(0, 100))
    path = log(
        tmp_path,
        good,
        "\n",
        "noise\n",
        line(1, "E", "x.head", ended(0, 1)),
        line(1, "E", "9.head", started(0)),
        good[:90] + good,
        line(1, "E", "10.head", ended(0, 1, cores=10**9)),
        line(1, "E", "11.head", ended(0, 250_000_000_000, walltime=1)),
        line(1, "W", "12.head"),
        line(5, "E", "13.head", ended(0, 5, more="resources_used.cput=soon")),
        good[:-40],
    )
    path.write_bytes(path.read_bytes().replace(b"user=ann", b"user=ren\xe9"))
    found = read(path)
    assert [rejection.line for rejection in found.batch.rejected] == [3, 4, 5, 6, 7, 8]
    assert found.batch.skipped == {"unknown record type": 1, "unfinished last line": 1}
    assert found.batch.warnings[
        "resources_used.cput cannot be read and was left out. Check the value in the file"
    ] == (1, 10)
    assert pick(found.table().to_pylist(), "job_id", "user_name", "cpu_seconds") == [
        ("7", "rené", None),
        ("7", "rené", None),
        ("13", "rené", None),
    ]


def test_too_many_fields(tmp_path):
    path = log(tmp_path, line(0, "D"), line(0, "Q", text=queued(more="a=b " * 50)))
    with pytest.raises(InputError, match=r"2.*more than 40 fields.*max_fields"):
        read_file(path, limits=Limits(max_fields=40))


def test_a_walltime_counted_from_1970_is_a_job_that_never_started(tmp_path):
    text = f"user=ann ctime={T} start=0 end={T + 9} Exit_status=-1 resources_used.walltime={T + 9}"
    assert pick(runs(log(tmp_path, line(9, "E", text=text))), "state", "start_time", "run_seconds") == [
        ("failed", None, None)
    ]


def test_a_cray_job_is_as_wide_as_its_request(tmp_path):
    text = "exec_host=login1/3 Resource_List.mppwidth=600 Resource_List.mppdepth=2"
    assert torque_end(tmp_path, text)["num_cores"] == 1200
