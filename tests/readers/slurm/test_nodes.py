from datetime import UTC, datetime

import pytest

from corehours.readers.slurm.events import NodeEvents
from corehours.readers.slurm.nodes import Nodes, node_state
from tests.support.slurm import ALDER, SLURM, read

BLOCKS = ALDER / "scontrol" / "node_1762074315.txt"


@pytest.mark.parametrize("path", [BLOCKS, SLURM / "node_oneline.txt"])
def test_nodes(path):
    rows = read(path).table("node_records").to_pylist()
    assert [(row["node"], row["cores"], row["gpus"], row["memory_gb"], row["state"]) for row in rows] == [
        *((f"cn0{number}", 16, 0, 62.5, "up") for number in (1, 2, 3)),
        ("gpu01", 32, 4, 250, "up"),
    ]
    assert rows[0]["time_is_estimate"] == (path != BLOCKS)


def test_labels_date_snapshots_and_a_broken_node_costs_no_other(reading):
    text = BLOCKS.read_text()
    later = text.replace("State=MIXED", "State=FUTURE", 1).replace("State=MIXED", "", 1)
    found = reading(f"### 1762000000 scontrol show node\n{text}### 1762003600 scontrol show node\n{later}")
    times = [time.timestamp() for time in found.table("node_records")["time"].to_pylist()]
    assert times == [1762000000] * 4 + [1762003600] * 2
    assert (found.batch.skipped, len(found.batch.rejected)) == ({"future node": 1}, 1)


@pytest.mark.parametrize(
    ("words", "state"),
    [
        ("MIXED+RESERVED IDLE+CLOUD+POWERED_DOWN IDLE+POWER_DOWN IDLE~", "up"),
        ("ALLOCATED+CLOUD+NOT_RESPONDING+POWERING_UP IDLE+NOT_RESPONDING+POWERING_DOWN MIXED#", "up"),
        ("IDLE+POWERED_DOWN+NOT_RESPONDING IDLE*+POWER", "up"),
        ("DOWN+CLOUD+POWERED_DOWN IDLE+POWER_DOWN+NOT_RESPONDING", "down"),
        ("IDLE+DRAIN+POWERING_UP+NOT_RESPONDING", "drained"),
        ("DOWN DOWN*+DRAIN IDLE+NOT_RESPONDING IDLE*", "down"),
        ("IDLE+DRAIN ALLOCATED+DRAIN IDLE+MAINTENANCE+RESERVED FAIL", "drained"),
    ],
)
def test_states(words, state):
    assert {node_state(word) for word in words.split()} == {state}


def test_events():
    size, outage = read(ALDER / "sacctmgr" / "events.txt").table("node_event_records").to_pylist()
    assert (size["node"], size["state"], size["cores"], size["end_time"]) == (None, "registered", 80, None)
    assert (outage["node"], outage["state"], outage["cores"]) == ("cn02", "down", 16)
    assert outage["start_time"] == datetime(2025, 11, 2, 8, 59, 53, tzinfo=UTC)


def test_events_in_the_default_columns(reading):
    rows = [
        ("Cluster", "NodeName", "TimeStart", "TimeEnd", "State", "Reason", "User"),
        ("-" * 20,) * 7,
        ("oak", "n1", "2026-03-02T10:00:00", "Unknown", "DRAIN*", "bad fan | again", "root(0)"),
    ]
    fixed = "".join(" ".join(cell.rjust(20) for cell in row) + " \n" for row in rows)
    for text in (fixed, "".join("|".join(row) + "\n" for row in rows[::2])):
        (event,) = reading(text).table("node_event_records").to_pylist()
        assert (event["node"], event["state"], event["end_time"], event["cores"]) == (
            "n1",
            "drained",
            None,
            None,
        )


def test_similar_files_are_not_recognised():
    assert not Nodes.recognises("NodeName=cn[01-03] CPUs=16 State=UNKNOWN\n")
    assert not NodeEvents.recognises("Cluster|ID|Name|NodeName|TimeStart|TimeEnd|TRES\n")


def test_an_outage_with_no_node_is_not_the_size_of_the_cluster(reading):
    batch = reading((ALDER / "sacctmgr" / "events.txt").read_text().replace("|cn02|", "||")).batch
    assert (batch.kept, [rejection.line for rejection in batch.rejected]) == (1, [3])


@pytest.mark.parametrize(
    ("column", "values", "state"),
    [
        ("State", ["IDLE~", "IDLE%", "IDLE#", "MIX~"], "powered_down"),
        ("State", ["FUTR", "FUTR~", "FUTURE"], "future"),
        ("State", ["DOWN~", "DOWN#", "IDLE*", "BOOT^", "INVAL", "UNK"], "down"),
        ("State", ["DRAIN~", "DRNG#", "MAINT", "FAILG"], "drained"),
        ("StateRaw", [str(0x1002), str(0x1082)], "powered_down"),
        ("StateRaw", ["6"], "future"),
        ("StateRaw", ["1", str(0x801), str(0x1001)], "down"),
        ("StateRaw", [str(0x202)], "drained"),
        ("Reason", ["Powered down", "Powered down after SuspendTimeout"], "powered_down"),
        ("Reason", ["Future"], "future"),
        ("Reason", ["Not responding"], "down"),
    ],
)
def test_the_states_of_events(reading, column, values, state):
    rows = "".join(f"n1|1773100800|Unknown|{value}\n" for value in values)
    events = reading(f"NodeName|TimeStart|TimeEnd|{column}\n{rows}").table("node_event_records")
    assert events["state"].to_pylist() == [state] * len(values)
