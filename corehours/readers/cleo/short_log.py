"""Reads cleo-short.log. Each line about a task becomes a fragment for `assemble`."""

import re
from datetime import UTC, datetime
from typing import Any

import numpy as np

from corehours.readers.base import Batch, Chunk, LineReader, as_columns
from corehours.readers.times import MONTH_NAMES, possible_instants
from corehours.readers.torn import whole_records

_LINE = re.compile(r"\[\w{3} (\w{3}) +(\d\d?) (\d\d):(\d\d):(\d\d) (\d{4})\] ([^\s:]*) *:(.*)")
_OPENING = re.compile(r"\[\w{3} \w{3} +\d\d? \d\d:\d\d:\d\d \d{4}\] [^\s:]* *:")
_VERB = re.compile(r"(\w*):? ?(request\b)? ?(.*)")
_DATED_ID = re.compile(r".+-(\d{9,10})-(\d+)")
# By verb: the event, and the fields before the command.
_MESSAGES = {
    "ADDED": ("added", ("id", "from_queue", "old_id", "user", "np")),
    "RUN": ("run", ("id", "user", "np")),
    "RUN_NODES": ("nodes", ("id", "user", "np", "npextra", "pes", "extra_pes")),
    "END_TASK": ("end", ("id", "user", "status", "signal")),
    "RUN_FAIL": ("refused", ("id", "user", "np")),
    "CANCEL": ("refused", ("id", "user", "np")),
    "RUN2": ("foreign", ("id",)),
    "RUN_NOT_OWN": ("foreign", ("id",)),
}
_REPEATS = ("END_TASK0", "END_TASK_NODES")
# Queues are processes of their own, so their lines can be a little out of order.
_DISORDER_SECONDS = 60
_MOST_OPEN_TASKS = 100_000


class CleoShortLogReader(LineReader):
    format = "cleo_short_log"
    scheduler = "cleo"
    version = 2

    @classmethod
    def recognises(cls, head: str) -> bool:
        messages = [found[8] for line in head.split("\n", 200)[:200] if (found := _LINE.match(line))]
        known = [m for m in map(_split, messages) if m[1] or m[0] in _MESSAGES or m[0] in _REPEATS]
        return 2 * len(known) >= max(1, len(messages))

    def parse(self, chunk: Chunk) -> Batch:
        batch, entries = Batch(), []
        for line, text in chunk.lines():
            if not text.strip():
                continue
            records = [text]
            if text.find("[", 1) > 0:
                starts = [found.start() for found in _OPENING.finditer(text, 1)]
                records = whole_records(text, starts, _has_all_fields, line, batch)
            for record in records:
                batch.records += 1
                try:
                    entries.append((line, *_entry(record)))
                except ValueError as error:
                    batch.reject(line, str(error))
        earlier, later = possible_instants(np.array([entry[1] for entry in entries]), self.source.timezone)
        rows = []
        for (line, _, queue, message), *instants in zip(
            entries, earlier.tolist(), later.tolist(), strict=True
        ):
            time, is_ambiguous = self._settle(*instants)
            try:
                row = self._fragment(batch, line, time, queue, message)
            except ValueError as error:
                batch.reject(line, str(error))
                continue
            if row:
                rows.append(
                    row | {"event_time": time, "time_is_ambiguous": is_ambiguous, "source_line": line}
                )
        batch.keep("job_records", as_columns(rows) | {"state": "unknown"})
        return batch

    def _settle(self, earlier: float, later: float) -> tuple[float, bool]:
        """In a repeated hour, a step back of the log's clock shows that the second round has begun."""
        is_second_round = later > earlier and earlier < self.state.get("time", earlier) - _DISORDER_SECONDS
        self.state["time"] = later if is_second_round else earlier
        return self.state["time"], later > earlier and not is_second_round

    def _fragment(self, batch: Batch, line: int, time: float, queue: str, text: str) -> dict[str, Any] | None:
        verb, is_request, rest = _split(text)
        if is_request and verb == "DEL" and (deletion := self._deletion(rest)):
            return deletion
        if is_request or verb not in _MESSAGES:
            repeats = "repeats END_TASK" if verb in _REPEATS else "not about a task"
            batch.skip("a request, not an outcome" if is_request else repeats)
            return None
        event, names = _MESSAGES[verb]
        parts = [part.strip() for part in rest.split(";", len(names))]
        if len(parts) < len(names) or not parts[0]:
            raise ValueError(f"{verb} needs the fields {'; '.join(names)}")
        fields = dict(zip((*names, "command"), parts, strict=False))
        if fields.get("from_queue") not in (None, "", queue):
            event = "foreign"
        counts = {
            name: _integer(fields[name]) for name in ("np", "npextra", "status", "signal") if name in fields
        }
        for name in (name for name, count in counts.items() if count is None and fields[name]):
            batch.warn(
                f"{name} of {verb} is not a number and was left empty. Check the value in the file", line
            )
        row: dict[str, Any] = {"job_id": fields["id"], "queue": queue or None, "event": event}
        row |= {"user_name": fields.get("user") or None, "scheduler_state": verb}
        row |= {"exit_status": counts.get("status"), "exit_signal": counts.get("signal")}
        if (cores := counts.get("np")) is not None:
            row["num_cores"] = cores + (counts.get("npextra") or 0)
        if event in ("added", "run", "refused"):
            row["job_name"] = _program(fields.get("command", ""))
        if event == "nodes":
            row |= _hosts(f"{fields['pes']},{fields['extra_pes']}")
        dated = _DATED_ID.fullmatch(fields["id"])
        if dated:
            self._remember(f"{queue} {dated[2]}", None if event == "end" else fields["id"])
        if event == "added":
            row["submit_time"] = time
        elif dated:
            row["submit_time"] = min(time, float(dated[1]))
        row["start_time"] = time if event == "run" else None
        return row

    def _remember(self, number: str, task: str | None) -> None:
        """Notes the task's full id, since a request names it by its number alone."""
        tasks = self.state.setdefault("tasks", {})
        tasks.pop(number, None)
        if task:
            tasks[number] = task
        if len(tasks) > _MOST_OPEN_TASKS:
            del tasks[next(iter(tasks))]

    def _deletion(self, text: str) -> dict[str, Any] | None:
        parts = [part.strip() for part in text.split(";")]
        if len(parts) != 3 or not (parts[2].isdigit() or _DATED_ID.fullmatch(parts[2])):
            return None
        task = self.state.get("tasks", {}).get(f"{parts[1]} {parts[2]}", parts[2])
        return {"job_id": task, "queue": parts[1] or None, "event": "delete", "scheduler_state": "DEL"}


