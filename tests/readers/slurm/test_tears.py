"""Lines that break off, with the next record or the next dump written straight after them."""

import csv
import io

import pytest

from corehours.core.settings.reading import ReadingSettings
from corehours.readers.slurm.events import NodeEvents
from corehours.readers.slurm.jobcomp import JobCompletions
from corehours.readers.slurm.nodes import Nodes
from corehours.readers.slurm.reservation_list import ReservationList
from corehours.readers.slurm.sacct import SacctText
from tests.support.slurm import JOBS, SLURM, dump, jobcomp_line
from tests.support.tearing import check_tears, read_text, tears

pytestmark = pytest.mark.deep

COLLECTED = (
    "Cluster JobID User Account Partition State ExitCode Submit Start End Elapsed NNodes NCPUS ReqTRES "
    "AllocTRES NodeList Constraints JobName"
)
HEADED = [
    COLLECTED,
    "Cluster JobID JobName User Account State Start End NCPUS",
    "JobID User Account State Submit Start End NCPUS NodeList JobName",
    "JobID JobName User Account Partition State Submit Start End AllocTRES NodeList",
    "JobID JobIDRaw JobName WorkDir State Start End NCPUS User Account",
    "JobIDRaw User State Start End Constraints NCPUS",
    "State JobID JobName Start End NCPUS Account",
    "Submit JobID Start End JobName NCPUS User",
]
XDMOD = (
    "JobID JobIDRaw Cluster Partition QOS Account Group GID User UID Submit Eligible Start End Elapsed "
    "ExitCode State NNodes NCPUS ReqCPUS ReqMem ReqTRES AllocTRES Timelimit NodeList JobName"
)
HCS = (
    "State JobID ReqCPUS ReqMem ReqNodes Constraints Submit Eligible Start Elapsed Suspended End ExitCode "
    "DerivedExitCode AllocNodes NCPUS MaxDiskRead MaxDiskWrite MaxPages MaxRSS MaxVMSize CPUTime UserCPU "
    "SystemCPU TotalCPU Partition"
)
HEADERLESS = [XDMOD, XDMOD.replace(" QOS", ""), HCS, HCS.removesuffix(" Partition")]


def rows(columns, delimiter="|", ending="\n", jobs=JOBS):
    names = columns.split()
    return [
        delimiter.join(row) + ending for row in (names, *([job.get(n, "") for n in names] for job in jobs))
    ]


def check(above, first, second):
    """Each tear in the first column gets a file of its own, as it is judged by the row above."""
    width = next(at for at, character in enumerate(first) if character in "|,;\t") + 1
    found = list(tears(SacctText, first, second, above))[width - 1 :]
    early = tears(SacctText, first, second, above, per_file=1)
    found += [next(early) for _ in range(width - 1)]
    assert [(tear.written, tear.invented) for tear in found if tear.invented or not tear.is_rejected] == []
    return found


@pytest.mark.parametrize("columns", HEADED)
@pytest.mark.parametrize(("delimiter", "ending"), [("|", "\n"), ("|", "|\n"), (",", "\n"), ("\t", "\n")])
def test_sacct_with_a_header(columns, delimiter, ending):
    header, earlier, first, second = rows(columns, delimiter, ending)
    found = check(header + earlier, first, second)
    if not columns.startswith("Submit"):
        assert sum(tear.keeps_second for tear in found) > 0.85 * len(found)


@pytest.mark.parametrize("columns", HEADERLESS)
@pytest.mark.parametrize("ending", ["\n", "|\n"])
def test_sacct_with_no_header(columns, ending):
    if ending == "\n" or columns in (XDMOD, HCS):
        _, earlier, first, second = rows(columns, ending=ending)
        assert all(tear.keeps_second for tear in check(earlier, first, second))


