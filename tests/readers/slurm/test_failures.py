"""Dumps that hold a command's error. The messages are those in Slurm's source."""

import json

import pytest

from tests.support.reading import read_in_chunks
from tests.support.slurm import ALDER, SLURM, dump, read, written

GOOD, BAD = 1_772_500_000, 1_772_600_000
HEADER = dump({}).splitlines(True)[0]
REFUSED = "sacct: error: slurmdbd: Too wide of a date range in query\n"
DOWN = (
    "{0}: error: slurm_persist_conn_open_without_init: failed to open persistent connection to host:db:6819: "
    "Connection refused\n{0}: error: Sending PersistInit msg: Connection refused\n"
)
NO_CONTROLLER = "error: Unable to contact slurm controller (connect failure)\n"
SACCT_FAILURES = [
    REFUSED + HEADER,
    HEADER + REFUSED,
    DOWN.format("sacct"),
    "Slurm accounting storage is disabled\n",
    "/bin/sh: 1: sacct: not found\n",
    "SLURM accounting storage is disabled\n",
    "Invalid time specification (pos=0): yesterday\n",
    "sacct: unrecognized option '--json'\n",
    "sacct: error while loading shared libraries: libslurmfull.so: cannot open shared object file\n",
    "timeout: failed to run command 'sacct': No such file or directory\n",
    HEADER + "Killed\n",
    HEADER + "Segmentation fault (core dumped)\n",
    HEADER + "./nightly: line 5:  4120 Killed                  sacct -a -P\n",
]
LISTINGS = [
    ("scontrol show node", ALDER / "scontrol" / "node_1762074315.txt", f"slurm_load_node {NO_CONTROLLER}"),
    (
        "scontrol show res",
        SLURM / "reservations" / "scontrol_4.txt",
        f"slurm_load_reservations {NO_CONTROLLER}",
    ),
    ("sacctmgr show res", SLURM / "reservations" / "sacctmgr_4_wide.txt", " Problem with query.\n"),
    ("sacctmgr show event", ALDER / "sacctmgr" / "events.txt", " Error with request: Connection refused\n"),
    ("sacctmgr show assoc", SLURM / "shares" / "assoc_parent.txt", DOWN.format("sacctmgr")),
    ("sshare -l", SLURM / "shares" / "classic_fixed.txt", "Couldn't get shares from controller: Timeout\n"),
]


@pytest.mark.parametrize("output", SACCT_FAILURES)
def test_a_failed_sacct_is_reported_and_vouches_for_nothing(reading, output):
    failed = f"### {BAD} sacct -P\n{output}"
    for text, kept, time in (
        (output, 0, None),
        (failed, 0, None),
        (f"### {GOOD} sacct\n{dump({})}{failed}", 1, GOOD),
    ):
        found = reading(text)
        assert (found.batch.kept, found.batch.latest_time) == (kept, time)
        assert ["reported an error" in rejection.reason for rejection in found.batch.rejected] == [True]
        assert "failed" in str(found.batch.warnings)


def test_failed_nights_do_not_depend_on_chunks(tmp_path):
    nights = [f"### {GOOD + n} sacct\n{text}{dump({}, {})}" for n, text in enumerate(SACCT_FAILURES)]
    path = written(tmp_path, "".join(nights))
    assert read_in_chunks(path, 40) == read_in_chunks(path, 2**20)


@pytest.mark.parametrize(
    ("command", "output", "has_failed"),
    [
        ("sacct -P", "", True),
        ("sacct -P", HEADER, False),
        ("sacct -nP", "", False),
        ("sacct --noheader", "", False),
    ],
)
def test_a_night_without_jobs_has_at_least_its_header(reading, command, output, has_failed):
    batch = reading(f"### {GOOD} {command}\n{dump({})}### {BAD} {command}\n{output}").batch
    assert (batch.latest_time, bool(batch.warnings)) == (GOOD if has_failed else BAD, has_failed)


def test_a_mere_remark_is_no_failure(reading):
    batch = reading(f"### {GOOD} sacct -v\nsacct: Jobs Eligible in the time window\n{dump({})}").batch
    assert (batch.latest_time, batch.rejected, batch.warnings) == (GOOD, [], {})


@pytest.mark.parametrize(
    ("above", "members", "rejected"),
    [
        ("", {"jobs": [], "errors": [{"description": "Too wide of a date range", "error_number": 7007}]}, 1),
        ("", {"errors": [{"error": "Unable to connect to database"}]}, 1),
        (REFUSED, {"jobs": [], "errors": []}, 1),
        ("", {"jobs": [], "errors": [{"description": "Nothing found"}]}, 0),
    ],
)
def test_errors_in_json(reading, above, members, rejected):
    text = json.dumps({"meta": {"plugin": {"type": "openapi/dbv0.0.38"}}, **members})
    batch = reading(f"### {BAD} sacct --json\n{above}{text}\n").batch
    assert (len(batch.rejected), len(batch.warnings), batch.latest_time) == (rejected, rejected, None)


@pytest.mark.parametrize(("command", "path", "error"), LISTINGS)
@pytest.mark.parametrize("comes_first", [False, True])
def test_a_failed_listing_changes_nothing_and_is_reported(reading, command, path, error, comes_first):
    def contents(batch):
        return {name: table.drop_columns("source_line") for name, table in batch.tables.items()}

    good = f"### {GOOD} {command}\n{path.read_text()}"
    expected = contents(reading(good).batch)
    for output in (error, ""):
        failed = f"### {BAD} {command}\n{output}"
        batch = reading(failed * 30 + good if comes_first else good + failed).batch
        assert (contents(batch), batch.latest_time) == (expected, GOOD)
        assert "failed" in str(batch.warnings)
        assert bool(batch.rejected) == bool(output)


@pytest.mark.parametrize("error", [error for *_, error in LISTINGS])
def test_a_file_of_nothing_but_the_error(tmp_path, error):
    batch = read(written(tmp_path, error, f"dump_{BAD}.txt")).batch
    assert (batch.tables, batch.latest_time, len(batch.rejected)) == ({}, None, 1)


@pytest.mark.parametrize(("command", "path", "_"), LISTINGS)
def test_an_error_about_something_else_does_not_cost_the_listing(reading, command, path, _):
    remark = "scontrol: error: Ignoring obsolete FastSchedule=1 option\n"
    batch = reading(f"### {GOOD} {command}\n{remark}{path.read_text()}").batch
    assert (batch.kept, batch.latest_time) == (reading(path.read_text()).batch.kept, GOOD)
    assert batch.warnings
