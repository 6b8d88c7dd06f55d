"""Columns as sites choose them, and dumps as they save them."""

import gzip
import json

import pytest

from corehours.accounting.jobs.direct import read_file
from corehours.core.errors import InputError
from corehours.readers.driver import file_source, joined, read_batches
from corehours.readers.slurm.sacct import SacctText
from tests.support.slurm import JOBS, REFERENCE, SLURM, dump, jobcomp_line, written

CORE = ["start_time", "finish_time", "run_seconds", "num_cores"]


@pytest.mark.parametrize(
    "changes",
    [
        {"Start": None},
        {"End": None},
        {"Elapsed": None},
        {"State": None, "Submit": None},
        {"NCPUS": None, "CPUTimeRAW": "14400"},
        {"NCPUS": None, "AllocCPUS": "4"},
        {"NCPUS": None, "ReqCPUS": "4"},
        {"Elapsed": None, "End": None, "CPUTime": "04:00:00"},
        {"JobID": None, "JobIDRaw": "1"},
        {"Start": "1772445600", "End": "2026-03-02T12:00:00+0100"},
        {"Start": "garbled"},
        {"End": "2026-02-30T11:00:00"},
        {"Elapsed": "an hour"},
    ],
)
def test_what_is_missing_is_derived(job, changes):
    start, finish, seconds, cores = (job(**changes)[name] for name in CORE)
    assert (f"{start:%FT%R}", f"{finish:%FT%R}", seconds, cores) == (
        "2026-03-02T10:00",
        "2026-03-02T11:00",
        3600,
        4,
    )


@pytest.mark.parametrize(
    ("left_out", "named"), [(["NCPUS"], "NCPUS"), (["End", "Elapsed"], "End"), (["JobID"], "JobID")]
)
def test_missing_columns_are_named(reading, left_out, named):
    with pytest.raises(InputError, match=f"line 2: .* add {named} to"):
        reading("Our jobs\n" + dump(dict.fromkeys(left_out)))


def test_times_in_another_format_are_rejected_with_advice(reading):
    (rejection,) = reading(dump({"Start": "2 Mar 10:00", "End": "2 Mar 11:00"})).batch.rejected
    assert "SLURM_TIME_FORMAT" in rejection.reason


@pytest.mark.parametrize("delimiter", ["|", ";", "\t", "^|^", ",", " | "])
def test_any_delimiter_and_any_spelling_of_the_header(reading, delimiter):
    text = dump({"JobName": "x y"}).replace("JobID", "jobid%-20").replace("NCPUS", "ncpus")
    (record,) = reading(text.replace("|", delimiter)).table().to_pylist()
    assert (record["num_cores"], record["job_name"]) == (4, "x y")


def test_commas_in_lists_side_by_side(reading):
    lists = {
        "ReqTRES": "cpu=1,mem=1G",
        "AllocTRES": "cpu=4,mem=2G,node=3",
        "NodeList": "a[1,3],b",
        "QOS": "q",
    }
    (record,) = reading(dump(lists).replace("|", ",")).table().to_pylist()
    assert (record["resources"], record["node_list"], record["qos"]) == (
        "cpu=4,mem=2G,node=3",
        "a[1,3],b",
        "q",
    )


def test_dumps_appended_to_one_file(reading):
    first, second = dump({"JobName": "one"}), dump({"JobID": "2", "Elapsed": None, "User": "ann"})
    found = reading(
        f"March\n[me@login ~]$ sacct -P\n{first}### 1772500000 sacct -P\n{second}{first}$ sacct\n"
    )
    rows = [(r["job_name"], r["user_name"], r["source_line"]) for r in found.table().to_pylist()]
    assert rows == [("one", None, 4), (None, "ann", 7), ("one", None, 9)]
    assert (found.batch.records, found.batch.latest_time) == (3, 1772500000)


