"""Sorts observations into reservations, where ids come round again and some observations bear none."""

import json
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator

from corehours.accounting.reservations.observations import LOGGED, in_order
from corehours.readers.reservations import Allocation, Observation

# A log's stamp and the scheduler's own note of the same moment may differ by this much.
_SLACK_SECONDS = 60
# A booking given back this near its end, by an estimated clock, ran out.
_EXPIRY_SECONDS = 120


def lives(observations: list[Observation]) -> Iterator[tuple[str, int, list[Observation]]]:
    """Each reservation's id, generation and observations."""
    by_id = defaultdict(list)
    for observation in observations:
        if observation.get("reservation_id") and "time" in observation:
            by_id[observation["reservation_id"]].append(observation)
    named = [(name, life) for name, own in sorted(by_id.items()) for life in _generations(own)]
    unnamed = _match_bookings(observations, [life for _, life in named])
    generations: Counter[str] = Counter()
    for name, life in [*named, *unnamed]:
        generations[name] += 1
        yield name, generations[name], life


def _is_same_moment(one: float, other: float) -> bool:
    """Also if they differ as two time zones do."""
    apart = abs(one - other)
    return apart <= 26 * 3600 and (apart <= _SLACK_SECONDS or min(apart % 900, -apart % 900) <= 2)


def _generations(observations: list[Observation]) -> list[list[Observation]]:
    votes: Counter[float] = Counter()
    for observation in observations:
        if (created := observation.get("created_time")) is not None:
            is_possible = created <= observation["time"] + _SLACK_SECONDS
            votes[created] += is_possible * {"begun": 10**9, "listed": 1}.get(observation["event"], 10**6)
    births: list[float] = []
    for created in sorted(votes, key=lambda time: (-votes[time], time)):
        if not any(_is_same_moment(created, birth) for birth in births):
            births.append(created)
    births.sort()
    found: dict[int, list[Observation]] = defaultdict(list)
    for observation in observations:
        if (created := observation.get("created_time")) is None:
            number = bisect_right(births, observation["time"] + 26 * 3600) - 1
            if number > 0 and observation["time"] + _SLACK_SECONDS < births[number]:
                number -= 1
            found[number].append(observation)
            continue
        number = next(n for n, birth in enumerate(births) if _is_same_moment(created, birth))
        if observation["event"] == "listed" and abs(created - births[number]) > _SLACK_SECONDS:
            # It was printed in another zone than it was read in: only its presence can be believed.
            observation = {name: observation[name] for name in ("event", "time", "reservation_id")}
        else:
            observation = observation | {"created_time": births[number]}
        found[number].append(observation)
    return [life for _, life in sorted(found.items())]


def _match_bookings(
    observations: list[Observation], named: list[list[Observation]]
) -> list[tuple[str, list[Observation]]]:
    """Adds what bookings know to the reservation of the same period. The rest become reservations."""
    bookings = defaultdict(list)
    for observation in observations:
        if (
            observation["event"] in ("booked", "released")
            and {"start_time", "end_time"} <= observation.keys()
        ):
            bookings[_period(observation)].append(observation)
    owners = defaultdict(list)
    for life in named if bookings else ():
        for period in {_period(own) for own in life if {"start_time", "end_time"} <= own.keys()}:
            owners[period].append(life)
    unnamed = []
    for (start, end), lines in sorted(bookings.items()):
        allocation, removal = json.dumps(added_up(lines), sort_keys=True), _removal(lines, end)
        if len(owners[start, end]) == 1:
            life = owners[start, end][0]
            _add_unstated(life, added_up(lines))
            if not any(observation["event"] == "ended" for observation in life):
                life += [ended for ended in removal if ended["time"] >= life[-1]["time"]]
            life[:] = in_order(life)
        elif not owners[start, end]:
            first = min([start, *(line["time"] for line in lines if "time" in line)])
            booked = {"event": "listed", "time": first, "kind": "one_off", "state": "confirmed"}
            booked |= {"start_time": start, "end_time": end, "allocation": allocation}
            unnamed.append((f"unnamed-{start}-{end - start}", [booked, *removal]))
    return unnamed


def _add_unstated(life: list[Observation], booked: Allocation) -> None:
    """Adds the resources, such as licences, that only the bookings show."""
    stated = [json.loads(observation["allocation"]) for observation in life if "allocation" in observation]
    known = {resource for allocation in stated for held in allocation.values() for resource in held}
    more = {node: {n: v for n, v in held.items() if n not in known} for node, held in booked.items()}
    extra = {"allocation": json.dumps({node: held for node, held in more.items() if held})}
    for place, observation in enumerate(life):
        if observation["event"] != "granted" and "allocation" in observation:
            life[place] = observation | {
                "allocation": json.dumps(added_up([observation, extra]), sort_keys=True)
            }
    if not stated or any(observation["event"] == "granted" for observation in life):
        life.append({"event": "granted", "time": life[0]["time"]} | extra)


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
    """The sum of observations that each give part of an allocation. One that is said again counts once."""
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
