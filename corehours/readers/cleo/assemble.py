"""Joins the short log's lines to runs."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

Row = dict[str, Any]
_ORDER = ("added", "foreign", "refused", "run", "nodes", "delete", "end")
_ORDER_WHILE_RUNNING = ("delete", "end", "added", "foreign", "refused", "run", "nodes")
_DETAILS = ("user_name", "job_name", "num_cores", "num_hosts", "node_list")
_TIMES = ("submit_time", "eligible_time", "start_time", "finish_time", "event_time")


def assemble(records: pa.Table) -> pa.Table:
    is_fragment = records["event"].is_valid()
    fragments = records.filter(is_fragment)
    used = [name for name in records.column_names if fragments[name].null_count < len(fragments)]
    # Whole microseconds are much cheaper in Python than dates.
    plain = {n: fragments[n].cast(pa.int64()) if n in _TIMES else fragments[n] for n in used}
    tasks: dict[tuple[str, str | None], list[Row]] = defaultdict(list)
    for row in pa.table(plain).to_pylist():
        tasks[row["job_id"], row.get("queue")].append(row)
    runs = [run for lines in tasks.values() for run in _Task().runs(lines)]
    _tell_queues_apart(runs)
    joined = pa.Table.from_pylist(runs, records.schema)
    return pa.concat_tables([records.filter(pc.invert(is_fragment)), joined])


class _Task:
    """Follows one id in one queue. An id recurs after a restart, and old versions reuse numbers."""

    def __init__(self) -> None:
        self.done: list[Row] = []
        self.open: Row | None = None
        # What a further run of the same submission begins with.
        self.inherited: Row = {}
        self.is_foreign = self.is_deleted = False

    def runs(self, lines: list[Row]) -> Iterator[Row]:
        for _, second in groupby(sorted(lines, key=itemgetter("event_time")), itemgetter("event_time")):
            order = _ORDER_WHILE_RUNNING if self._is_running() else _ORDER
            for line in sorted(second, key=lambda line: order.index(line["event"])):
                getattr(self, f"_on_{line['event']}")(line)
        for run in filter(None, [*self.done, self.open]):
            yield run | {"event": None, "event_time": None}

    def _is_running(self) -> bool:
        return bool(self.open and self.open["state"] == "running")

    def _close(self) -> None:
        if self.open:
            if self.open["state"] in ("running", "pending"):
                self.open["state"] = "unknown"
            self.done.append(self.open)
        self.open = None

    def _take(self, line: Row) -> Row:
        run = self.open = self.open or line | self.inherited
        run |= {name: line[name] for name in _DETAILS if line.get(name) is not None}
        run["time_is_ambiguous"] |= line["time_is_ambiguous"]
        run["scheduler_state"] = line["scheduler_state"]
        return run

    def _on_added(self, line: Row) -> None:
        self._close()
        self.inherited, self.is_foreign = {}, False
        self._take(line)["state"] = "pending"

    def _on_foreign(self, line: Row) -> None:
        # This is a parent queue's task, which is counted from that queue's own lines.
        self._close()
        self.inherited, self.is_foreign = {}, True

    def _on_refused(self, line: Row) -> None:
        if not self.is_foreign and not self._is_running():
            state = "cancelled" if line["scheduler_state"] == "CANCEL" else "failed"
            self._take(line).update(state=state, finish_time=line["event_time"])

    def _on_run(self, line: Row) -> None:
        if self._is_running():
            self._close()
        self.is_foreign = self.is_deleted = False
        run = self._take(line)
        run.update(state="running", start_time=line["start_time"], finish_time=None)
        run.update({name: line[name] for name in ("document", "record", "source_line")})
        self.inherited = {"submit_time": run.get("submit_time")}

    def _on_nodes(self, line: Row) -> None:
        if self._is_running():
            self._take(line)

    def _on_delete(self, line: Row) -> None:
        # A deletion is only a request. If the task starts after all, the request was refused.
        self.is_deleted = self._is_running()
        if self.open and not self.is_deleted:
            self._take(line).update(state="cancelled", finish_time=line["event_time"])

    def _on_end(self, line: Row) -> None:
        if self.is_foreign or (not self.open and self.inherited):
            return
        was_withdrawn = bool(self.open and self.open["state"] in ("cancelled", "failed"))
        run, status, signal = self._take(line), line.get("exit_status"), line.get("exit_signal")
        if not was_withdrawn:
            if status or signal:
                run["state"] = "cancelled" if self.is_deleted else "failed"
            else:
                run["state"] = "unknown" if status is None else "completed"
        run.update(finish_time=line["event_time"], exit_status=status, exit_signal=signal)
        self.inherited = {"submit_time": run.get("submit_time"), "eligible_time": line["event_time"]}
        self._close()


def _tell_queues_apart(runs: list[Row]) -> None:
    """Two queues' tasks with one number and one time would later be merged as duplicates."""
    for time in ("submit_time", "start_time"):
        dated = [run for run in runs if run.get(time) is not None]
        queues = Counter(key[:2] for key in {(run["job_id"], run[time], run.get("queue")) for run in dated})
        for run in dated:
            if queues[run["job_id"], run[time]] > 1:
                run["job_id"] = f"{run.get('queue')}-{run['job_id']}"
