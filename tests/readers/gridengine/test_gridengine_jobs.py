import json
from collections import Counter

import pytest

from corehours.accounting.jobs.direct import merge_readings, read_file
from corehours.core.errors import InputError
from corehours.core.settings.reading import Limits, ReadingSettings
from tests.support.files import shared
from tests.support.fuzzing import mutated, torn_records
from tests.support.gridengine import BIRCH, GRIDENGINE, T, account, as_json, job_log, written
from tests.support.reading import read, read_in_chunks, read_on_two_nights, runs

ACCOUNTING, REPORTING = BIRCH / "accounting", BIRCH / "reporting"


def merged(*paths, **settings):
    readings = [read_file(path, settings=ReadingSettings(**settings), validate=False) for path in paths]
    return merge_readings(readings).to_pylist()


def content(rows):
    def plain(name, value):
        return round(value, 5) if isinstance(value, float) else None if name.startswith("source_") else value

    return [{name: plain(name, value) for name, value in row.items()} for row in rows]


def total(rows, name):
    return sum(row[name] or 0 for row in rows)


def records_of(path):
    return [line for line in path.read_text().splitlines() if not line.startswith("#")]


@pytest.fixture
def rows_for(tmp_path):
    return lambda *lines, **settings: merged(written(tmp_path / "log", *lines), **settings)


@pytest.fixture(scope="module")
def from_accounting():
    return runs(ACCOUNTING)


@pytest.fixture(scope="module")
def from_both():
    return runs(ACCOUNTING, REPORTING)


@pytest.mark.parametrize("cell, answers", [(BIRCH, GRIDENGINE), (GRIDENGINE / "measured",) * 2])
def test_usage_by_user_and_project_equals_qacct(cell, answers):
    rows = merged(cell / "accounting")
    listed = [line.split() for line in (answers / "qacct_o_P.txt").read_text().splitlines()[2:]]
    assert {(row["user_name"], row["account"] or "NONE") for row in rows} == {(o, p) for o, p, *_ in listed}
    for owner, project, _, *figures in listed:
        own = [row for row in rows if (row["user_name"], row["account"] or "NONE") == (owner, project)]
        ours = [
            total(own, name) for name in ("ru_utime", "ru_stime", "cpu_seconds", "mem_gb_seconds", "io_gb")
        ]
        assert ours == pytest.approx([float(figure) for figure in figures[:5]], abs=6e-4)


def test_parallel_tasks_add_cpu_but_no_run_time(from_accounting):
    assert [total(from_accounting, name) for name in ("cpu_seconds", "run_seconds")] == [49402, 25068]
    (job,) = (row for row in from_accounting if row["job_id"] == "5")
    assert (job["run_seconds"], job["num_cores"], job["cpu_seconds"]) == (232, 16, 234 + 206 + 206)
    assert (job["node_list"], job["num_hosts"], job["max_mem_gb"]) == ("ge-node1,ge-node2", 2, 8)
    assert job["submit_time"].timestamp() == 1773183726


def test_states_of_the_capture(from_both):
    odd = {row["job_id"]: row["state"] for row in from_both if row["state"] != "completed"}
    assert odd == {
        **{"14": "requeued", "15": "requeued", "18": "failed", "19": "timeout"},
        **{"20": "cancelled", "21": "cancelled", "22": "failed", "23": "failed"},
    }
    assert {row["job_id"] for row in from_both if row["start_time"] is None} == {"21", "22"}
    assert {row["job_id"] for row in from_both if row["reservation_id"] == "1"} == {"12", "17"}
    assert 'a,b;c="d"' in {row["job_name"] for row in from_both}


def test_reporting_restores_the_erased_run(from_accounting, from_both):
    known = {row["run_id"] for row in from_accounting}
    (run,) = (row for row in from_both if row["run_id"] not in known and row["start_time"])
    assert (run["job_id"], run["cpu_seconds"], run["run_seconds"], run["num_cores"]) == ("14", 319, 320, 1)
    assert run["submit_time"].timestamp() == 1773186924
    assert total(from_both, "cpu_seconds") == 49721
    assert content(row for row in from_both if row["run_id"] in known) == content(from_accounting)


def test_either_order_and_reporting_alone_give_the_same_runs(from_both):
    assert content(merged(REPORTING, ACCOUNTING)) == content(from_both)
    assert content(merged(REPORTING)) == content(from_both)


def test_joining_in_slices_changes_nothing(monkeypatch, from_both):
    monkeypatch.setattr("corehours.readers.gridengine.assemble._SLICE_ROWS", 70)
    assert content(merged(ACCOUNTING, REPORTING)) == content(from_both)


