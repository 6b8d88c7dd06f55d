"""Who may use a Slurm reservation, by _valid_job_access_resv, and when its use is known to be none."""

import pytest

from tests.support.sites import build, command, make_site, one_cluster, query
from tests.support.slurm import dump, written

TREE = """Account|User|ParentName|Share
root|||1
science||root|1
physics||science|1
optics||physics|1
arts||root|1
"""
LISTS = {
    "ours": "Accounts=science",
    "others": "Accounts=-science",
    "all": "Accounts=root",
    "urgent": "QOS=high,top",
    "calm": "QOS=-high AllowedPartitions=batch",
}
START, HOUR = 1_773_129_600, 3600


def site_with(folder, **files):
    paths = [written(folder, text, name) for name, text in files.items() if text]
    build(make_site(folder, one_cluster("slurm", *paths)))
    return folder


def listing(lists):
    return f"### {START} scontrol show reservation\n" + "".join(
        f"ReservationName={name} StartTime={START} EndTime={START + HOUR} Nodes=n1 {access} Flags= "
        "TRES=cpu=8 Users=(null) State=ACTIVE\n"
        for name, access in lists.items()
    )


def allowed(site, *options):
    rows = command("access", "--site", site, "--user", "ann", *options, "--format", "json").json
    return {row["name"]: row["allowed"] for row in rows}


@pytest.mark.parametrize(
    ("tree", "enforced", "answers"),
    [
        (TREE, "limits", {"Optics": (True, False, True), "arts": (False, True, True), "new": (None,) * 3}),
        (TREE, None, {"optics": (True, False, True)}),
        (TREE, "none", {"optics": (False, True, False), "science": (True, False, False)}),
        (None, "associations", {"optics": (None,) * 3, "science": (True, False, None)}),
    ],
)
def test_an_account_takes_in_those_below_it(tmp_path, tree, enforced, answers):
    config = enforced and (
        f"Configuration data as of 2026-03-10T08:00:00\n"
        f"AccountingStorageEnforce = {enforced}\nPriorityType = x\n"
    )
    site = site_with(tmp_path, reservations=listing(LISTS), tree=tree, config=config)
    for account, expected in answers.items():
        found = allowed(site, "--account", account)
        assert (found["ours"], found["others"], found["all"]) == expected, account


def test_a_job_must_pass_every_list(tmp_path):
    site = site_with(tmp_path, reservations=listing(LISTS | {"floating": "Users=ann Flags=TIME_FLOAT"}))
    for options, expected in {
        "": (None, None),
        "--qos high": (True, False),
        "--qos normal": (False, None),
        "--qos normal --partition batch": (False, True),
        "--partition debug": (None, False),
    }.items():
        found = allowed(site, *options.split())
        assert (found["urgent"], found["calm"], found["floating"]) == (*expected, False), options
    rows = command("access", "--site", site, "--reservation", "calm", "--format", "json").json
    assert (rows[0]["authorized_qos"], rows[0]["authorized_partitions"]) == ("-high", "batch")


def job(number, hours_in, **columns):
    start = START + hours_in * HOUR
    times = {"Submit": str(start), "Start": str(start), "End": str(start + HOUR)}
    return dump({"JobID": str(number), "NodeList": "n1", **times, **columns})


@pytest.mark.parametrize(
    ("jobs", "used"),
    [
        ([job(1, 1, ReservationId="")], 0),
        ([job(1, 0, Reservation="", ReservationId="")], 0),
        ([job(1, 1, Reservation="")], 0),
        ([job(1, 0, Reservation="")], None),
        ([job(1, 1)], None),
        ([job(1, 1, ReservationId=""), job(2, 3)], None),
        ([job(1, 1, ReservationId="") + job(2, 3)], None),
        ([job(1, 1, ReservationId=""), job(2, 3, NodeList="n2")], 0),
        ([job(1, 1, ReservationId="5"), job(2, 3, ReservationId="")], 4),
    ],
)
def test_use_is_known_if_every_job_on_its_nodes_would_have_named_it(tmp_path, jobs, used):
    history = (
        f"### {START + 12 * HOUR} sacctmgr show reservation\nID|Name|TimeStart|TimeEnd|NodeName|Flags|TRES\n"
        f"5|visual|{START}|{START + 10 * HOUR}|n1|SPEC_NODES|cpu=8\n"
    )
    site = site_with(tmp_path, history=history, **{f"jobs{n}": text for n, text in enumerate(jobs)})
    assert query(site, "SELECT used_core_hours, idle_core_hours FROM reservation_occurrences") == [
        (used, None if used is None else 80 - used)
    ]
