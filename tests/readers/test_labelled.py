"""Files that hold the outputs of several commands, from real captures, and of commands that failed."""

import json
import random

import pytest

from corehours.readers.driver import file_source, joined, read_batches
from corehours.readers.registry import recognise
from corehours.readers.snapshots import LABEL
from tests.support.files import DATA, DEMO_CAPTURES
from tests.support.job_csv import saved
from tests.support.reading import read_in_chunks, read_on_two_nights
from tests.support.sites import build, make_site, one_cluster, query

ALDER, BIRCH, CEDAR = (DEMO_CAPTURES / name for name in ("alder", "birch", "cedar"))
TIME = 1_793_500_000
FILES = {
    "slurm": {
        "scontrol show node": ALDER / "scontrol" / "node_1762073889.txt",
        "scontrol show reservation": ALDER / "reservations" / "scontrol-1762073778.txt",
        "scontrol show config": ALDER / "shares" / "config_1762074316.txt",
        "sacctmgr -P show event": ALDER / "sacctmgr" / "events.txt",
        "sacctmgr -P show reservation": DATA / "slurm" / "reservations" / "sacctmgr_4_wide.txt",
        "sshare -a -l -P": ALDER / "shares" / "sshare.txt",
        "sacct -a -P": DATA / "slurm" / "dump2_epoch.txt",
        "sacct -a --json": DATA / "slurm" / "full.json.gz",
    },
    "pbs": {
        "pbsnodes -av": CEDAR / "pbsnodes-av.20261030T121000Z.txt",
        "pbsnodes -av -F json": DATA / "pbs" / "pbsnodes-av.json",
        "pbs_rstat -f": CEDAR / "reservations" / "rstat-f-20261128T171500Z.txt",
        "qstat -f": DATA / "pbs" / "qstat-f.txt",
        "qstat -f -F json": DATA / "pbs" / "qstat-f.json",
        "pbsfs": CEDAR / "shares" / "pbsfs.txt",
        "cat resource_group": CEDAR / "shares" / "20261030T113013Z" / "resource_group",
        "cat accounting/20261102": CEDAR / "accounting" / "20261102",
    },
    "gridengine": {
        "qhost -q -xml": BIRCH / "qhost-20260311T000000Z.xml",
        "qhost": DATA / "gridengine" / "qhost.txt",
        "qrstat -u '*'": BIRCH / "qrstat.txt",
        "qconf -sstree": DATA / "gridengine" / "shares" / "edge" / "config" / "qconf_sstree.txt",
        "qconf -ssconf": DATA / "gridengine" / "shares" / "edge" / "config" / "qconf_ssconf.txt",
        "sge_share_mon -n": DATA / "gridengine" / "shares" / "sge_share_mon_n.txt",
    },
}


def output(scheduler, command, time=TIME):
    """The file's first output, under a label."""
    lines = file_source(FILES[scheduler][command]).open_at(0).read().decode().splitlines()
    labels = [index for index, line in enumerate(lines) if LABEL.match(line)] + [len(lines)]
    own = lines[1 : labels[1]] if labels[0] == 0 else lines
    return "".join(f"{line}\n" for line in (f"### {time} {command}", *own))


def read(folder, text, scheduler):
    source = file_source(saved(folder, text, "outputs.txt"))
    return joined(batch for batch, _ in read_batches(recognise(source, scheduler), source))


def records(batch, lines_above=0):
    rows = ((name, row) for name, table in batch.tables.items() for row in table.to_pylist())
    return [
        json.dumps([name, row | {"source_line": row["source_line"] + lines_above}], default=str)
        for name, row in rows
        # These describe a whole file, and come only once in it.
        if name != "dump_records"
    ]


@pytest.mark.parametrize("scheduler", FILES)
def test_each_output_is_read_as_in_a_file_of_its_own_whichever_comes_first(tmp_path, scheduler):
    texts = [output(scheduler, command, TIME + index) for index, command in enumerate(FILES[scheduler])]
    alone = {text: read(tmp_path, text, scheduler) for text in texts}
    assert all(batch.kept and not batch.rejected for batch in alone.values())
    for index, first in enumerate(texts):
        order = [first, *random.Random(index).sample(texts, len(texts))]
        expected, lines = [], 0
        for text in order:
            expected, lines = expected + records(alone[text], lines), lines + text.count("\n")
        together = read(tmp_path, "".join(order), scheduler)
        assert sorted(records(together)) == sorted(expected)
        assert (together.rejected, together.latest_time) == (
            [],
            max(b.latest_time or 0 for b in alone.values()),
        )