def test_files_cut_anywhere_and_overlapping(tmp_path, from_both):
    reports, accounts = records_of(REPORTING), records_of(ACCOUNTING)
    pieces = [reports[start : start + 190] for start in range(0, len(reports), 150)]
    pieces += [accounts[:14], accounts[14:27], accounts[20:]]
    paths = [written(tmp_path / str(number), *piece) for number, piece in enumerate(pieces)]
    assert content(merged(*reversed(paths))) == content(from_both)


def test_a_job_that_still_runs_counts_up_to_its_last_report(rows_for):
    rows = rows_for(*(line for line in records_of(REPORTING) if int(line[:10]) < 1773187230))
    jobs = {row["job_id"]: row for row in rows}
    assert (jobs["11"]["state"], jobs["11"]["finish_time"]) == ("running", None)
    assert (jobs["11"]["run_seconds"], jobs["11"]["cpu_seconds"]) == (1773187218 - 1773186521, 1394)
    assert jobs["12"]["cpu_seconds"] == 279 + 289 + 296
    assert (jobs["13"]["state"], jobs["13"]["user_name"]) == ("pending", "gefrank")


ERASED = account(0, 0, submission_time=0, failed=25, slots=4)


@pytest.mark.parametrize("record", [[f"{T + 500}:acct:{ERASED}"], []])
def test_job_log_restores_a_run_erased_before_midnight(rows_for, record):
    first, second = rows_for(
        *(job_log(T, "pending", task=-1), job_log(T + 20, "sent"), *record, job_log(T + 500, "restart")),
        job_log(T + 530, "sent", submit=T + 500),
        f"{T + 640}:acct:{account(T + 535, submission_time=T + 500, slots=4)}",
    )
    assert (first["state"], first["run_seconds"], first["num_cores"]) == ("requeued", 480, 4)
    assert (first["submit_time"].timestamp(), first["cpu_seconds"]) == (T, None)
    assert (second["state"], second["run_seconds"]) == ("completed", 100)


def test_a_host_whose_clock_is_behind_makes_no_second_run(rows_for):
    (row,) = rows_for(job_log(T + 20, "sent"), f"{T + 23}:acct:{account(T + 5, 1)}", account(T + 5, 1))
    assert (row["state"], row["run_seconds"]) == ("completed", 1)


def test_a_run_over_several_midnights(rows_for):
    parts = [account(T + day * 86400, 86400, exit_status=-1, ru_wallclock=0) for day in range(40)]
    rest = account(T + 40 * 86400, 60, ru_wallclock=40 * 86400 + 55)
    (row,) = rows_for(*(f"{line.split(':')[10]}:acct:{line}" for line in [*parts, rest]))
    assert (row["start_time"].timestamp(), row["cpu_seconds"]) == (T + 5, 40 * 86400 + 60)


def test_tasks_whose_master_has_not_ended_keep_their_cpu(rows_for):
    (row,) = rows_for(*(account(pe_taskid=f"1.{host}", hostname=host, slots=8) for host in ("n1", "n2")))
    assert (row["state"], row["cpu_seconds"], row["run_seconds"], row["num_hosts"]) == (
        "running",
        200,
        100,
        2,
    )


def test_an_mpi_environment_is_not_taken_for_one_host(rows_for):
    hosts = {"openmp": 1, "smp8": 1, "omp_16": 1, "openmpi": None, "ompi": None, "smp_mpi": None}
    lines = (account(job_number=n, granted_pe=name, slots=64) for n, name in enumerate(hosts, 1))
    rows = sorted(rows_for(*lines), key=lambda row: row["job_id"])
    assert [row["num_hosts"] for row in rows] == list(hosts.values())


def test_trap_task_lines_with_submit_time_zero_go_to_their_own_run(rows_for):
    later = T + 200 * 86400
    rows = rows_for(
        account(T + 12, 50, pe_taskid="1.n2", submission_time=0),
        account(failed=25),
        account(T + 115, 30, pe_taskid="1.n2", submission_time=0),
        account(T + 112, submission_time=T + 110),
        account(later, submission_time=later),
    )
    assert [(row["cpu_seconds"], row["run_seconds"]) for row in rows] == [(150, 100), (130, 100), (100, 100)]


def test_trap_job_numbers_are_reused(rows_for):
    rows = rows_for(account(), account(), account(T + 10**7, submission_time=T + 10**7))
    assert len({row["run_id"] for row in rows}) == len(rows) == 2


def test_trap_failed_attempts_have_no_time_host_or_queue(tmp_path):
    attempt = {"failed": 1, "qname": "UNKNOWN", "hostname": "(null)"}
    path = written(tmp_path / "log", account(0, 0, **attempt), account(0, 0, submission_time=0, **attempt))
    (row,) = runs(path)
    assert [row[name] for name in ("start_time", "finish_time", "queue", "node_list", "run_seconds")] == [
        None
    ] * 5
    assert read(path).batch.skipped == {"failed attempt to start, with no time": 1}


