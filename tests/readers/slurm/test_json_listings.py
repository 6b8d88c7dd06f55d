"""--json of scontrol, sacctmgr and sshare, against the text that a real server gave at the same moment."""

import gzip
import json

import pyarrow as pa
import pytest

from corehours.core.errors import InputError
from tests.support.files import ROOT, shared
from tests.support.reading import read
from tests.support.sites import build, command, make_site, one_cluster, query

DATA = ROOT / "tests" / "data" / "slurm" / "v26.05"
TIME = 1798705000
COMMANDS = {
    **{name: f"scontrol show {name}" for name in ("node", "partition", "reservation", "licenses", "config")},
    **{name: f"sacctmgr show {name}" for name in ("assoc", "qos")},
    "sshare": "sshare -a",
}


def captured(name):
    return gzip.decompress((DATA / f"{name}.gz").read_bytes()).decode()


def batch_of(folder, text, name=f"dump_{TIME}"):
    (folder / name).write_text(text, newline="")
    return read(folder / name).batch


def rows_of(batch):
    """JSON gives a node's flags in another order, and no word for a reservation's state."""
    assert batch.tables and not batch.rejected
    tables = {name: table.drop_columns("source_line").to_pylist() for name, table in batch.tables.items()}
    for row in tables.get("node_records", ()):
        row["scheduler_state"] = set(row["scheduler_state"].split("+"))
    for row in tables.get("reservation_records", ()):
        del row["scheduler_state"]
    for row in tables.get("scheduling_records", ()):
        row["settings"] = json.loads(row["settings"])
    return tables


@pytest.mark.parametrize(
    ("name", "version"), [(name, v) for name in COMMANDS for v in (42, 45) if (name, v) != ("config", 42)]
)
def test_json_gives_the_records_of_the_text(tmp_path, name, version):
    label = f"### {TIME} {COMMANDS[name]}"
    theirs = rows_of(batch_of(tmp_path, f"{label}\n{captured(f'{name}.txt')}"))
    if (name, version) == ("partition", 42):
        for row in theirs["scheduling_records"]:
            del row["settings"]["LLN"], row["settings"]["ExclusiveUser"]
    batch = batch_of(tmp_path, f"{label} --json\n{captured(f'{name}.v{version}.json')}")
    assert (rows_of(batch), batch.warnings) == (theirs, {})


def test_exclusive_partitions(tmp_path):
    rows = rows_of(batch_of(tmp_path, captured("partition.txt")))["scheduling_records"]
    found = {
        row["name"]: (row["settings"]["OverSubscribe"], row["settings"]["ExclusiveUser"]) for row in rows
    }
    assert (found["gpu"], found["shared"]) == (("EXCLUSIVE", "NO"), ("FORCE:2", "YES"))


def unwrapped(value):
    if "infinite" not in value:
        return value
    return "Infinity" if value["infinite"] else value["number"] if value["set"] else ""


@pytest.mark.parametrize("name", sorted(set(COMMANDS) - {"config"}))
def test_other_ways_to_write_it(tmp_path, name):
    text = captured(f"{name}.v42.json")
    document = json.loads(text)
    notes_first = {"meta": document["meta"], "errors": []} | document
    expected = rows_of(batch_of(tmp_path, text))
    for other in (
        "\ufeff" + text.replace("\n", "\r\n").rstrip(),
        json.dumps(document, sort_keys=True),
        json.dumps({"QOS" if key == "qos" else key: value for key, value in notes_first.items()}, indent=3),
        json.dumps(json.loads(text, object_hook=unwrapped)),
    ):
        assert rows_of(batch_of(tmp_path, other)) == expected


@pytest.mark.parametrize("name", COMMANDS)
def test_a_damaged_snapshot_costs_only_itself(tmp_path, name):
    text = captured(f"{name}.v45.json")
    cut = text[: text.rindex('"meta"')].rstrip() + "\n"
    with pytest.raises(InputError, match=r"not one whole document"):
        batch_of(tmp_path, cut)
    key = next(iter(json.loads(text)))
    failed = json.dumps(json.loads(text) | {key: [], "errors": [{"description": "No answer"}]}) + "\n"
    wrong = json.dumps(json.loads(text) | {key: 7}) + "\n"
    outputs = enumerate([cut, failed, wrong, text], TIME - 3)
    batch = batch_of(tmp_path, "".join(f"### {time} {COMMANDS[name]} --json\n{own}" for time, own in outputs))
    assert [rejection.reason[:35] for rejection in batch.rejected] == [
        "it is not one whole document of JSO",
        "the command reported an error: No a",
        f"it is not what Slurm prints for {key[:3]}",
    ]
    assert {time.timestamp() for table in batch.tables.values() for time in table["time"].to_pylist()} == {
        TIME
    }


