"""lsb.acct: public samples against bacct and Open XDMoD, and the traps in synthetic records."""

import json
import re

import pytest

from corehours.accounting.jobs.direct import read_file
from corehours.core.amounts import Amount, read_amounts
from corehours.core.errors import InputError
from corehours.core.settings.reading import Limits, ReadingSettings
from corehours.readers.driver import file_source
from corehours.readers.registry import recognise
from tests.support.files import shared
from tests.support.fuzzing import check_cuts, check_damage
from tests.support.lsf import record
from tests.support.pbs import T, log, pick
from tests.support.reading import read, runs


def parsed(folder, *texts, **settings):
    return (
        read_file(log(folder, *texts), "UTC", ReadingSettings(**settings), validate=False).table().to_pylist()
    )


def test_jobs_agree_with_bacct():
    folder = shared("public/lsf/cluster-87")
    rows = {row["job_id"]: row for row in runs(folder / "lsb.acct", folder / "lsb.acct.16")}
    reports = re.split(r"\n(?=Job <\d+>, User)", (folder / "bacct-l.txt").read_text())[1:]
    assert len(rows) == 87
    assert {re.match(r"Job <(\d+)>", report)[1] for report in reports} == set(rows)
    for report in reports:
        job, *names = re.match(
            r"Job <(\d+)>, User <(.*?)>.*Project <(.*?)>, Status <(\w+)>, Queue <(.*?)>", report
        ).groups()
        row = rows[job]
        assert [row["user_name"], row["account"], row["scheduler_state"][:4], row["queue"]] == names
        cpu, wait, turnaround, _, _, memory, _ = re.search(r"CPU_T.*\n(.*)", report)[1].split()
        assert row["cpu_seconds"] == pytest.approx(float(cpu), abs=0.0051)
        assert row["wait_seconds"] == int(wait)
        assert (row["finish_time"] - row["submit_time"]).total_seconds() == int(turnaround)
        unit, within = (1, 0.1) if memory.endswith("G") else (1024, 1)
        assert (row["peak_mem_gb"] or 0) * unit == pytest.approx(float(memory[:-1]), abs=within)
        slots, hosts = re.search(r"Allocated (\d+) Slot\(s\) on Host\(s\) (<.*?>),", report).groups()
        assert row["num_cores"] == int(slots)
        assert set(row["node_list"].split(",")) == set(re.findall(r"<(.*?)>", hosts))
    # bacct's summary. Its report has job 101, which waited a second, twice.
    totals = [
        sum(row[name] for row in rows.values()) for name in ("run_seconds", "wait_seconds", "cpu_seconds")
    ]
    assert totals == pytest.approx([6001, 4274 - 1, 28.6], abs=0.05)
    assert sum(row["state"] == "completed" for row in rows.values()) == 45


@pytest.mark.parametrize(
    ("version", "count", "first"),
    [
        ("5.1", 1, ("699195", "raortega", 1, None, 294.49)),
        ("7.06", 5, ("447138", "string2", 1, None, 0.188971)),
        ("9.11-utf8", 1, ("404717", "anonuser", 128, 40368, 5794523.29)),
        ("9.13", 2, ("513431", "string2", 4, 8, 15.841591)),
        ("10", 23, ("908631", "OBFUSCATED", 1, None, None)),
    ],
)
def test_versions(version, count, first, tmp_path):
    path = shared(f"public/lsf/versions/lsb.acct.{version}")
    found = read(path)
    assert (found.batch.records, found.batch.kept, found.batch.warnings) == (count, count, {})
    rows = found.table().to_pylist()
    assert pick(rows, "job_id", "user_name", "num_cores", "run_seconds", "cpu_seconds")[0] == pytest.approx(
        first
    )
    (tmp_path / "unended").write_bytes(path.read_bytes().rstrip())
    assert read(tmp_path / "unended").table() == found.table()


def test_version_10_samples():
    rows = {
        row["job_id"]: row for row in runs(shared("public/lsf/versions/lsb.acct.10"), lsf_memory_unit="KB")
    }
    assert pick([rows["793595"]], "max_mem_gb", "licenses", "time_limit_seconds") == [
        (6, "xcelium_sc=1", 86400)
    ]
    assert pick([rows["819"]], "task_id", "task_range", "state") == [(None, "678-1000", "cancelled")]
    assert pick([rows["905984"]], "exit_status", "num_cores", "num_hosts") == [(130, 16, 1)]
    # It asked for two to three slots, and got three.
    assert rows["982457"]["num_cores"] == 3
    # Start 0 means that it never ran, whatever its run time says.
    assert pick([rows["203"]], "start_time", "run_seconds", "node_list") == [(None, None, None)]


def test_application_job_group_and_licence_project(tmp_path):
    named = record().replace('"/lab/ann" "" "" "" -1 ""', '"/lab/ann" "lp" "vcs" "post" -1 "/chip/dv"')
    rows = parsed(tmp_path, named, record(job=8))
    assert pick(rows, "application", "job_group", "license_project") == [
        ("vcs", "/chip/dv", "lp"),
        (None, None, None),
    ]


