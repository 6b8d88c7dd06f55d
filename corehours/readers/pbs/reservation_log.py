"""The accounting log's records of reservations."""

import re
from collections.abc import Callable, Iterable
from functools import partial

from corehours.readers.base import EARLIEST_TIME, LATEST_TIME, Batch, is_plausible
from corehours.readers.pbs import reservation_values as values
from corehours.readers.reservations import Observation, keep_observations

_EVENTS = {"U": "requested", "Y": "confirmed", "B": "begun"}
_PAIR = re.compile(r"""(?:^| )([\w.-]+)=(?:"([^"]*)"(?= |$)|'([^']*)'(?= |$)|([^ ]*))""")


def read_reservation_records(
    records: Iterable[tuple[int, float, str, str, str]], gpu_resource: str | None, batch: Batch
) -> None:
    """A record is a line's number, time, type, id and text. The caller counts them in `batch.records`."""

    def warn(line: int, name: str, cause: str) -> None:
        batch.warn(
            f"a reservation's {name} was left out: {'it cannot be read' if 'rule' in name else cause}", line
        )

    observations = []
    for line, time, letter, reservation_id, text in records:
        try:
            observation = _observation(time, letter, reservation_id, text, gpu_resource, partial(warn, line))
        except ValueError as error:
            batch.reject(line, str(error))
        else:
            observations.append(observation | {"source_line": line})
            batch.vouch_for(observation["time"])
    keep_observations(batch, observations)


def _observation(
    time: float,
    letter: str,
    reservation_id: str,
    text: str,
    gpu_resource: str | None,
    on_error: values.OnError,
) -> Observation:
    kind = values.kind_of(reservation_id)
    if not is_plausible(time):
        raise ValueError("the date and time at the start of the line cannot be read")
    # The log's reader holds a blank inside a value as NUL.
    attributes = {name: "".join(forms).replace("\0", " ") for name, *forms in reversed(_PAIR.findall(text))}
    event = _EVENTS.get(letter, "ended")
    observation: Observation = {"event": event, "time": time, "time_is_estimate": False}
    observation |= {"reservation_id": reservation_id, "kind": kind}
    if event == "ended":
        return observation | {"removed_by": attributes.get("requestor") or None}
    columns: dict[str, tuple[str, Callable[[str], object]]] = {
        "start": ("start_time", _epoch),
        "end": ("end_time", _epoch),
        "ctime": ("created_time", _epoch),
        "count": ("occurrence_count", values.whole_number),
        "Interactive": ("interactive_seconds", values.whole_number),
        "recurrence_rrule": ("recurrence_rule", values.checked_rule),
        "timezone": ("recurrence_zone", values.checked_zone),
        "queue": ("queue", str),
        "account": ("account", str),
        "nodes": ("allocation", partial(values.allocation_of, gpu_resource=gpu_resource)),
    }
    observation |= values.typed(attributes, columns, on_error)
    if event == "requested":
        return observation | values.owner_of(attributes.get("requestor", "")) | {"created_time": time}
    if "allocation" in observation:
        observation["nodes"] = attributes["nodes"]
    start, end = observation.get("start_time"), observation.get("end_time")
    if start is not None and end is not None and start <= end:
        observation["duration_seconds"] = end - start
    elif event == "begun" or {"start", "end"} & attributes.keys():
        raise ValueError("the record has no readable start and end, or they are in the wrong order")
    if event == "begun":
        observation |= values.described(attributes, gpu_resource, on_error)
        observation |= values.owner_of(attributes.get("owner", ""))
        observation["name"] = "" if attributes.get("name") == "NULL" else attributes.get("name")
        # A reservation that begins with no nodes has lost them all to maintenance.
        if "nodes" not in attributes and observation["resources"]:
            observation |= {"nodes": "", "allocation": {}}
    return observation


def _epoch(text: str) -> float:
    if not EARLIEST_TIME <= (time := values.whole_number(text)) < 2 * LATEST_TIME:
        raise ValueError("it is not a time")
    return float(time)