def test_trap_seconds_and_milliseconds_in_one_file(rows_for):
    ms = {"submission_time": T * 1000, "start_time": T * 1000 + 20_250, "end_time": T * 1000 + 30_750}
    old, new = rows_for(account(), account(job_number=8, ru_wallclock=10.5, **ms))
    assert (old["start_time"].timestamp(), new["start_time"].timestamp()) == (T + 10, T + 20.25)
    assert new["run_seconds"] == 10.5


def test_trap_colons_in_category():
    jobs = {row["job_id"]: row for row in merged(GRIDENGINE / "edge" / "accounting")}
    assert jobs["1"]["resource_request"] == "-l cpu=24:00:00,h_rt=300"
    assert [jobs[job]["peak_mem_gb"] * 2**30 for job in "13"] == [3239936, 1613824]
    assert [(job["time_limit_seconds"], job["reservation_id"]) for job in (jobs["1"], jobs["3"])] == [
        (300, None)
    ] * 2


@pytest.mark.parametrize("count", [43, 45, 52, 54, 74])
def test_trap_versions_append_fields(tmp_path, count):
    line = account(category="-l h_rt=1:30:00", maxvmem=2**30, arid=3).encode()
    line = line.rsplit(b":", 2)[0] if count == 43 else line + b":qsub a\xffb" * (count - 45)
    (tmp_path / "log").write_bytes(line + b"\n")
    (row,) = merged(tmp_path / "log")
    assert (row["time_limit_seconds"], row["peak_mem_gb"]) == (5400, 1)
    assert row["reservation_id"] == (None if count == 43 else "3")


@pytest.mark.parametrize(
    "text, size", [("2g", 2e9), ("2G", 2**31), ("1.5t", 1.5e12), ("1T", 2**40), ("8k", 8e3)]
)
def test_trap_suffixes_are_decimal_in_lower_case(rows_for, text, size):
    (row,) = rows_for(account(category=f"-l h_vmem={text}", slots=2))
    assert row["max_mem_gb"] * 2**30 == pytest.approx(2 * size)


def test_requests(rows_for):
    line = account(
        category="-u ann -l a100=2,lic_sim=3,public=true -soft -l h_rt=5,gpu=9", project="chip", account="x"
    )
    (row,) = rows_for(line, gridengine_gpu_resource="a100")
    assert (row["num_gpus"], row["licenses"], row["time_limit_seconds"]) == (2, "lic_sim=3", None)
    assert (row["account"], row["project"], row["account_string"]) == ("chip", "chip", "x")


@pytest.mark.parametrize("product", ["sge", "uge"])
def test_xdmod_samples(product):
    ours = read(shared(f"public/xdmod/{product}/input/accounting-logs.log")).table().to_pylist()
    theirs = json.loads(shared(f"public/xdmod/{product}/output/accounting-logs.json").read_text())
    for row, expected in zip(ours, theirs, strict=True):
        assert (row["job_id"], row["user_name"]) == (expected["job_number"], expected["owner"])
        assert int(row["start_time"].timestamp()) == int(expected["start_time"])
        assert int(row["finish_time"].timestamp()) == int(expected["end_time"])
        for column, name in (("run_seconds", "ru_wallclock"), ("cpu_seconds", "cpu"), ("num_cores", "slots")):
            assert row[column] == float(expected[name])
        assert row["num_gpus"] == int(expected.get("resource_list_gpu", 0))
    assert ours[1]["max_mem_gb"] == {"sge": 1024, "uge": 16}[product]


@pytest.mark.parametrize("totals", ["usage", "eusage"])
def test_json_accounting(rows_for, from_accounting, totals):
    assert content(rows_for(*(as_json(line, totals) for line in records_of(ACCOUNTING)))) == content(
        from_accounting
    )


def json_reports():
    names = "event job_number task_number - - user - - - submission_time"
    names += " job_name owner group project department account"
    for line in records_of(REPORTING):
        time, kind, rest = line.split(":", 2)
        head = {"time": int(time) * 10**6, "type": kind}
        if kind == "acct":
            yield as_json(rest, **head)
        elif kind == "job_log":
            log = dict(zip(names.split(), rest.split(":")[1:], strict=False))
            log |= {name: int(log[name]) for name in ("job_number", "task_number")}
            yield json.dumps(head | log | {"submission_time": int(log["submission_time"]) * 10**6})
        elif kind == "sharelog":
            yield json.dumps(head | {"usage": 1.5})


def test_json_reporting(rows_for, from_both):
    assert content(rows_for(*json_reports())) == content(from_both)