def test_xdmod_samples():
    found = read(shared("public/xdmod/lsf/input/accounting-logs.log"))
    expected = json.loads(shared("public/xdmod/lsf/output/accounting-logs.json").read_text())
    for row, peer in zip(found.table().to_pylist(), expected, strict=True):
        names = ("job_id", "user_name", "queue", "job_name", "node_list")
        assert pick([row], *names) == [tuple(peer[name] for name in names)]
        assert (row["project"], row["department"]) == (peer["project_name"], peer["charged_saap"])
        # XDMoD's walltime is CPU time. The job ran from its start to the record's time.
        assert row["cpu_seconds"] == pytest.approx(peer["walltime"])
        assert row["run_seconds"] == int(peer["event_time"]) - int(peer["start_time"])
        # The second line lists 8 slots, which could not have used this CPU time. It asked for at least 128.
        assert (row["num_cores"], row["time_limit_seconds"]) == (128, 43200)
    assert list(found.batch.warnings.values()) == [(1, 2)]


def test_lsb_events_is_no_input():
    assert recognise(file_source(shared("public/lsf/cluster-87/lsb.events")), "lsf") is None


def test_lists_and_slots(tmp_path):
    rows = parsed(
        tmp_path,
        record(asked=("x", "y"), hosts=("b", "a", "b")),
        record(hosts=("16*a", "4*b", "a")),
        record(hosts=("a",), allocated=("32*a",)),
        record(usage="2 a 1 0 2 3 b 1 0 2 3", run=90),
        record(usage='1 "a" 1 0 2 3 2 "k" "v" "l" "w"', run=90),
    )
    assert pick(rows, "num_cores", "num_hosts", "node_list", "run_seconds", "time_limit_seconds") == [
        (3, 2, "b,a", 100, 600),
        (21, 2, "a,b", 100, 600),
        (32, 1, "a", 100, 600),
        (1, 1, "a", 90, 600),
        (1, 1, "a", 90, 600),
    ]


def test_strings(tmp_path):
    rows = parsed(
        tmp_path,
        record(name='say ""hi"" 1 2', command="dir\\", rsv="ann#3"),
        record(name="./sim -p secret", command="./sim -p secret"),
        record(command='one\n""two""\n\n# three').replace(" 64 ", "  64 "),
        record()[:-1] + ' 0 1 "appended" "0.00"\n',
    )
    assert pick(rows, "job_name", "reservation_id", "qos", "source_line") == [
        ('say "hi" 1 2', "ann#3", "gold", 1),
        (None, None, "gold", 2),
        ("sim", None, "gold", 3),
        ("sim", None, "gold", 7),
    ]
    check_cuts(tmp_path / "log", tmp_path)


@pytest.mark.parametrize(
    ("request_", "settings", "gib", "gpus", "licences"),
    [
        ("select[mem>9] rusage[mem=2048.00]", {"lsf_memory_scope": "job"}, 2, 0, None),
        # IBM's "Enabling per-task memory reservation": by default, on each host where the job runs.
        ("rusage[mem=512]", {}, 1, 0, None),
        ("1*{rusage[mem=4096]} + 5*{rusage[mem=1024]}", {}, 5, 0, None),
        ("rusage[mem=2]", {"lsf_memory_unit": "GB", "lsf_memory_scope": "host"}, 4, 0, None),
        ("rusage[mem=1024]", {"lsf_memory_scope": "slot"}, 6, 0, None),
        ("rusage[mem=3GB/host]", {"lsf_memory_unit": "KB", "lsf_memory_scope": "slot"}, 6, 0, None),
        ("rusage[mem=(1024 4096):duration=(10)]", {}, 8, 0, None),
        ("1*{rusage[mem=4096]} + 5*{rusage[mem=1024]}", {"lsf_memory_scope": "slot"}, 9, 0, None),
        ("rusage[ngpus_physical=2.00,tmp=9]", {}, None, 4, None),
        ("rusage[ngpus_physical=1.00/task]", {}, None, 6, None),
        ("rusage[a=1.00:duration=1m:decay=0,b_2=3 || c=1]", {}, None, 0, "a=1,b_2=3"),
    ],
)
def test_requests(tmp_path, request_, settings, gib, gpus, licences):
    rows = runs(log(tmp_path, record(hosts=("4*a", "2*b"), request=request_)), **settings)
    assert pick(rows, "max_mem_gb", "num_gpus", "licenses") == [(gib, gpus, licences)]


def licence(name, amount, seconds=None):
    return Amount(name, amount, "probable_license", seconds=seconds)


