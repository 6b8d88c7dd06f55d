"""Snapshots that break off inside a line, from real captures."""

import os

import pytest

from corehours.readers.driver import file_source
from corehours.readers.registry import recognise
from corehours.readers.snapshots import CUT_SHORT, LABEL
from tests.support.files import DATA, DEMO_CAPTURES
from tests.support.sites import build, make_site, one_cluster, query
from tests.support.tearing import read_text, rows_below

ALDER, BIRCH, CEDAR = (DEMO_CAPTURES / name for name in ("alder", "birch", "cedar"))
TIME = 1_793_000_000
LISTINGS = {
    "scontrol show node": ALDER / "scontrol" / "node_1762073889.txt",
    "scontrol -o show node": DATA / "slurm" / "node_oneline.txt",
    "scontrol show reservation": ALDER / "reservations" / "scontrol-1762073778.txt",
    "scontrol -o show reservation": DATA / "slurm" / "reservations" / "scontrol_1_oneline.txt",
    "sacctmgr show reservation": DATA / "slurm" / "reservations" / "sacctmgr_4_wide.txt",
    "pbsnodes -av": CEDAR / "pbsnodes-av.20261030T121000Z.txt",
    "pbs_rstat -f": CEDAR / "reservations" / "rstat-f-20261128T171500Z.txt",
    "qhost": DATA / "gridengine" / "qhost.txt",
    "qhost -q -F": DATA / "gridengine" / "qhost_F.txt",
    "qhost -q -xml": BIRCH / "qhost-20260311T000000Z.xml",
    "qrstat -u '*'": BIRCH / "qrstat.txt",
    "qrstat -u '*' -xml": DATA / "gridengine" / "qrstat_1773186450.xml",
    "qstat -f": DATA / "pbs" / "qstat-f.txt",
}
WHOLE_LISTS = ("listing", "history")


def output_of(command):
    """The reader, and the first output in the file."""
    lines = LISTINGS[command].read_text().splitlines(keepends=True)
    labels = [index for index, line in enumerate(lines) if LABEL.match(line)]
    return recognise(file_source(LISTINGS[command])), "".join(lines[1 : labels[1]] if labels[1:] else lines)


def read(reader, command, text):
    batch = read_text(reader, f"### {TIME} {command}\n{text}")
    rows = [row for _, row in rows_below(batch, 0)]
    is_partial = not any(row.get("event") in WHOLE_LISTS or row.get("is_partial") is False for row in rows)
    records = [row | {"is_partial": None} for row in rows if row.get("event") not in WHOLE_LISTS]
    return batch, records, is_partial


@pytest.mark.parametrize("command", LISTINGS)
def test_a_cut_snapshot_has_only_true_records_and_shows_nothing_to_be_gone(command):
    reader, text = output_of(command)
    _, true, _ = read(reader, command, text)
    size = len(text.rstrip())
    cuts = [cut for cut in range(max(80, size - 1500), size, 13) if text[cut - 1] != "\n"]
    for cut in cuts:
        batch, records, is_partial = read(reader, command, text[:cut])
        assert [record for record in records if record not in true] == [], text[:cut]
        assert is_partial and any("in the middle of a line" in message for message in batch.warnings), text[
            :cut
        ]


@pytest.mark.parametrize("command", LISTINGS)
def test_a_snapshot_without_its_last_line_ends_loses_no_record(command):
    reader, text = output_of(command)
    assert read(reader, command, text.rstrip("\n"))[1] == read(reader, command, text)[1] != []


@pytest.mark.parametrize(
    ("command", "text"),
    [("scontrol show reservation", "No reservations in the system"), ("qrstat -u '*' -xml", None)],
)
def test_an_output_that_shows_its_own_end_is_whole_without_a_line_end(command, text):
    reader, captured = output_of(command)
    batch, _, is_partial = read(reader, command, text or captured.rstrip())
    assert not is_partial and not batch.warnings


@pytest.mark.parametrize("rest", ["#", "### 17930", f"### {TIME + 60} pbs_rstat -f", "\0" * 4096])
def test_the_beginning_of_a_label_is_no_empty_listing(rest):
    reader, text = output_of("pbs_rstat -f")
    batch, _, _ = read(reader, "pbs_rstat -f", text + rest)
    assert {row["time"].timestamp() for _, row in rows_below(batch, 0)} == {TIME}
    assert batch.warnings


def test_what_follows_a_hole_is_not_added_to_the_snapshot_before():
    reader, text = output_of("pbsnodes -av")
    first, second, third, *_ = text.split("\n\n")
    batch, records, is_partial = read(
        reader, "pbsnodes", f"{first}\n\n{second[:99]}{chr(0) * 99}\n\n{third}\n"
    )
    assert [record["node"] for record in records] == [first.split()[0]]
    assert is_partial and batch.rejected


