import json

import pytest

from corehours.accounting.reservations.access import Applicant, decide
from tests.support.fuzzing import mutated
from tests.support.gridengine import BIRCH, GRIDENGINE, T, written
from tests.support.reading import read, read_in_chunks

PERIODS = {"1": (1773186900, 1773188100), "2": (1773188400, 1773189000), "3": (1773187500, 1773188100)}


def observations(path, event, timezone="UTC"):
    return [
        row for row in read(path, timezone).table("reservation_records").to_pylist() if row["event"] == event
    ]


def period(row):
    return row["start_time"].timestamp(), row["end_time"].timestamp()


def test_reporting():
    assert {
        row["reservation_id"]: period(row) for row in observations(BIRCH / "reporting", "confirmed")
    } == PERIODS
    ended = {row["reservation_id"]: row["state"] for row in observations(BIRCH / "reporting", "ended")}
    assert ended == {"1": "finished", "2": "deleted", "3": "finished"}


def test_json_reporting_finds_the_id_that_ar_acct_lacks(tmp_path):
    common = {"ar_submission_time": T * 10**6 + 5}
    times = {"ar_start_time": (T + 60) * 10**6, "ar_end_time": (T + 120) * 10**6}
    records = {
        "ar_attribute": {"ar_number": 4, **times, "ar_granted_resources": {"h_vmem": "1G"}},
        "ar_acct": {"ar_qname": "all.q", "ar_hostname": "n1", "ar_slots": 3},
    }
    lines = (json.dumps({"time": T * 10**6, "type": kind} | common | rest) for kind, rest in records.items())
    confirmed, granted = read(written(tmp_path / "log", *lines)).table("reservation_records").to_pylist()
    assert (period(confirmed), confirmed["resources"]) == ((T + 60, T + 120), '{"h_vmem": "1G"}')
    assert (granted["reservation_id"], granted["allocation"]) == ("4", '{"n1": {"cores": 3.0}}')


def test_text_and_xml_say_the_same():
    def facts(row):
        return {name: value for name, value in row.items() if name not in ("time", "source_line")}

    text = observations(BIRCH / "qrstat.txt", "listed")
    xml = [*observations(GRIDENGINE / "qrstat_1773186450.xml", "listed")]
    xml += observations(GRIDENGINE / "qrstat_ar_1773186450.xml", "listed")
    assert list(map(facts, text[:6])) == list(map(facts, xml))
    assert {row["reservation_id"]: period(row) for row in text} == PERIODS
    assert json.loads(text[3]["allocation"]) == {"ge-node1": {"cores": 2}, "ge-node2": {"cores": 2}}


@pytest.mark.parametrize(
    "details",
    [
        """id                             7
name                           wide
owner                          ann
start_time                     2026-03-10 23:55:00.000000
submission_time                2026-03-10 23:45:03.120000
exec_queue_list                all.q@n1=2,all.q@n2=3
acl_list                       bob,cy
xacl_list                      cy,@guests""",
        """<?xml version='1.0'?>
<qrstat><ar_summary><id>7</id><owner>ann</owner><start_time>2026-03-10T23:55:00</start_time>
<submission_time>2026-03-10T23:45:03</submission_time><exec_queue_list>
<exec_queue><queue_instance>all.q@n1</queue_instance><slots>2</slots></exec_queue>
<exec_queue queue_instance="all.q@n2" slots="3"/></exec_queue_list>
<acl_list><acl user="bob"/><acl user="cy"/></acl_list>
<xacl_list><acl user="cy"/><acl user="@guests"/></xacl_list></ar_summary></qrstat>""",
    ],
    ids=["text", "xml"],
)
def test_access_lists_and_the_newer_name_for_granted_slots(tmp_path, details):
    (row,) = observations(written(tmp_path / "details", details), "listed")
    assert (row["num_cores"], row["num_hosts"], row["other_attributes"]) == (5, 2, None)
    # Whether bob is among the guests is not known.
    assert [decide(row, Applicant(user)).allowed for user in ("ann", "bob", "cy")] == [False, None, False]


def test_only_a_list_of_all_shows_that_one_has_gone(tmp_path):
    assert len(observations(GRIDENGINE / "qrstat_1773187600.xml", "listing")) == 1
    assert not observations(GRIDENGINE / "qrstat_ar_1773187600.xml", "listing")
    path = written(tmp_path / "none", f"### {T} qrstat -u '*'", f"### {T + 9} qrstat -u ann")
    assert [row["time"].timestamp() for row in observations(path, "listing")] == [T]


def test_the_duration_settles_a_repeated_hour(tmp_path):
    row = "      9 a_long_nam ann          w     11/01/2026 00:30:00  11/01/2026 01:30:00  02:00:00"
    path = written(
        tmp_path / "qrstat", f"### {T} qrstat -u '*'", "ar-id   name       owner        state start at", row
    )
    (listed,) = observations(path, "listed", "America/New_York")
    assert period(listed) == (1793507400, 1793507400 + 7200)
    assert listed["name"] is None  # The list cuts names at ten characters.


@pytest.mark.parametrize("path", [BIRCH / "qrstat.txt", GRIDENGINE / "qrstat_ar_1773186450.xml"])
def test_mutated_listings(tmp_path, path):
    rejections = 0
    for seed in range(15):
        (tmp_path / "qrstat").write_bytes(mutated(path.read_bytes(), seed))
        _, rejected, counts = read_in_chunks(tmp_path / "qrstat", 900)
        assert counts.total() - counts["records"] + len(rejected) == counts["records"] > 0
        rejections += len(rejected)
    assert rejections


@pytest.mark.parametrize("first_line", [0, 2530])
def test_a_release_is_dated_by_the_next_run_wherever_the_file_begins(tmp_path, first_line):
    path = written(tmp_path / "schedule", *(BIRCH / "schedule").read_text().splitlines()[first_line:])
    times = {period(row): row["time"].timestamp() for row in observations(path, "released")}
    # Runs 127 and 155.
    assert times == {PERIODS["2"]: 1773187271, PERIODS["1"]: 1773188111, PERIODS["3"]: 1773188111}


def test_a_period_that_is_booked_again_comes_after_its_release(tmp_path):
    lines = []
    for run, slots in enumerate((4, -4, 4)):
        lines += ["::::::::", f"{run + 1}:1:STARTING:{T + 30 * run}:60:Q:q@h:slots:1"]
        lines += [f"0:0:RESERVING:{T + 9000}:600:Q:q@h:slots:{slots}"]
    path = written(tmp_path / "schedule", *lines)
    (released,), (_, again) = observations(path, "released"), observations(path, "booked")
    assert again["time"] > released["time"]
