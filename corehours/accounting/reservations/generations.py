"""Groups observations by reservation. An id may be reused or missing."""

import json
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator

from corehours.accounting.reservations.observations import LOGGED, in_order
from corehours.readers.reservations import Allocation, Observation

# A log's stamp and the scheduler's own note of the same moment may differ by this much.
_SLACK_SECONDS = 60
# Release times are estimates, so a booking that is released this close to its end counts as having run out.
_EXPIRY_SECONDS = 120
# Where records disagree on a creation time, a log outvotes any number of snapshots, and its `begun` all else.
_VOTES = {"listed": 1, "begun": 10**9}
_LOG_VOTES = 10**6


def group_observations(observations: list[Observation]) -> Iterator[tuple[str, int, list[Observation]]]:
    """Yields each reservation's id, the number of its generation, and its observations."""
    by_id = defaultdict(list)
    for observation in observations:
        if observation.get("reservation_id") and "time" in observation:
            by_id[observation["reservation_id"]].append(observation)
    named = [(name, generation) for name, own in sorted(by_id.items()) for generation in _generations(own)]
    unnamed = _match_bookings(observations, [generation for _, generation in named])
    numbers: Counter[str] = Counter()
    for name, generation in [*named, *unnamed]:
        numbers[name] += 1
        yield name, numbers[name], generation


def _is_same_moment(one: float, other: float) -> bool:
    """Times that differ by the offset between two time zones also count as the same."""
    apart = abs(one - other)
    return apart <= 26 * 3600 and (apart <= _SLACK_SECONDS or min(apart % 900, -apart % 900) <= 2)


def _generations(observations: list[Observation]) -> list[list[Observation]]:
    """Splits the observations of one id by the creation time of the reservation that they describe."""
    votes: Counter[float] = Counter()
    for observation in observations:
        if (created := observation.get("created_time")) is not None:
            is_possible = created <= observation["time"] + _SLACK_SECONDS
            votes[created] += _VOTES.get(observation["event"], _LOG_VOTES) if is_possible else 0
    creations: list[float] = []
    for created in sorted(votes, key=lambda time: (-votes[time], time)):
        if not any(_is_same_moment(created, creation) for creation in creations):
            creations.append(created)
    creations.sort()
    found: dict[int, list[Observation]] = defaultdict(list)
    for observation in observations:
        if (created := observation.get("created_time")) is None:
            number = bisect_right(creations, observation["time"] + 26 * 3600) - 1
            if number > 0 and observation["time"] + _SLACK_SECONDS < creations[number]:
                number -= 1
            found[number].append(observation)
            continue
        number = next(n for n, creation in enumerate(creations) if _is_same_moment(created, creation))
        if observation["event"] == "listed" and abs(created - creations[number]) > _SLACK_SECONDS:
            # The snapshot was read in the wrong time zone, so it only shows that the reservation existed.
            observation = {name: observation[name] for name in ("event", "time", "reservation_id")}
        else:
            observation = observation | {"created_time": creations[number]}
        found[number].append(observation)
    return [generation for _, generation in sorted(found.items())]


def _match_bookings(
    observations: list[Observation], named: list[list[Observation]]
) -> list[tuple[str, list[Observation]]]:
    """Adds what bookings know to the reservation of the same period. The rest become reservations."""
    bookings = defaultdict(list)
    for observation in observations:
        if observation["event"] in ("booked", "released") and _has_period(observation):
            bookings[_period(observation)].append(observation)
    if not bookings:
        return []
    owners = defaultdict(list)
    for generation in named:
        for period in {_period(own) for own in generation if _has_period(own)}:
            owners[period].append(generation)
    unnamed = []
    for (start, end), lines in sorted(bookings.items()):
        allocation, removal = json.dumps(added_up(lines), sort_keys=True), _removal(lines, end)
        if len(owners[start, end]) == 1:
            generation = owners[start, end][0]
            _add_unstated(generation, added_up(lines))
            if not any(observation["event"] == "ended" for observation in generation):
                generation += [ended for ended in removal if ended["time"] >= generation[-1]["time"]]
            generation[:] = in_order(generation)
        elif not owners[start, end]:
            first = min([start, *(line["time"] for line in lines if "time" in line)])
            booked = {"event": "listed", "time": first, "kind": "one_off", "state": "confirmed"}
            booked |= {"start_time": start, "end_time": end, "allocation": allocation}
            unnamed.append((f"unnamed-{start}-{end - start}", [booked, *removal]))
    return unnamed


def _add_unstated(generation: list[Observation], booked: Allocation) -> None:
    """Adds the resources, such as licences, that only the bookings show."""
    stated = [
        json.loads(observation["allocation"]) for observation in generation if "allocation" in observation
    ]
    known = {resource for allocation in stated for held in allocation.values() for resource in held}
    more = {node: {n: v for n, v in held.items() if n not in known} for node, held in booked.items()}
    extra = {"allocation": json.dumps({node: held for node, held in more.items() if held})}
    for place, observation in enumerate(generation):
        if observation["event"] != "granted" and "allocation" in observation:
            total = json.dumps(added_up([observation, extra]), sort_keys=True)
            generation[place] = observation | {"allocation": total}
    if not stated or any(observation["event"] == "granted" for observation in generation):
        generation.append({"event": "granted", "time": generation[0]["time"]} | extra)


def _has_period(observation: Observation) -> bool:
    return "start_time" in observation and "end_time" in observation


def _period(observation: Observation) -> tuple[int, int]:
    return int(observation["start_time"]), int(observation["end_time"])


def _removal(lines: list[Observation], end: float) -> list[Observation]:
    dated = [line for line in lines if "time" in line]
    released = max((line["time"] for line in dated if line["event"] == "released"), default=None)
    if released is None or any(line["event"] == "booked" and line["time"] > released for line in dated):
        return []
    time = max(end, released) if released > end - _EXPIRY_SECONDS else released
    return [{"event": "ended", "time": time, "time_is_estimate": True}]


def added_up(parts: list[Observation]) -> Allocation:
    """Adds up observations that each give part of an allocation. A repeated one counts once."""
    total: Allocation = {}
    distinct = {(part.get("queue", ""), part["allocation"]) for part in parts if "allocation" in part}
    for _, allocation in sorted(distinct):
        for node, amounts in json.loads(allocation).items():
            held = total.setdefault(node, {})
            for resource, amount in amounts.items():
                held[resource] = None if amount is None else (held.get(resource) or 0) + amount
    return total


def is_logged(observation: Observation) -> bool:
    return observation["event"] in LOGGED and not observation.get("time_is_estimate")