def test_a_later_dump_with_too_few_columns_costs_only_its_rows(reading):
    batch = reading(dump({}) + dump({"NCPUS": None})).batch
    assert (batch.kept, [rejection.line for rejection in batch.rejected]) == (1, [4])


def test_a_damaged_record_is_not_taken_for_part_of_a_name(reading):
    lines = dump({"JobName": "one"}, {"JobID": "2"}, {"JobID": "3", "JobName": "a|b"}).split("\n")
    found = reading("\n".join([*lines[:2], lines[2][:20], *lines[3:]]))
    assert found.table()["job_name"].to_pylist() == ["one", "a|b"]
    assert [rejection[:2] for rejection in found.batch.rejected] == [(3, "expected 8 fields, found 3")]


def test_a_damaged_first_line_without_a_header_is_rejected(reading):
    batch = reading((SLURM / "full_headerless_xdmod.txt").read_text()[30:]).batch
    assert (batch.kept, [rejection.line for rejection in batch.rejected]) == (57, [1])


def test_the_cost_simulators_columns_without_partition(reading):
    lines = (SLURM / "full_headerless_hcs.txt").read_text().splitlines()
    assert reading("".join(line.rpartition("|")[0] + "\n" for line in lines)).batch.kept == 55


def test_an_id_cut_by_a_narrow_column_is_not_guessed(reading):
    header, rule, row = (SLURM / "full_short_fixed.txt").read_text().splitlines()[:3]
    found = reading(f"{header}\n{rule}\n12345678_12+{row[12:]}\n{row.rstrip()}\n")
    assert found.batch.kept == 1
    assert "cut short" in found.batch.rejected[0].reason


def test_absurd_values_are_rejected(tmp_path):
    text = dump({}, {"NCPUS": "1000000000"}, {"End": "9999-01-01T00:00:00"})
    assert [rejection.line for rejection in read_file(written(tmp_path, text)).batch.rejected] == [3, 4]


@pytest.mark.parametrize(
    "header",
    [
        "job_id,num_cores,submit_time,start_time",
        "JOBID PARTITION NAME USER ST TIME NODES NODELIST(REASON)",
        "JOBID USER STAT QUEUE FROM_HOST EXEC_HOST JOB_NAME SUBMIT_TIME",
        "Cluster|Account|User|Partition|Share|QOS",
    ],
)
def test_other_tables_are_not_recognised(header):
    assert not SacctText.recognises(f"{header}\n")


def test_a_file_with_no_final_line_end_is_whole(reading):
    assert reading(REFERENCE.read_text().rstrip("\n")).batch.skipped == {"job step": 110}


def test_json_documents_one_after_another_and_a_bad_job(reading):
    text = gzip.decompress((SLURM / "v24.11" / "full.json.gz").read_bytes()).decode()
    job = json.loads(text)["jobs"][0]
    batch = reading(text + json.dumps({"jobs": [{**job, "job_id": None}, {**job, "tres": 7}]})).batch
    assert (batch.kept, [rejection.line for rejection in batch.rejected]) == (60, [text.count("\n") + 1])


def test_json_with_no_jobs_is_no_error(reading):
    assert reading('{"jobs": [], "meta": {"command": ["sacct", "-a"]}}').batch.records == 0


def test_jobcomp_lines_that_slurm_cut_and_ran_together(reading):
    first, second = (SLURM / "jobcomp.txt").read_text().splitlines(True)[:2]
    cut = first.replace("/home/", "/" + "x" * 900)[:1023]
    assert reading(f"{second}{cut}{second}").table()["job_id"].to_pylist() == ["2", "25", "2"]


def test_a_jobcomp_name_cannot_pose_as_other_fields(reading):
    line = (SLURM / "jobcomp.txt").read_text().splitlines(True)[0]
    name = "x Account=other JobState=FAILED\nProcCnt=0"
    (record,) = reading(line + line.replace("instant", name)).table().to_pylist()[1:]
    assert (record["job_name"], record["account"], record["state"]) == (name, "rtl", "completed")


