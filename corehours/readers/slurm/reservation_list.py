"""`scontrol show reservation`: the current or next occurrence of each reservation. Also -o and --json."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from corehours.core.notations.host_lists import numbers_in
from corehours.readers.base import Batch, Moment
from corehours.readers.keyvalue import pairs
from corehours.readers.reservations import Observation, ReservationSnapshots, dated_by_content, settle_period
from corehours.readers.slurm import json_rows
from corehours.readers.slurm import reservation_values as values
from corehours.readers.slurm.commands import ERRORS
from corehours.readers.slurm.json_listings import LAST_LINE, Row, is_json, listing_name, snapshot_rows
from corehours.readers.slurm.quantities import count
from corehours.readers.slurm.tears import TORN, whole_blocks
from corehours.readers.snapshots import Snapshot, without_labels
from corehours.readers.times import clock_seconds

_OPENING = re.compile(r"\s*ReservationName=")
_NONE = "No reservations in the system"
_CORES = re.compile(r"NodeName=(\S+) CoreIDs=(\S+)")
_NAMES_ONE = re.compile(r"\bres\w*(?:=|\s+)(?!-)[^\s|>]")
_AS_TEXT = {
    "PartitionName": "queue",
    "Users": "authorized_users",
    "Groups": "authorized_groups",
    "Accounts": "authorized_accounts",
}
_READ_SEPARATELY = (
    "ReservationName",
    "StartTime",
    "EndTime",
    "Duration",
    "Nodes",
    "NodeCnt",
    "Flags",
    "TRES",
    "State",
)
_UNSET = ("(null)", "n/a", "")
_CORE_IDS = "CoreIDs."


class ReservationList(ReservationSnapshots):
    format = "slurm_scontrol_reservations"
    scheduler = "slurm"
    version = 4
    errors = ERRORS
    prints_all_or_nothing = True
    opening = _OPENING
    closing = re.compile(r"MaxStartDelay=(?:\(null\)|\S*\d\d:\d\d:\d\d)$")
    last_line = re.compile(f"{_NONE}|{LAST_LINE}")

    @classmethod
    def recognises(cls, head: str) -> bool:
        text = without_labels(head)
        has_block = re.search(r"^\s?ReservationName=\S.* StartTime=", text[:4000], re.MULTILINE)
        is_text = has_block or _OPENING.match(text) or text.lstrip().startswith(_NONE)
        return bool(is_text) or listing_name(head) == "reservations"

    def read_snapshot(self, snapshot: Snapshot, batch: Batch) -> None:
        lines = [(number, line) for number, line in snapshot.lines if line.strip()]
        # scontrol prints a line even with no reservations, so empty output means that it failed.
        is_complete = bool(lines) and not _NAMES_ONE.search(snapshot.command or "")
        observations, rejected_before, taken = [], len(batch.rejected), snapshot.taken
        listed: Iterable[tuple[int, Row]] | None = _text_blocks(lines, batch)
        if is_json(lines):
            listed, taken = snapshot_rows(snapshot, "reservations", json_rows.reservations, batch)
        if listed is None:
            return
        for line, attributes in listed:
            batch.records += 1
            try:
                observations.append(self._observation(attributes, taken) | {"source_line": line})
            except ValueError as error:
                batch.reject(line, str(error))
                is_complete = False
        is_complete &= all(reason != TORN for _, reason, _ in batch.rejected[rejected_before:])
        when = dated_by_content(taken, observations, batch)
        self.keep(observations, when)
        if is_complete and (observations or not batch.rejected or batch.rejected[-1].line < lines[0][0]):
            self.keep([{"event": "listing", "source_line": snapshot.first_line}], when)

    def _observation(self, found: Row, moment: Moment) -> Observation:
        given = {name: "" if value in _UNSET else value for name, value in found.items()}
        if not (name := given.get("ReservationName")):
            raise ValueError("the block does not begin with ReservationName=")
        if "Flags" not in given:
            raise ValueError("the block is cut short: it has no Flags=")
        state = {"ACTIVE": "running", "INACTIVE": "confirmed"}.get(given.get("State", ""))
        taken = None if moment.is_estimate else moment.epoch
        starts, ends = (
            values.time_of(given.get(n, ""), n, self.source.timezone) for n in ("StartTime", "EndTime")
        )
        start, end = settle_period(
            starts, ends, clock_seconds(given.get("Duration", "")), taken if state == "running" else None
        )
        if end < start:
            raise ValueError("EndTime is before StartTime")
        if state is None and taken is not None:
            state = "running" if start <= taken else "confirmed"
        cores = [
            (key.removeprefix(_CORE_IDS), ids) for key, ids in given.items() if key.startswith(_CORE_IDS)
        ]
        cores_by_node = {}
        with suppress(ValueError):
            cores_by_node = {node: len(numbers_in(ids)) for node, ids in cores}
        others = {
            key: value for key, value in given.items() if value and key not in (*_AS_TEXT, *_READ_SEPARATELY)
        }
        observation: Observation = {
            "event": "listed",
            "reservation_id": name,
            "name": name,
            "state": state,
            "scheduler_state": given.get("State"),
            "access_method": "membership" if "Users" in given else None,
            **{column: given.get(key) for key, column in _AS_TEXT.items()},
            **values.flagged(given["Flags"]),
            **values.sized(
                given.get("TRES", ""), given.get("Nodes"), count(given.get("CoreCnt", "")), cores_by_node
            ),
            "other_attributes": others,
            "duration_seconds": end - start,
        }
        # A floating reservation keeps its distance from the present, and so never begins.
        if "TIME_FLOAT" not in given["Flags"]:
            observation |= {"start_time": start, "end_time": end, "rule_start_time": start}
        return observation


def _text_blocks(lines: list[tuple[int, str]], batch: Batch) -> Iterator[tuple[int, Row]]:
    readable = []
    for number, line in lines:
        if pairs(line):
            readable.append((number, line))
        elif not line.lstrip().startswith(_NONE):
            batch.add_rejected(number, "the line is not Key=value")
    for block in whole_blocks(readable, "ReservationName", "StartTime", batch):
        text = " ".join(line.strip() for _, line in block)
        # These are the cores that it holds of each node held in part.
        cores = {_CORE_IDS + node: ids for node, ids in _CORES.findall(text)}
        yield block[0][0], pairs(_CORES.sub("", text)) | cores