@pytest.mark.parametrize("columns", [COLLECTED, HEADED[2], HEADED[3], XDMOD])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"JobName": "a|b"}, {"JobName": "c7|d|e"}),
        ({"JobID": "4102_7"}, {"JobID": "4102_8"}),
        ({"JobID": "4102_7"}, {}),
        ({"JobID": "4102+0"}, {"JobID": "4102+1"}),
        ({"JobName": "run_12"}, {"State": "CANCELLED by 1003"}),
    ],
)
def test_other_kinds_of_record(columns, first, second):
    header, earlier, *pair = rows(columns, jobs=[JOBS[0], JOBS[1] | first, JOBS[2] | second])
    check(header + earlier, *pair)


def test_a_spreadsheets_quotes():
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL, lineterminator="\n").writerows(
        line.split("|") for line in rows(HEADED[3], ending="")
    )
    header, earlier, first, second = text.getvalue().splitlines(True)
    check(header + earlier, first, second)


def test_all_columns():
    header, *lines = (SLURM / "full_all_X_D.txt").read_text().splitlines(True)
    found = list(tears(SacctText, lines[0], lines[2], header))
    # The account comes first, and nothing shows a break within it.
    assert [tear.written for tear in found if tear.invented or not tear.is_rejected] == ["r", "rt", "rtl"]


def test_fixed_width():
    header, rule, *lines = (SLURM / "full_short_fixed.txt").read_text().splitlines(True)
    found = check_tears(SacctText, lines[0], lines[3], header + rule + lines[6])
    assert all(tear.keeps_second and tear.is_rejected for tear in found)


@pytest.mark.parametrize("step", ["4101.batch", "4101.0"])
def test_a_job_that_is_joined_to_a_torn_step_is_not_skipped_with_it(step):
    header, job, torn, second = rows(HEADED[2], jobs=[JOBS[0], JOBS[0] | {"JobID": step}, JOBS[2]])
    for position in range(1, 16):
        batch = read_text(SacctText, header + job + torn[:position] + second)
        assert [rejection.line for rejection in batch.rejected] == [3]
        assert set(batch.tables["job_records"]["job_id"].to_pylist()) <= {"4101", "4103"}


def test_a_torn_cluster_name_is_not_another_cluster():
    header, _, first, second = rows(COLLECTED)
    batch = read_text(SacctText, header + first[:3] + second, settings=ReadingSettings(slurm_cluster="alder"))
    assert (batch.kept, batch.skipped, len(batch.rejected)) == (1, {}, 1)


@pytest.mark.parametrize("columns", [COLLECTED, HEADED[1], HEADED[4]])
@pytest.mark.parametrize("opening", ["", "### 1772500000 sacct -P\n", "sacct: error: Connection reset\n"])
def test_the_next_dump_is_joined_on(columns, opening):
    header, _, first, second = rows(columns)
    text = "".join(first[:position] + opening + header + second for position in range(1, len(first)))
    batch = read_text(SacctText, header + text)
    assert batch.tables["job_records"]["job_id"].to_pylist() == ["4103"] * (len(first) - 1)
    assert len(batch.rejected) >= len(first) - 1


def test_a_header_that_is_joined_on_still_names_the_columns():
    header, _, first, _ = rows("JobID User Account Start End NCPUS")
    later, _, _, second = rows("JobID Account User Start End NCPUS")
    (record,) = read_text(SacctText, header + first[:20] + later + second).tables["job_records"].to_pylist()
    assert (record["user_name"], record["account"]) == ("cat", "chem")


def test_a_line_that_breaks_off_twice():
    header, earlier, first, second = rows(COLLECTED)
    batch = read_text(SacctText, header + earlier[:-2] + first[:-2] + second)
    assert (batch.tables["job_records"]["job_id"].to_pylist(), len(batch.rejected)) == (["4103"], 1)


@pytest.mark.parametrize("columns", HEADED)
def test_ordinary_names_are_not_taken_for_tears(columns):
    names = [
        "a|b",
        "run5|x",
        "7|8|9",
        "2026|03|14",
        "JobId=5",
        "x|COMPLETED",
        "jobid|user",
        "#1",
        "n=64|p=2|",
    ]
    batch = read_text(SacctText, "".join(rows(columns, jobs=[JOBS[0] | {"JobName": n} for n in names])))
    assert (batch.kept, batch.rejected) == (len(names), [])


