"""`pbs_rstat -f`: a block of `name = value` lines for each reservation."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property, lru_cache, partial
from pathlib import PurePath
from typing import NamedTuple

from corehours.readers import reservations
from corehours.readers.base import Batch
from corehours.readers.pbs import reservation_values as values
from corehours.readers.pbs.commands import ERRORS
from corehours.readers.reservations import Observation, ReservationSnapshots
from corehours.readers.snapshots import Snapshot, labelled_commands, without_labels
from corehours.readers.times import MONTH_NAMES

SHORT_FORM = "short form of pbs_rstat"
# In the order of their numbers, each with its short form and the state that it stands for.
_STATES = {
    "RESV_NONE": ("NO", "requested"),
    "RESV_UNCONFIRMED": ("UN", "requested"),
    "RESV_CONFIRMED": ("CO", "confirmed"),
    "RESV_WAIT": ("WT", "confirmed"),
    "RESV_TIME_TO_RUN": ("TR", "running"),
    "RESV_RUNNING": ("RN", "running"),
    "RESV_FINISHED": ("FN", "finished"),
    "RESV_BEING_DELETED": ("BD", None),
    "RESV_DELETED": ("DE", "deleted"),
    "RESV_DELETING_JOBS": ("DJ", None),
    "RESV_DEGRADED": ("DG", "degraded"),
    "RESV_BEING_ALTERED": ("AL", None),
    "RESV_IN_CONFLICT": ("IC", "degraded"),
}
_STATE_NAMES = {
    spelling: name
    for number, (name, (short, _)) in enumerate(_STATES.items())
    for spelling in (name, short, str(number))
}
_TIME = re.compile(r"\w{3} +(\w{3}) +(\d\d?) +(\d\d?):(\d\d):(\d\d) +(\d{4})", re.ASCII)
_OPENING = re.compile(r"\s*(?:Resv ID:|Name:\s+(?=[RSM]\d))\s*(.*?)\s*$")
_ATTRIBUTE = re.compile(r"\s*([A-Za-z][\w.-]*) =(?: (.*))?$")
_SHORT_HEADER = re.compile(r"^(?:Resv ID|Name) +Queue +User +State +Start / Duration / End", re.MULTILINE)
_FIRST_YEAR, _LAST_YEAR = 1980, 2199
_AS_TEXT = {
    "queue": "queue",
    "server": "server",
    "Account_Name": "account",
    "egroup": "group_name",
    "Mail_Points": "mail_points",
    "Mail_Users": "mail_users",
    "qmove": "from_job",
    "reserve_job": "from_job",
    "User_List": "user_list",
    "group_list": "group_list",
    "hashname": "hash_name",
    "reserve_type": "reservation_type",
}
_READ_SEPARATELY = ("Reserve_Name", "Reserve_Owner", "reserve_ID", "Variable_List")


class _Block(NamedTuple):
    line: int
    reservation_id: str | None
    attributes: dict[str, str]
    lines: dict[str, int]


class ReservationDump(ReservationSnapshots):
    format = "pbs_rstat"
    scheduler = "pbs"
    version = 2
    errors = ERRORS
    opening = _OPENING
    closing = re.compile(r"\npartition = pbs-default$")

    @classmethod
    def recognises(cls, head: str) -> bool:
        text = without_labels(head)
        if not text.strip():
            return any("pbs_rstat" in command for command in labelled_commands(head))
        lines = [line for line in text.split("\n", 200)[:200] if line.strip()]
        if _OPENING.match(lines[0]) or _SHORT_HEADER.search(text, 0, 2000):
            return True
        typical = ("Resv ID:", "Reserve_Owner = ", "reserve_state = ")
        return sum(line.lstrip().startswith(typical) for line in lines) > 1

    @classmethod
    def recognises_empty(cls, name: str) -> bool:
        return "rstat" in PurePath(name).name.lower()

    def read_snapshot(self, snapshot: Snapshot, batch: Batch) -> None:
        lines = [(number, line) for number, line in snapshot.lines if line.strip()]
        words = (snapshot.command or "").split()
        if lines and (_SHORT_HEADER.match(lines[0][1]) or all(_OPENING.match(line) for _, line in lines)):
            count = sum(bool(re.search(r"\b[RSM]\d", line)) for _, line in lines)
            batch.records += count
            batch.skip(SHORT_FORM, count)
            batch.warn(
                "this form of pbs_rstat does not show full ids and dates, so it was skipped. Collect "
                "`pbs_rstat -f` instead",
                lines[0][0],
            )
            return
        observations, is_complete = [], not any(values.RESERVATION_ID.fullmatch(word) for word in words)
        for block in _blocks(lines, batch):
            batch.records += 1
            try:
                observations.append(self._observation(block, snapshot, batch))
            except ValueError as error:
                batch.reject(block.line, str(error))
                is_complete = False
        when = reservations.dated_by_content(snapshot.taken, observations, batch)
        if any(own.get("modified_time", 0) > when["time"] + 600 for own in observations):
            message = (
                "the dump has times that are later than the dump itself, so its time zone is probably "
                "wrong. In corehours.toml, give its files the timezone that it was printed in"
            )
            batch.warn(message, snapshot.first_line)
        self.keep(observations, when)
        if is_complete and (observations or not lines):
            self.keep([{"event": "listing", "source_line": snapshot.first_line}], when)

    def _observation(self, block: _Block, snapshot: Snapshot, batch: Batch) -> Observation:
        attributes, faults = block.attributes, []
        reservation_id = block.reservation_id or attributes.get("reserve_ID")
        if not reservation_id:
            raise ValueError("the block does not begin with `Resv ID:`")
        kind = values.kind_of(reservation_id)

        def on_error(name: str, cause: str) -> None:
            faults.append((block.lines.get(name, block.lines.get("Variable_List", block.line)), name, cause))

        columns = self._columns
        variables = re.findall(r"(?:^|,)(PBS_\w+)=((?:[^,\\]|\\.)*)", attributes.get("Variable_List", ""))
        found = values.typed(dict(variables) | attributes, columns, on_error)
        period = _period(found, None if snapshot.taken.is_estimate else snapshot.taken.epoch)
        state = _state(found, period, snapshot)
        if not period and state != "requested":
            cause = "; ".join(f"{name} on line {line}: {cause}" for line, name, cause in faults[:1])
            raise ValueError(
                f"the reservation has no readable start and end ({cause or 'the block is cut short'})"
            )
        owner = attributes.get("Reserve_Owner", "")
        is_altered = "rule_start_time" in found
        observation = {
            "event": "listed",
            "reservation_id": reservation_id,
            "kind": kind,
            "name": "" if attributes.get("Reserve_Name") == "NULL" else attributes.get("Reserve_Name"),
            **values.owner_of(owner),
            "state": state,
            "mail_points": "ac",
            "mail_users": owner or None,
            "interactive_seconds": 0,
            "nodes": attributes.get("resv_nodes", ""),
            # A confirmed reservation loses its nodes to maintenance.
            "allocation": {} if state != "requested" and _lacks_nodes(attributes) else None,
            "variables": ",".join(f"{name}={value}" for name, value in variables) or None,
            "other_attributes": {
                name: value
                for name, value in attributes.items()
                if (name not in columns or "_revert." in name)
                and name not in _READ_SEPARATELY
                and not values.is_described(name)
            },
            **values.described(attributes, self.source.settings.pbs_gpu_resource, on_error),
            **{name: value for name, value in found.items() if not isinstance(value, list)},
            **{
                name: found[name][0]
                for name in ("created_time", "modified_time", "retry_time")
                if found.get(name)
            },
            **period,
            "source_line": block.line,
        }
        if "recurrence_rule" in found and not is_altered:
            observation["rule_start_time"] = period.get("start_time")
        if "scheduler_substate" in found:
            observation["substate_number"] = list(_STATES).index(found["scheduler_substate"])
        for line, name, cause in faults:
            batch.add_rejected(
                line, f"{name} was left out: {cause}", f"{name} = {(dict(variables) | attributes)[name]}"
            )
        return observation

    @cached_property
    def _columns(self) -> dict[str, tuple[str, Callable[[str], object]]]:
        time = partial(_instants, zone=self.source.timezone)
        nodes = partial(values.allocation_of, gpu_resource=self.source.settings.pbs_gpu_resource)
        return {
            **{name: (column, str) for name, column in _AS_TEXT.items()},
            "reserve_state": ("scheduler_state", _state_name),
            "reserve_substate": ("scheduler_substate", _state_name),
            "reserve_start": ("start_time", time),
            "reserve_end": ("end_time", time),
            "reserve_duration": ("duration_seconds", values.seconds),
            "reserve_rrule": ("recurrence_rule", values.checked_rule),
            "PBS_TZID": ("recurrence_zone", values.checked_zone),
            "reserve_count": ("occurrence_count", values.whole_number),
            "reserve_index": ("occurrence_index", values.whole_number),
            "reserve_retry": ("retry_time", time),
            "reserve_standing_revert.start_time": ("rule_start_time", values.whole_number),
            "reserve_standing_revert.walltime": ("rule_duration_seconds", values.seconds),
            "resv_nodes": ("allocation", nodes),
            "interactive": ("interactive_seconds", values.whole_number),
            "delete_idle_time": ("delete_idle_seconds", values.seconds),
            "Priority": ("priority", values.whole_number),
            "ctime": ("created_time", time),
            "mtime": ("modified_time", time),
        }


def _lacks_nodes(attributes: dict[str, str]) -> bool:
    # The server's name is printed after the nodes, so without it the block may just be cut short.
    return "resv_nodes" not in attributes and "server" in attributes


def _blocks(lines: list[tuple[int, str]], batch: Batch) -> Iterator[_Block]:
    block: _Block | None = None
    name: str | None = None
    for number, line in lines:
        opening, attribute = _OPENING.match(line), _ATTRIBUTE.match(line)
        if line[0].isspace() and not opening and not attribute and block and name:
            block.attributes[name] += line.strip()
            continue
        previous, name = name, attribute[1] if attribute else None
        if not opening and not attribute:
            batch.add_rejected(number, "the line is not `name = value`")
            continue
        # An attribute that comes again belongs to a block whose first line is lost.
        if opening or not block or (name in block.attributes and name != previous):
            if block:
                yield block
            block = _Block(number, opening[1] if opening else None, {}, {})
        if attribute and name in block.attributes:
            batch.add_rejected(number, f"{name} is given twice in the block, so only the first value is used")
            name = None
        elif attribute and name:
            block.attributes[name], block.lines[name] = (attribute[2] or "").strip(), number
    if block:
        yield block


@lru_cache(4096)
def _instants(text: str, zone: str) -> list[float]:
    """Lists the possible instants. There are none for an unset time, which PBS prints as 1969 or 1970."""
    if re.fullmatch(r"0|[0-9]{9,10}", text):
        return [float(text)] if int(text) else []
    with suppress(ValueError):
        if match := _TIME.fullmatch(text):
            day, hour, minute, second, year = map(int, match.groups()[1:])
            wall = datetime(year, MONTH_NAMES.index(match[1]) + 1, day, hour, minute, second, tzinfo=UTC)
            if year in (1969, 1970):
                return []
            if _FIRST_YEAR <= year <= _LAST_YEAR:
                return reservations.instants(wall.timestamp(), zone)
    raise ValueError("it is not a time such as Fri Oct 30 09:00:00 2026")


def _state_name(text: str) -> str:
    if text not in _STATE_NAMES:
        raise ValueError("it is not a state that PBS uses")
    return _STATE_NAMES[text]


def _period(found: Observation, taken: float | None) -> Observation:
    starts, ends, duration = found.get("start_time"), found.get("end_time"), found.get("duration_seconds")
    if duration is not None:
        starts = starts or [end - duration for end in ends or ()]
        ends = ends or [start + duration for start in starts]
    if not starts or not ends:
        return {}
    is_running = "RESV_RUNNING" in (found.get("scheduler_state"), found.get("scheduler_substate"))
    start, end = reservations.settle_period(starts, ends, duration, taken if is_running else None)
    return {"start_time": start, "end_time": end, "duration_seconds": end - start} if start <= end else {}


def _state(found: Observation, period: Observation, snapshot: Snapshot) -> str | None:
    """While it is being changed or deleted, the substate says what it was doing."""
    named = (_STATES[found[name]][1] for name in ("scheduler_state", "scheduler_substate") if name in found)
    state = next(filter(None, named), None)
    return state or ("confirmed" if period and snapshot.taken.epoch < period["start_time"] else None)