def test_a_bad_record_costs_only_itself(tmp_path):
    lines = [
        account(job_name="a:b"),
        account()[:50],
        account(cpu="?"),
        account(end_time=253402300799),
        account(),
    ]
    batch = read(written(tmp_path / "log", *lines, account(slots=10**9))).batch
    assert [rejection.line for rejection in batch.rejected] == [1, 2, 4, 6]
    assert batch.rejected[0].reason.endswith("a name holds a colon")
    assert batch.tables["job_records"]["cpu_seconds"].to_pylist() == [None, 100]
    good = as_json(account())
    lines = [
        good,
        good[:90],
        good.replace('"slots":1', '"slots":[]'),
        good.replace('"cpu":100.0', '"cpu":"?"'),
    ]
    batch = read(written(tmp_path / "log", *lines)).batch
    assert ([rejection.line for rejection in batch.rejected], batch.kept) == ([2, 3], 2)


@pytest.mark.parametrize("line, limit", [(account(), "max_fields"), (as_json(account()), "max_json_depth")])
def test_limits(tmp_path, line, limit):
    with pytest.raises(InputError, match=limit):
        read_file(written(tmp_path / "log", line), limits=Limits(**{limit: 2}))


@pytest.mark.parametrize("path", [ACCOUNTING, REPORTING])
def test_chunks_and_nights_change_nothing(tmp_path, path):
    whole = read_in_chunks(path, 2**24)
    assert read_in_chunks(path, path.stat().st_size // 17) == whole
    for cut in (30, 5000, 20011):
        assert read_on_two_nights(path, cut, tmp_path) == whole


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.deep
def test_mutated_records(tmp_path, seed):
    samples = [records_of(ACCOUNTING), records_of(REPORTING), list(json_reports())]
    for lines in samples:
        data = mutated("".join(line + "\n" for line in lines).encode(), seed)
        (tmp_path / "log").write_bytes(data + b"\n")
        reading = read(tmp_path / "log")
        batch = reading.batch
        expected = Counter(bool(line.strip()) for line in data.split(b"\n"))[True]
        assert batch.kept + batch.skipped.total() + len(batch.rejected) == batch.records
        assert batch.records - torn_records([batch]) == expected
        assert batch.rejected
        assert merge_readings([reading]).num_rows > 20


@pytest.mark.parametrize("frame", ["", f"{T + 110}:acct:"])
def test_a_last_line_with_no_line_end_counts_once_it_holds_all_that_is_read(tmp_path, frame):
    last = frame + account(job_number=8, category="-l h_rt=1:0:0", arid=12)
    for cut, kept in ((0, 2), (1, 2), (2, 1), (3, 1), (20, 1)):
        (tmp_path / "log").write_text(f"{frame}{account()}\n{last[: len(last) - cut]}")
        assert read(tmp_path / "log").batch.kept == kept


@pytest.mark.parametrize(
    ("category", "expected"),
    [
        ("-scope master -hard -l h_vmem=64G -scope slave -hard -l h_vmem=1G", (70, 0, None, None)),
        ("-scope global -hard -l h_rt=60,h_vmem=2G", (14, 0, 60, None)),
        (
            "-u ann -scope master -hard -q io.q -scope global -hard -l h_rt=60,lic_a=1 "
            "-scope master -hard -l h_vmem=1G,lic_b=1 -scope slave -hard -l gpu=1,h_vmem=4G "
            "-scope global -soft -l gpu=9",
            (25, 6, 60, "lic_a=7,lic_b=1"),
        ),
        ("-scope global -hard -l h_vmem=1G -scope master -hard -l gpu=2,h_rt=90", (7, 2, 90, None)),
        ("-scope master -hard -l gpu=2,mem_free=8G -scope slave -hard -l gpu=1", (8, 8, None, None)),
        ("-scope slave -hard -l h_vmem=2G -scope global -par 4", (12, 0, None, None)),
    ],
)
def test_requests_of_the_master_count_once_and_those_of_slaves_for_each_other_slot(
    tmp_path, category, expected
):
    line = as_json(account(category=f"{category} -pe mpi 7", granted_pe="mpi", slots=7))
    (row,) = runs(written(tmp_path / "log", line))
    assert (row["max_mem_gb"], row["num_gpus"], row["time_limit_seconds"], row["licenses"]) == expected


def test_every_type_in_the_manual_of_reporting_is_known(tmp_path):
    kinds = ("new_job", "online_usage", "queue", "queue_consumable", "host", "host_consumable", "sharelog")
    lines = (f'{{"time":{T}000000,"type":"{kind}","job_number":7}}' for kind in kinds)
    batch = read(written(tmp_path / "log", *lines)).batch
    assert (batch.skipped, batch.warnings) == ({f"{kind} record": 1 for kind in kinds}, {})