@pytest.mark.parametrize("scheduler", FILES)
def test_chunks_and_nights_change_nothing(tmp_path, scheduler):
    commands = sorted(FILES[scheduler], key=lambda command: "json" in command)
    texts = [output(scheduler, command) for command in commands if command != "sacct -a --json"]
    path = saved(tmp_path, "".join(texts), "outputs.txt")
    whole, size = read_in_chunks(path, 2**24), 0
    assert read_in_chunks(path, 5000) == whole
    for text in texts:
        for cut in (size + 9, size + text.index("\n") + 1, size + len(text) // 2):
            assert read_on_two_nights(path, cut, tmp_path) == whole, (text[:40], cut - size)
        size += len(text.encode())


def test_a_site_reads_on_when_other_commands_join_its_file(tmp_path):
    site = make_site(tmp_path, one_cluster("pbs", "nightly.log"))
    nights = [
        f"### {TIME} pbsnodes -av\npbsnodes: cannot connect to server head, error=15010\n",
        output("pbs", "pbsnodes -av", TIME + 60),
        output("pbs", "pbs_rstat -f", TIME + 120) + output("pbs", "qstat -f -F json", TIME + 120),
        f"### {TIME + 180} pbs_rstat -f\n",
    ]
    for text in nights:
        with (site / "nightly.log").open("a") as file:
            file.write(text)
        build(site)
    assert query(site, "SELECT rejected, status FROM input_files") == [(1, "read")]
    assert query(
        site, "SELECT reservation_id, epoch(removed_time) <= ? FROM reservations ORDER BY 1", TIME + 180
    )[-1] == ("S134.pbs-head", True)
    assert query(site, "SELECT count(*) FROM job_runs") == [(nights[2].count('"job_state"'),)]
    assert query(site, "SELECT max(capacity_core_hours) > 0 FROM utilization_hourly") == [(True,)]


def test_an_output_that_is_not_read_is_named_and_costs_nothing_else(tmp_path):
    other = f"### {TIME + 900} qstat -Qf\nQueue: workq\n    queue_type = Execution\n"
    batch = read(tmp_path, other + output("pbs", "pbs_rstat -f") + other, "pbs")
    assert batch.kept == 3 and not batch.rejected and batch.latest_time == TIME
    assert [count for message, (count, _) in batch.warnings.items() if "`qstat -Qf`" in message] == [2]


@pytest.mark.parametrize("between", ["", "\0" * 100], ids=["joined", "hole"])
def test_a_label_is_found_after_an_output_that_breaks_off(tmp_path, between):
    cut, nodes = output("pbs", "pbs_rstat -f")[:-300], output("pbs", "pbsnodes -av", TIME + 1)
    batch = read(tmp_path, cut + between + nodes, "pbs")
    assert batch.tables["reservation_records"]["event"].to_pylist() == ["listed"] * 2
    assert batch.tables["node_records"].num_rows == nodes.count("Mom = ")
    assert set(batch.tables["node_records"]["is_partial"].to_pylist()) == {False}


def test_a_job_name_in_sacct_is_no_label(tmp_path):
    text = f"### {TIME} sacct -P\nJobID|User|State|Submit|Start|End|NCPUS|JobName\n"
    batch = read(
        tmp_path,
        f"{text}1|ann|COMPLETED|{TIME - 9}|{TIME - 9}|{TIME}|4|x ### {TIME + 900} scontrol\n",
        "slurm",
    )
    assert (batch.records, batch.latest_time) == (1, TIME)


@pytest.mark.parametrize(
    ("scheduler", "whole", "command", "is_partial"),
    [
        ("slurm", "scontrol show node", "scontrol show node n02", True),
        ("slurm", "scontrol show node", "scontrol -o show nodes=gpu[01-04]", True),
        ("slurm", "scontrol show node", "scontrol show nodes -M alder 2>&1", False),
        ("slurm", "scontrol show node", "scontrol show node | tee nodes.txt", False),
        ("pbs", "pbsnodes -av", "pbsnodes -v n02", True),
        ("pbs", "pbsnodes -av", "pbsnodes :gpu", True),
        ("pbs", "pbsnodes -av", "pbsnodes -s head -av", False),
        ("pbs", "pbsnodes -av -F json", "pbsnodes -F json -v n02", True),
        ("pbs", "pbsnodes -av -F json", "pbsnodes -F json -av", False),
        ("gridengine", "qhost", "qhost -h n02", True),
        ("gridengine", "qhost -q -xml", "qhost -q -l arch=lx-amd64 -xml", True),
        ("gridengine", "qhost", "qhost -F gpu", False),
    ],
)
def test_a_listing_of_chosen_nodes_is_not_the_whole_cluster(tmp_path, scheduler, whole, command, is_partial):
    batch = read(tmp_path, output(scheduler, whole).replace(whole, command, 1), scheduler)
    assert set(batch.tables["node_records"]["is_partial"].to_pylist()) == {is_partial}


QMASTER = 'error: unable to contact qmaster using port 6444 on host "head"'
FAILURES = [
    ("pbs", "qstat -f", "Connection refused\nqstat: cannot connect to server head (errno=15010)"),
    ("pbs", "qstat -f -F json", "qstat: Unauthorized Request"),
    ("pbs", "pbsnodes -av", "/opt/pbs/bin/pbsnodes: Server has no node list"),
    ("pbs", "pbsnodes -av -F json", "pbsnodes: cannot connect to server head, error=15010"),
    ("pbs", "pbs_rstat -f", "auth: error returned: 15007\npbs_rstat: cannot connect to server (errno=15007)"),
    ("pbs", "pbs_rstat -f", "/bin/sh: 1: pbs_rstat: not found"),
    ("pbs", "pbs_rstat -f", "./nightly: line 3: pbs_rstat: command not found"),
    ("pbs", "qstat -f", "Killed"),
    ("gridengine", "qhost", "Segmentation fault (core dumped)"),
    ("gridengine", "qhost", "qhost: error while loading shared libraries: libhwloc.so.5"),
    ("pbs", "pbsfs", "Can't connect to the server"),
    ("gridengine", "qhost", f"error: commlib error: got select error (Connection refused)\n{QMASTER}"),
    ("gridengine", "qrstat -u '*'", "critical error: Please set the environment variable SGE_ROOT."),
    ("gridengine", "qrstat -u '*'", "ssh: connect to host head port 22: No route to host"),
    ("gridengine", "qconf -sstree", 'denied: host "login1" is neither submit nor admin host'),
    ("gridengine", "sge_share_mon -n", QMASTER),
]


@pytest.mark.parametrize(
    ("scheduler", "command", "message"),
    [*FAILURES, ("gridengine", "qconf -suserl", QMASTER), ("lsf", "bhosts", "LSF is down. Please wait...")],
)
@pytest.mark.parametrize("has_label", [True, False])
def test_a_file_of_nothing_but_an_error_is_reported(tmp_path, scheduler, command, message, has_label):
    batch = read(tmp_path, f"### {TIME} {command}\n" * has_label + f"{message}\n", scheduler)
    assert (batch.tables, batch.latest_time) == ({}, None)
    assert [message.splitlines()[-1] in rejection.reason for rejection in batch.rejected] == [True]
    assert ["command failed" in warning for warning in batch.warnings] == [True]


@pytest.mark.parametrize(("scheduler", "command", "message"), FAILURES)
@pytest.mark.parametrize("is_known", [True, False])
def test_a_failure_after_a_good_output_adds_nothing(tmp_path, scheduler, command, message, is_known):
    good = output(scheduler, command)
    alone = read(tmp_path, good, scheduler)
    batch = read(
        tmp_path, f"{good}### {TIME + 86400} {command}\n{message if is_known else 'Ein Fehler.'}\n", scheduler
    )
    assert (records(batch), batch.latest_time) == (records(alone), alone.latest_time)
    assert batch.rejected or batch.warnings != alone.warnings


@pytest.mark.parametrize(("scheduler", "command", "message"), FAILURES)
@pytest.mark.parametrize("place", [0, 1])
def test_an_error_beside_an_answer_leaves_it_partial(tmp_path, scheduler, command, message, place):
    answer = output(scheduler, command).partition("\n")[2]
    batch = read(tmp_path, f"{message}\n{answer}" if place == 0 else f"{answer}{message}\n", scheduler)
    assert batch.kept == read(tmp_path, answer, scheduler).kept
    assert any("command failed" in warning for warning in batch.warnings)
    assert not any('"listing"' in record for record in records(batch))


@pytest.mark.parametrize(
    ("scheduler", "command"),
    [
        ("pbs", "pbsnodes -av"),
        ("gridengine", "qhost"),
        ("gridengine", "qrstat -u '*' -xml"),
        ("gridengine", "qconf -suserl"),
    ],
)
def test_silence_from_a_command_that_always_prints_is_no_empty_listing(tmp_path, scheduler, command):
    good = output(scheduler, "pbs_rstat -f" if scheduler == "pbs" else "qrstat -u '*'")
    batch = read(tmp_path, f"{good}### {TIME + 86400} {command}\n", scheduler)
    assert (records(batch), batch.latest_time) == (records(read(tmp_path, good, scheduler)), TIME)
    assert any("no output below" in warning for warning in batch.warnings)
