"""EVENT_ADRSV_FINISH records: what an advance reservation held until it ran out, changed or was removed."""

import re
from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from corehours.readers.base import is_plausible
from corehours.readers.lsf.fields import RecordFields
from corehours.readers.reservations import Observation

# RSV_OPTION_GROUP and RSV_OPTION_SYSTEM of lsbatch.h.
_GROUP, _SYSTEM = 2, 4
_ONCE = re.compile(r"([0-9]{9,10})-([0-9]{9,10})")
# `hour:minute`, after the day of the week if it is weekly. Sunday is 0.
_CLOCK = r"(?:([0-6]):)?([01]?[0-9]|2[0-4]):([0-5]?[0-9])"
_RECURRING = re.compile(f"{_CLOCK}-{_CLOCK}")
Period = tuple[float, float]


def reservation_finish(fields: RecordFields, zone: str) -> list[Observation]:
    """Gives an observation for each period in which the reservation was active. There may be none."""
    logged, created, options, _ = map(fields.number, ("the time", "the creation time", "the type", "uid"))
    name, users = fields.text("the reservation's id"), fields.text("the user")
    # IBM's manual puts the hosts last, and lsbatch.h puts them first.
    if fields.has_number():
        slots, window = _slots(fields), fields.text("the time window")
        duration, creator = fields.number("the duration"), fields.text("the creator")
    else:
        window, creator = fields.text("the time window"), fields.text("the creator")
        duration, slots = fields.number("the duration"), _slots(fields)
    if not name:
        raise ValueError("the reservation has no id")
    if not is_plausible(logged) or not is_plausible(created):
        raise ValueError("the record's time or the creation time is not plausible")
    kind = "one_off" if _ONCE.fullmatch(window) else "standing"
    observation: Observation = {
        "event": "recorded",
        "time": logged,
        "reservation_id": name,
        "occurrence_id": name,
        "created_time": created,
        "owner": creator or None,
        "kind": "maintenance" if options & _SYSTEM else kind,
        "num_cores": slots.total(),
        "num_hosts": len(slots),
        "nodes": ",".join(slots),
        "allocation": {host: {"cores": count} for host, count in slots.items()},
        "other_attributes": {"time_window": window},
    }
    if users and not options & _SYSTEM:
        listed = "authorized_groups" if options & _GROUP else "authorized_users"
        observation |= {"access_method": "membership", "authorized_users": "", "authorized_groups": ""}
        observation[listed] = ",".join(users.split())
    periods = _active(_windows(window, logged, zone), created, logged, duration)
    return [observation | {"start_time": start, "end_time": end} for start, end in periods]


def _slots(fields: RecordFields) -> Counter[str]:
    slots: Counter[str] = Counter()
    for _ in range(fields.number("the number of hosts")):
        host = fields.text("a host")
        slots[host] += fields.number("a host's slots")
        # lsbatch.h also has the amount in use. No other number can follow a host.
        if fields.has_number():
            fields.number("the slots in use")
    return slots


def _windows(window: str, logged: float, zone: str) -> Iterator[Period]:
    """Goes back in time from the record, without end if the window recurs."""
    if once := _ONCE.fullmatch(window):
        if int(once[2]) < int(once[1]):
            raise ValueError("the time window ends before it begins")
        yield int(once[1]), int(once[2])
        return
    if not (recurring := _RECURRING.fullmatch(window)):
        raise ValueError(f"the time window is {window[:40]!r}, not two epochs or a window such as 8:00-14:30")
    opens, closes = (
        timedelta(days=int(day or 0), hours=int(hour), minutes=int(minute))
        for day, hour, minute in (recurring.groups()[:3], recurring.groups()[3:])
    )
    step = timedelta(days=7 if recurring[1] else 1)
    day = datetime.fromtimestamp(logged, ZoneInfo(zone)).replace(hour=0, minute=0, second=0, fold=0)
    start = day - timedelta(days=day.isoweekday() % 7 if recurring[1] else 0) + opens
    while True:
        yield start.timestamp(), (start + ((closes - opens) % step or step)).timestamp()
        start -= step


def _active(windows: Iterator[Period], created: float, logged: float, seconds: float) -> Iterator[Period]:
    """The duration is the time for which it was active at this size, so that much is taken from the end."""
    for opens, closes in windows:
        if seconds <= 0 or closes <= created:
            return
        end = min(closes, logged)
        if (start := max(opens, created, end - seconds)) < end:
            seconds -= end - start
            yield start, end
