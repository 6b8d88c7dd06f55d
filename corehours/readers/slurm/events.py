"""sacctmgr show event: when nodes were down or drained, and how large the cluster was."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.core.columns import by_distinct, first_known, flags
from corehours.readers.base import Batch, Chunk, LineReader, is_plausible
from corehours.readers.commands import NO_OUTPUT, report_error
from corehours.readers.row_checks import reject_faulty
from corehours.readers.slurm.commands import ERRORS
from corehours.readers.slurm.fields import Fields, text_table
from corehours.readers.slurm.gres_amounts import supplied_amounts
from corehours.readers.slurm.layout import is_rule
from corehours.readers.slurm.nodes import is_saving_power, node_state
from corehours.readers.slurm.quantities import count, tres
from corehours.readers.slurm.records import OTHER_CLUSTER, describe_dump, of_this_cluster
from corehours.readers.slurm.splitting import first_lines, is_no_record
from corehours.readers.slurm.tears import mend_first_column
from corehours.readers.slurm.vocabulary import NO_TIME
from corehours.readers.snapshots import LABEL

_HEADINGS = frozenset(
    {"cluster", "clusternodes", "cpucount", "duration", "event", "eventraw", "nodename", "reason", "state"}
    | {"stateraw", "timeend", "timestart", "tres", "user"}
)
# In a reason, these show that the line broke off and the next was joined on.
_TWO_TIMES = re.compile(r"(?:T\d\d:\d\d:\d\d|\b\d{10})\|(?:\d{4}-\d\d-\d\dT|\d{10}\b|Unknown)")
_STATE_BITS = {9: "DRAIN", 12: "POWERED_DOWN", 13: "FAIL", 15: "MAINT"}
_NEEDED = {"nodename", "timestart", "timeend"}


def _headings(line: str) -> list[str] | None:
    line = line.lower().replace("cluster nodes", "clusternodes").replace("node name", "nodename")
    names = [name.strip() for name in line.split("|")] if "|" in line else line.split()
    names = [{"start": "timestart", "end": "timeend"}.get(name, name) for name in names]
    # Reservations have nodes and times too, but neither a state nor a reason.
    is_header = _NEEDED <= set(names) <= _HEADINGS | {""} and {"state", "stateraw", "reason"} & set(names)
    return names if is_header else None


class NodeEvents(LineReader):
    format = "slurm_events"
    scheduler = "slurm"
    version = 5

    @classmethod
    def recognises(cls, head: str) -> bool:
        return any(map(_headings, first_lines(head, 20)))

    def is_whole(self, last_line: bytes) -> bool:
        # A line that is cut short lacks fields or has a broken time, unless the cut is in its count of CPUs.
        return not re.search(rb"(?:[|,=]\d*|[|,][a-z]*=?)$", last_line) or b",mem=" in last_line

    def parse(self, chunk: Chunk) -> Batch:
        batch, rows = Batch(), []
        for number, line in chunk.lines():
            if not line:
                continue
            if ERRORS.fullmatch(line):
                report_error(line, number, batch)
            elif names := _headings(line):
                self.state |= {"names": names, "spans": None}
                self._vouch_for_label(batch)
            elif is_rule(line):
                self.state["spans"] = [rule.span() for rule in re.finditer("-+", line)]
            elif label := LABEL.match(line):
                self._warn_of_empty_label(batch)
                self.state["label"] = int(label[1]), number
            elif "names" in self.state and not is_no_record(line):
                self._vouch_for_label(batch)
                batch.records += 1
                if cells := self._cells(line):
                    given = dict(zip(self.state["names"], cells, strict=True))
                    rows.append({name: given.get(name) for name in _HEADINGS} | {"line": number})
                else:
                    batch.reject(number, "the line does not have the header's columns")
        if rows:
            self._add(text_table(rows), batch)
        if chunk.is_last:
            self._warn_of_empty_label(batch)
        return batch

    def _vouch_for_label(self, batch: Batch) -> None:
        """sacctmgr prints its header only once the query has succeeded, so a label waits for that."""
        if label := self.state.pop("label", None):
            batch.vouch_for(label[0])

    def _warn_of_empty_label(self, batch: Batch) -> None:
        if label := self.state.pop("label", None):
            batch.warn(NO_OUTPUT, label[1])

    def _cells(self, line: str) -> list[str] | None:
        names, spans = self.state["names"], self.state["spans"]
        if spans and line[spans[-1][1] :].strip():
            return None
        cells = [line[start:end] for start, end in spans] if spans else re.split(r"[|\t]", line)
        if (surplus := len(cells) - len(names)) > 0 and "reason" in names:
            at = names.index("reason")
            cells[at : at + surplus + 1] = ["|".join(cells[at : at + surplus + 1])]
            if _TWO_TIMES.search(cells[at]):
                return None
        return [cell.strip() for cell in cells] if len(cells) == len(names) else None

    def _add(self, table: pa.Table, batch: Batch) -> None:
        cluster = self.source.settings.slurm_cluster
        if self.state["names"][0] == "cluster":
            table = mend_first_column(table, "cluster", cluster, self.state, batch)
        is_own = of_this_cluster(Fields(table, batch), cluster, self.state)
        batch.skip(OTHER_CLUSTER, (~is_own).sum())
        events = Fields(table.filter(is_own), batch)
        start, _ = events.instants("timestart", self.source.timezone)
        end, later_end = events.instants("timeend", self.source.timezone)
        end = np.where(end < start, later_end, end)
        describe_dump(events, None, self.state)
        node, word = events.text("nodename"), events.text("state")
        from_number = by_distinct(events.text("stateraw"), _word_of_number, pa.string())
        from_reason = by_distinct(events.text("reason"), _word_of_reason, pa.string())
        # Most events are outages, so an unknown state means down.
        state = by_distinct(pc.coalesce(word, from_number, from_reason, "DOWN"), _event_state, pa.string())
        sizes = events.parts("tres", tres)
        columns: dict[str, Any] = {
            "node": node,
            "state": pc.if_else(node.is_valid(), state, "registered"),
            "scheduler_state": word,
            "start_time": start,
            "end_time": end,
            "cores": first_known(sizes["cores"], events.number("cpucount", count)),
            "memory_gb": sizes["memory_gb"],
            "amounts": by_distinct(events.text("tres"), supplied_amounts, pa.string()),
            "node_list": events.text("clusternodes"),
            "source_line": events.lines,
        }
        is_bad = np.isnan(start) | events.unreadable("timeend", end, *NO_TIME)
        # Without its name, a node's outage would pass for the size of the cluster.
        is_bad |= flags(node.is_null()) & flags(word.is_valid())
        reject_faulty(batch, {"NodeName, TimeStart or TimeEnd cannot be read": is_bad}, events.lines)
        arrays = {name: pa.array(values, from_pandas=True) for name, values in columns.items()}
        batch.keep("node_event_records", pa.table(arrays).filter(~is_bad))
        times = np.concatenate([start[~is_bad], end[~is_bad]])
        # A time that validation will reject must not become the cluster's "now".
        if len(plausible := times[is_plausible(times)]):
            batch.vouch_for(plausible.max())


def _event_state(word: str) -> str:
    if word.upper().startswith("FUT"):
        return "future"
    state = node_state(word)
    if state == "up":
        return "powered_down" if is_saving_power(word) else "down"
    return state


def _word_of_number(text: str) -> str | None:
    """Reads StateRaw, by the constants of slurm.h."""
    if not re.fullmatch(r"[0-9]{1,10}", text):
        return None
    base = {1: "DOWN", 6: "FUTURE"}.get(int(text) & 0xF, "IDLE")
    return "+".join([base, *(flag for bit, flag in _STATE_BITS.items() if int(text) >> bit & 1)])


def _word_of_reason(text: str) -> str | None:
    """Knows the reasons that slurmctld itself gives."""
    return "FUTURE" if text == "Future" else "IDLE~" if text.startswith("Powered down") else None