@pytest.mark.parametrize(
    "ids",
    [
        "1 12 2 23 3",
        "101 1101 11101",
        "998 999 1000 1001",
        "67043327 1001 1002",
        "990_998 990_999 990_1000 990_1001",
        "120 120.99 120.100 120.121 121",
        "4101 41019999 4102",
        "1119 110_9 1120",
    ],
)
def test_ordinary_job_ids_are_not_taken_for_tears(ids):
    assert read_text(SacctText, dump(*({"JobID": job_id} for job_id in ids.split()))).rejected == []


@pytest.mark.parametrize("name", ["sim", "two\nlines", "JobId=7 UserId=x"])
@pytest.mark.parametrize("last_key", [None, " ReservationName="])
def test_jobcomp(name, last_key):
    earlier, first, second = (jobcomp_line(job | {"JobName": name}) for job in JOBS)
    if last_key:
        earlier, first, second = (line.partition(last_key)[0] + " \n" for line in (earlier, first, second))
    found = check_tears(JobCompletions, first, second, earlier)
    assert all(tear.is_rejected for tear in found[:-1])
    # Only a break in the name leaves open whether the second record is the rest of that name.
    lost = [len(tear.written) for tear in found if not tear.keeps_second]
    assert set(lost) <= set(range(first.index(" Name=") + 6, first.index(" JobState=") + 10))


@pytest.mark.parametrize(
    "name", ["JobId=5", "x JobId=5 UserId=cat", "a ReservationName=b", "Name=x ExitCode=0:0"]
)
def test_ordinary_names_in_jobcomp(name):
    batch = read_text(JobCompletions, jobcomp_line(JOBS[0] | {"JobName": name}))
    assert (batch.tables["job_records"]["job_name"].to_pylist(), batch.rejected) == ([name], [])


def test_a_jobcomp_record_that_ends_early_is_not_billed_to_half_an_account():
    batch = read_text(JobCompletions, jobcomp_line(JOBS[0]).partition("ics QOS")[0] + "\n")
    assert (batch.kept, len(batch.rejected)) == (0, 1)


@pytest.mark.parametrize(("column", "value"), [("TRES", "cpu=32,mem=1G"), ("Reason|User", "fan|root(0)")])
def test_node_events(column, value):
    header = f"Cluster|NodeName|TimeStart|TimeEnd|State|{column}\n"
    earlier, first, second = (f"alder|n{n}|177310{n}000|177320{n}000|DRAIN|{value}\n" for n in (1, 2, 3))
    check_tears(NodeEvents, first, second, header + earlier)


@pytest.mark.parametrize(
    ("reader", "name"),
    [(Nodes, "node_oneline.txt"), (ReservationList, "reservations/scontrol_1_oneline.txt")],
)
def test_scontrols_lines(reader, name):
    earlier, first, second = (SLURM / name).read_text().splitlines(True)[:3]
    # A torn line marks its snapshot as partial. With one above, the records by themselves are marked too.
    check_tears(reader, first, second, earlier[:40] + earlier)


def test_blank_lines_and_repeated_headers_in_fixed_width():
    header, rule, first, *_ = (SLURM / "full_short_fixed.txt").read_text().splitlines(True)
    batch = read_text(SacctText, f"{header}{rule}{first}\n  \n# a note\n" * 3)
    assert (batch.records, batch.kept) == (3, 3)


@pytest.mark.parametrize("filler", ["\n", "  \n", "# a note\n", "### 1772500000\n", "$ sacct -P\n", None])
def test_lines_that_are_no_records_may_stand_anywhere(filler):
    header, *lines = rows(COLLECTED)
    text = ((filler or header) * 200).join(["", header, *lines, ""])
    batch = read_text(SacctText, text)
    assert SacctText.recognises(text)
    assert (batch.records, batch.rejected, batch.warnings) == (3, [], {})
    assert batch.tables["job_records"].select(["job_name", "source_line"]).to_pydict() == {
        "job_name": ["sim1", "sim2", "sim3"],
        "source_line": [402, 603, 804],
    }