RESERVATIONS = {
    "rusage[mem=5:tmp=9]": set(),
    "rusage[afs=1/task:b=2/host,c=3/job,d=4]": {
        licence("afs", 8),
        licence("b", 4),
        licence("c", 3),
        licence("d", 4),
    },
    "rusage[a=1:b=2:duration=1h, c=1:duration=2:decay=1, d=1:duration=30s, e=1]": {
        licence("a", 1, 3600),
        licence("b", 2, 3600),
        licence("c", 1, 120),
        licence("d", 1, 30),
        licence("e", 1),
    },
    "rusage[a=(5 2):duration=(10):decay=(0)]": {licence("a", 3, 600), licence("a", 2)},
    "rusage[a=(1 4 3):duration=(1m 1h 30s)]": {licence("a", 1, 3660), licence("a", 3, 3690)},
    "1*{rusage[a=3/task]} + 7*{rusage[a=1/task]}": {licence("a", 10)},
    "rusage[scratch_gb=500:pool=2TB:a100=1]": {
        Amount("scratch_gb", 500),
        Amount("pool", 2048),
        Amount("a100", 1),
    },
    "rusage[ngpus_physical=2:gmodel=K80#12G]": {Amount("gpu", 4, "gpu", "K80", is_request=True)},
}


def test_what_a_job_of_eight_tasks_on_two_hosts_reserves(tmp_path):
    # It is exclusive, and so has more slots than tasks.
    sizes = {"hosts": ("6*a", "2*b"), "allocated": ("16*a", "16*b")}
    rows = parsed(tmp_path, *(record(request=request, **sizes) for request in RESERVATIONS))
    assert [set(read_amounts(row["amounts"])) for row in rows] == list(RESERVATIONS.values())


def test_one_request_counts_by_the_size_of_each_run(tmp_path):
    jobs = [record(job=n, hosts=(f"{n}*a",), request="rusage[afs=1:scratch_gb=5]") for n in (2, 8)]
    rows = runs(log(tmp_path, *jobs), lsf_resource_scope="slot")
    assert sorted(pick(rows, "job_id", "licenses")) == [("2", "afs=2"), ("8", "afs=8")]


def test_states_and_the_wait_status(tmp_path):
    cases = [(32, 33280, 14), (32, 9, 16), (32, 35840, 5), (32, 256, 0), (192, 0, 0), (4, 0, 0)]
    rows = parsed(tmp_path, *(record(status=status, exit=code, reason=why) for status, code, why in cases))
    assert pick(rows, "state", "scheduler_state", "exit_status", "exit_signal") == [
        ("cancelled", "EXIT TERM_OWNER", 130, None),
        ("out_of_memory", "EXIT TERM_MEMLIMIT", None, 9),
        ("timeout", "EXIT TERM_RUNLIMIT", 140, None),
        ("failed", "EXIT", 1, None),
        ("completed", "DONE", 0, None),
        ("unknown", "4", 0, None),
    ]


def test_unmeasured_is_null_and_suspension_is_not_charged(tmp_path):
    rows = parsed(tmp_path, record(run=40, ineligible=4))
    assert pick(rows, "cpu_seconds", "peak_mem_gb", "ru_maxrss") == [(None, None, None)]
    assert pick(rows, "run_seconds", "suspended_seconds", "eligible_time") == [(40, 60, 4)]


def test_identity(tmp_path):
    requeued = record(status=32, reason=10)
    path = log(
        tmp_path,
        requeued,
        requeued,
        record(start=200, finish=300),
        record(submit=400, start=410, finish=420, index=1),
        record(submit=400, start=None, finish=500, hosts=(), status=32, index=-1, ranges="2 2 2 1 5 9 2"),
    )
    assert pick(runs(path), "task_id", "task_range", "state", "start_time") == [
        (None, None, "requeued", 10),
        (None, None, "completed", 200),
        (None, "2,5-9:2", "cancelled", None),
        (1, None, "completed", 410),
    ]


def test_other_and_bad_records(tmp_path):
    good = record()
    path = log(
        tmp_path,
        good,
        f'"EVENT_ADRSV_FINISH" "10.1" {T} 1\n',
        f'"JOB_RESIZE" "10.1" {T} 7\n',
        "\nnoise\n",
        good[: good.index("login")] + "\n",
        good.replace(' 1 "a" 64', ' 2 "a" 64'),
        good.replace(' 1 "a" 64', ' 999999999999 "a" 64'),
        record(hosts=("1000000000*a",)),
        good[:-60],
    )
    batch = read(path).batch
    assert (batch.kept, [rejection.line for rejection in batch.rejected]) == (1, [2, 3, 5, 6, 7, 8, 9])
    assert batch.skipped == {"unfinished last line": 1}


def test_too_many_fields(tmp_path):
    with pytest.raises(InputError, match=r"2.*more than 200 fields.*max_fields"):
        read_file(log(tmp_path, record(), record(hosts=["a"] * 99)), limits=Limits(max_fields=200))


def test_damage_chunks_and_nights(tmp_path):
    path = tmp_path / "all"
    path.write_bytes(b"".join(file.read_bytes() for file in sorted(shared("public/lsf/versions").iterdir())))
    check_cuts(path, tmp_path)
    check_damage(path, tmp_path, rounds=40)