@pytest.mark.parametrize(
    "name", ["", "two words", "lr=0.1 seed=2", "x JobState=FAILED", "é ReservationName="]
)
def test_regular_and_odd_jobcomp_lines_are_read_alike_and_in_order(reading, name):
    # A directory with an equals sign makes a line an odd one.
    places = ["/a", "/a=b", "/a=b", "/a", "/a", "/a=b"]
    lines = [jobcomp_line(JOBS[0] | {"JobName": name, "WorkDir": place}) for place in places]
    rows = reading("".join(lines)).table().to_pylist()
    assert [row.pop("source_line") for row in rows] == [1, 2, 3, 4, 5, 6]
    assert rows == [rows[0]] * 6
    assert (rows[0]["job_name"], rows[0]["account"]) == (name or None, JOBS[0]["Account"])


def test_old_jobcomp_lines_end_early(reading):
    line = (SLURM / "jobcomp.txt").read_text().splitlines()[1].partition(" WorkDir=")[0]
    (record,) = reading(line.replace(" GroupId=rtl(6001)", "") + "\n").table().to_pylist()
    assert (record["num_cores"], record["submit_time"], record["num_gpus"]) == (1, None, None)


@pytest.mark.parametrize("delimiter", "|,;")
def test_a_dump_that_a_spreadsheet_quoted(reading, delimiter):
    lines = dump({"AllocTRES": "cpu=8,node=2"}).splitlines()
    text = "".join(delimiter.join(f'"{cell}"' for cell in line.split("|")) + "\n" for line in lines)
    assert reading(text).table()["resources"].to_pylist() == ["cpu=8,node=2"]


def test_nothing_but_steps_gives_a_warning(reading):
    assert "no job above" in str(reading(dump({"JobID": "1.0"}, {"JobID": "2.0"})).batch.warnings)


def test_a_name_with_a_line_end_warns_only_if_the_rest_could_be_a_record(reading):
    assert reading(REFERENCE.read_text()).batch.warnings == {}
    found = reading(dump({"JobName": "one\ntwo|three"}))
    assert found.table()["job_name"].to_pylist() == ["one\ntwo|three"]
    assert list(found.batch.warnings.values()) == [(1, 3)]


def test_a_dump_with_an_index_and_columns_of_the_users_own(reading):
    header, row = dump({}).replace("|", ",").splitlines()
    found = reading(f",{header},cost_usd\n0,{row},1.5\n")
    assert found.table().select(["job_id", "num_cores"]).to_pylist() == [{"job_id": "1", "num_cores": 4}]


@pytest.mark.parametrize(("name", "value"), [("State", "COMPLETED"), ("Elapsed", "01:00:00")])
def test_a_last_value_that_shows_itself_whole_needs_no_line_end(reading, name, value):
    text = dump({name: None}).replace("\n", "|{}\n").format(name, value).rstrip()
    assert [reading(text[: len(text) - cut]).batch.kept for cut in range(len(value))] == [1] + [0] * (
        len(value) - 1
    )


@pytest.mark.parametrize("odd_name", ["a|b", "a\rb", "x" * 2**21], ids=["pipe", "CR", "long"])
def test_odd_lines_in_a_large_dump_move_no_job_to_another_line(tmp_path, odd_name):
    names = {number: "sim|1" if number % 7 == 0 else "sim" * 400 for number in range(1, 2001)}
    names[1500] = odd_name
    text = dump(*({"JobID": str(number), "JobName": name} for number, name in names.items()))
    source = file_source(written(tmp_path, text.replace("\n1000|", "\n\n1000|")))
    jobs = joined(batch for batch, _ in read_batches(SacctText, source)).tables["job_records"]
    assert jobs.select(["job_id", "job_name", "source_line"]).to_pylist() == [
        {"job_id": str(number), "job_name": name, "source_line": number + 1 + (number >= 1000)}
        for number, name in names.items()
    ]