def test_an_undated_file_has_the_controllers_time_and_each_node_its_line(tmp_path):
    text = captured("node.v45.json")
    rows = batch_of(tmp_path, text, "nodes.json").tables["node_records"].to_pylist()
    stated = json.loads(text)["last_update"]["number"]
    assert {(row["time"].timestamp(), row["time_is_estimate"]) for row in rows} == {(stated, False)}
    opening = [number for number, line in enumerate(text.split("\n"), 1) if line == "    {"]
    assert [row["source_line"] for row in rows] == opening


def test_other_programs_json_is_not_taken(tmp_path):
    with pytest.raises(InputError, match="format is unknown"):
        batch_of(tmp_path, '{"nodes": [{"name": "a"}], "links": []}\n')


def test_slurm_24_11():
    folder = shared("captures/slurm/v24.11")

    def both(contract, columns, *names):
        return [read(folder / name).table(contract).select(columns.split()).to_pylist() for name in names]

    sizes = "node cores gpus memory_gb amounts queues state features"
    ours, theirs = both("node_records", sizes, "scontrol/node.json.gz", "scontrol/node.txt")
    assert ours == theirs and len(ours) == 4
    ours, theirs = both("share_node_records", "digest", "sacctmgr/assoc.json.gz", "sacctmgr/assoc_parent.txt")
    assert ours == theirs != []
    figures = "path user_name shares entitled_share usage"
    ours, theirs = both(
        "reported_share_records", figures, "sshare/classic.json.gz", "sshare/classic_1798179550.txt"
    )
    assert ours == theirs and ours[0]["usage"] == 6646
    # This release prints 0 for the classic factor and for the TRES counters.
    shares = read(folder / "sshare/classic.json.gz")
    assert set(shares.table("reported_share_records")["factor"].to_pylist()) == {None}
    assert (list(shares.batch.tables), len(shares.batch.warnings)) == (["reported_share_records"], 2)


@pytest.mark.deep
def test_erasing_leaves_no_name_in_the_archive(tmp_path):
    site = make_site(tmp_path, one_cluster("slurm", "*.json"))
    for name in ("assoc", "sshare", "node"):
        (site / f"{name}_{TIME}.json").write_text(captured(f"{name}.v45.json").replace("ann", "zoltan"))
    build(site)
    before = query(site, "SELECT count(*), sum(shares) FROM share_trees")
    assert before[0][0] > 0
    erased = command("erase", "zoltan", "--yes", "--site", site)
    assert erased.code == 0, erased.err
    assert query(site, "SELECT count(*), sum(shares) FROM share_trees") == before
    segments = list((site / "warehouse" / "archive").rglob("*.zst"))
    assert len(segments) >= 3
    assert not any(b"zoltan" in pa.input_stream(path, "zstd").read() for path in segments)


def test_nodes_of_22_05_have_their_flags_apart(tmp_path):
    states = [("mixed", []), ("idle", ["DRAIN"]), ("idle", ["NOT_RESPONDING"]), ("future", [])]
    nodes = [
        {"name": f"n{number}", "cpus": 4, "real_memory": 1024, "state": state, "state_flags": flags}
        for number, (state, flags) in enumerate(states)
    ]
    batch = batch_of(tmp_path, json.dumps({"errors": [], "nodes": nodes}) + "\n")
    assert batch.tables["node_records"]["state"].to_pylist() == ["up", "drained", "down"]


def test_partitions_in_another_layout_are_refused(tmp_path):
    partition = {"name": "batch", "nodes": "n[1-4]", "total_cpus": 16, "billing_weights": "CPU=2"}
    with pytest.raises(InputError, match="nodes/configured"):
        batch_of(tmp_path, json.dumps({"errors": [], "partitions": [partition]}) + "\n")


@pytest.mark.parametrize(
    ("words", "is_partial"),
    [("--json n1", True), ("-d --json=v0.0.45 n1", True), ("--json", False), ("--clusters alder", False)],
)
def test_a_name_after_an_option_selects(tmp_path, words, is_partial):
    batch = batch_of(tmp_path, f"### {TIME} scontrol show node {words}\n{captured('node.v45.json')}")
    assert set(batch.tables["node_records"]["is_partial"].to_pylist()) == {is_partial}