def _entry(text: str) -> tuple[float, str, str]:
    """The wall-clock time, the queue and the message."""
    found = _LINE.match(text)
    if not found:
        raise ValueError("the line does not begin with [time] queue:")
    day, hour, minute, second, year = map(int, found.group(2, 3, 4, 5, 6))
    try:
        time = datetime(year, MONTH_NAMES.index(found[1]) + 1, day, hour, minute, second, tzinfo=UTC)
    except ValueError:
        raise ValueError(f"{text[1 : text.index(']')]!r} is not a date") from None
    return time.timestamp(), found[7], found[8]


def _has_all_fields(text: str) -> bool:
    """Whether a line that breaks off has got past all that is read of it.

    A command may quote a line of the log among its arguments, and its task must still count.
    """
    found = _LINE.match(text)
    verb, is_request, rest = _split(found[8] if found else "")
    if is_request or verb not in _MESSAGES:
        return False
    event, names = _MESSAGES[verb]
    after = rest.split(";", len(names))[len(names) :]
    return bool(after) and (event in ("end", "foreign") or bool(re.search(r"\S\s", after[0])))


def _split(message: str) -> tuple[str, bool, str]:
    found = _VERB.match(message)
    assert found
    return found[1], bool(found[2]), found[3]


def _integer(text: str) -> int | None:
    return int(text) if re.fullmatch(r"-?[0-9]{1,15}", text) else None


def _program(command: str) -> str | None:
    """Keeps only the program's name, since arguments and variables may hold secrets."""
    first = command.split(None, 1)[0] if command else ""
    if "=" in first:
        return None
    return first.rpartition("/")[2] or None


def _hosts(processors: str) -> dict[str, Any]:
    hosts = dict.fromkeys(name.partition(":")[0].strip() for name in processors.split(","))
    hosts.pop("", None)
    return {"num_hosts": len(hosts), "node_list": ",".join(hosts)} if hosts else {}