def nodes(*sizes):
    block = "n{}\n     Mom = m\n     state = free\n     resources_available.ncpus = {}\n     sharing = x\n\n"
    return "".join(block.format(*node) for node in enumerate(sizes))


def site_with(folder, scheduler, files):
    (make_site(folder, one_cluster(scheduler, "in")) / "in").mkdir()
    for name, text in files.items():
        (folder / "in" / name).write_text(text)
    return folder


def test_the_nodes_that_a_cut_snapshot_lacks_keep_their_size(tmp_path):
    hours = [TIME - TIME % 3600 + 3600 * hour for hour in range(4)]
    cut = nodes(64, 32).partition("= 32")[0] + "= 3"
    texts = [nodes(16, 32, 8), cut, nodes(64, 32), nodes(64, 32)]
    site = site_with(
        tmp_path, "pbs", {f"nodes-{hour}": text for hour, text in zip(hours, texts, strict=True)}
    )
    (site / "in" / "jobs.csv").write_text(
        "job_id,num_cores,max_mem_gb,num_hosts,submit_time,start_time,finish_time\n"
        f"1,1,1,1,{hours[0]},{hours[0]},{hours[3]}\n"
    )
    build(site)
    found = query(site, "SELECT capacity_core_hours FROM utilization_hourly ORDER BY hour")
    assert found[:3] == [(16 + 32 + 8,), (64 + 32 + 8,), (64 + 32,)]


def test_a_cut_share_tree_counts_only_where_there_is_no_whole_one(tmp_path):
    tree = "lab 1 root 10\nann 2 lab 30\nbob 3 lab 70\n"
    site = site_with(tmp_path, "pbs", {f"{TIME + 60}-resource_group": tree[:-2]})
    shares = "SELECT name, shares, valid_from, valid_until FROM share_trees WHERE kind = 'entity' ORDER BY 1"
    build(site)
    assert query(site, shares) == [("ann", 30, None, None)]
    (site / "in" / f"{TIME}-resource_group").write_text(tree)
    build(site)
    assert query(site, shares) == [("ann", 30, None, None), ("bob", 70, None, None)]


def test_cut_settings_do_not_replace_whole_ones(tmp_path):
    settings = "fair_share: true all\nfairshare_entity: egroup\nfairshare_decay_factor: 0.75\n"
    build(site_with(tmp_path, "pbs", {f"{TIME}-config": settings, f"{TIME + 60}-config": settings[:-2]}))
    assert query(tmp_path, "SELECT value, valid_until FROM share_settings WHERE name = 'decay_factor'") == [
        ("0.75", None)
    ]


def test_a_cut_list_of_users_shows_nobody_to_be_gone():
    reader = recognise(file_source(BIRCH / "shares" / "qconf.txt"))
    batch = read_text(reader, f"### {TIME} qconf -suserl\nann\nbo")
    assert [(row["evidence"], row["user_name"]) for _, row in rows_below(batch, 0)] == [("listed", "ann")]


@pytest.mark.parametrize(
    ("name", "end"),
    [
        ("scontrol.txt", "Accounts=phys"),
        (f"scontrol-{TIME}.txt", "Accounts=phys"),
        (f"{TIME}.txt", "(null)\n\n"),
    ],
)
def test_a_snapshot_that_is_finished_later_leaves_no_trace(tmp_path, name, end):
    text = "".join(
        f"ReservationName={own} StartTime=2026-10-20T00:00:00 EndTime=2026-10-30T00:00:00\n"
        "   Nodes=cn1 NodeCnt=1 CoreCnt=32 Flags=SPEC_NODES\n"
        "   Users=(null) Accounts=physics State=ACTIVE\n   MaxStartDelay=(null)\n\n"
        for own in ("one", "two")
    )
    cut = text[: text.index(end, len(text) // 2 - 10) + len(end)]
    site = site_with(tmp_path, "slurm", {f"first-{TIME - 86400}.txt": text, name: cut})
    os.utime(site / "in" / name, (TIME, TIME))
    build(site)
    messages = "SELECT message FROM input_files WHERE path LIKE ?"
    assert (CUT_SHORT in (query(site, messages, f"%/{name}")[0][0] or "")) == (not end.endswith("\n"))
    (site / "in" / name).write_text(text)
    build(site)
    assert query(site, messages, f"%/{name}") == [(None,)]
    assert (
        query(site, "SELECT authorized_accounts, removed_time FROM reservations") == [("physics", None)] * 2
    )


def test_an_empty_listing_that_is_filled_later_leaves_no_trace(tmp_path):
    site = site_with(tmp_path, "pbs", {f"rstat-{TIME}": ""})
    build(site)
    (site / "in" / f"rstat-{TIME}").write_text(output_of("pbs_rstat -f")[1])
    build(site)
    assert query(site, "SELECT count(*) FROM input_files") == [(1,)]
