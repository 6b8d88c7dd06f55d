"""Sorts statements into reservations, where ids come round again and some statements bear none."""

import json
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator

from corehours.accounting.reservations.observations import LOGGED, in_order
from corehours.readers.reservations import Allocation, Statement

# A log's stamp and the scheduler's own note of the same moment may differ by this much.
_SLACK_SECONDS = 60
# A booking given back this near its end, by an estimated clock, ran out.
_EXPIRY_SECONDS = 120


def lives(statements: list[Statement]) -> Iterator[tuple[str, int, list[Statement]]]:
    """Each reservation's id, generation and statements."""
    by_id = defaultdict(list)
    for statement in statements:
        if statement.get("reservation_id") and "time" in statement:
            by_id[statement["reservation_id"]].append(statement)
    named = [(name, life) for name, own in sorted(by_id.items()) for life in _generations(own)]
    unnamed = _match_bookings(statements, [life for _, life in named])
    generations: Counter[str] = Counter()
    for name, life in [*named, *unnamed]:
        generations[name] += 1
        yield name, generations[name], life


def _is_same_moment(one: float, other: float) -> bool:
    """Also if they differ as two time zones do."""
    apart = abs(one - other)
    return apart <= 26 * 3600 and (apart <= _SLACK_SECONDS or min(apart % 900, -apart % 900) <= 2)


def _generations(statements: list[Statement]) -> list[list[Statement]]:
    votes: Counter[float] = Counter()
    for statement in statements:
        if (created := statement.get("created_time")) is not None:
            is_possible = created <= statement["time"] + _SLACK_SECONDS
            votes[created] += is_possible * {"begun": 10**9, "listed": 1}.get(statement["event"], 10**6)
    births: list[float] = []
    for created in sorted(votes, key=lambda time: (-votes[time], time)):
        if not any(_is_same_moment(created, birth) for birth in births):
            births.append(created)
    births.sort()
    found: dict[int, list[Statement]] = defaultdict(list)
    for statement in statements:
        if (created := statement.get("created_time")) is None:
            number = bisect_right(births, statement["time"] + 26 * 3600) - 1
            if number > 0 and statement["time"] + _SLACK_SECONDS < births[number]:
                number -= 1
            found[number].append(statement)
            continue
        number = next(n for n, birth in enumerate(births) if _is_same_moment(created, birth))
        if statement["event"] == "listed" and abs(created - births[number]) > _SLACK_SECONDS:
            # It was printed in another zone than it was read in: only its presence can be believed.
            statement = {name: statement[name] for name in ("event", "time", "reservation_id")}
        else:
            statement = statement | {"created_time": births[number]}
        found[number].append(statement)
    return [life for _, life in sorted(found.items())]


def _match_bookings(
    statements: list[Statement], named: list[list[Statement]]
) -> list[tuple[str, list[Statement]]]:
    """Adds what bookings know to the reservation of the same period. The rest become reservations."""
    bookings = defaultdict(list)
    for statement in statements:
        if statement["event"] in ("booked", "released") and {"start_time", "end_time"} <= statement.keys():
            bookings[_period(statement)].append(statement)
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
            if not any(statement["event"] == "ended" for statement in life):
                life += [ended for ended in removal if ended["time"] >= life[-1]["time"]]
            life[:] = in_order(life)
        elif not owners[start, end]:
            first = min([start, *(line["time"] for line in lines if "time" in line)])
            booked = {"event": "listed", "time": first, "kind": "one_off", "state": "confirmed"}
            booked |= {"start_time": start, "end_time": end, "allocation": allocation}
            unnamed.append((f"unnamed-{start}-{end - start}", [booked, *removal]))
    return unnamed


def _add_unstated(life: list[Statement], booked: Allocation) -> None:
    """Adds the resources, such as licences, that only the bookings show."""
    stated = [json.loads(statement["allocation"]) for statement in life if "allocation" in statement]
    known = {resource for allocation in stated for held in allocation.values() for resource in held}
    more = {node: {n: v for n, v in held.items() if n not in known} for node, held in booked.items()}
    extra = {"allocation": json.dumps({node: held for node, held in more.items() if held})}
    for place, statement in enumerate(life):
        if statement["event"] != "granted" and "allocation" in statement:
            life[place] = statement | {"allocation": json.dumps(added_up([statement, extra]), sort_keys=True)}
    if not stated or any(statement["event"] == "granted" for statement in life):
        life.append({"event": "granted", "time": life[0]["time"]} | extra)


def _period(statement: Statement) -> tuple[int, int]:
    return int(statement["start_time"]), int(statement["end_time"])


def _removal(lines: list[Statement], end: float) -> list[Statement]:
    dated = [line for line in lines if "time" in line]
    released = max((line["time"] for line in dated if line["event"] == "released"), default=None)
    if released is None or any(line["event"] == "booked" and line["time"] > released for line in dated):
        return []
    time = max(end, released) if released > end - _EXPIRY_SECONDS else released
    return [{"event": "ended", "time": time, "time_is_estimate": True}]


def added_up(parts: list[Statement]) -> Allocation:
    """The sum of statements that each give part of an allocation. One that is said again counts once."""
    total: Allocation = {}
    distinct = {(part.get("queue", ""), part["allocation"]) for part in parts if "allocation" in part}
    for _, allocation in sorted(distinct):
        for node, amounts in json.loads(allocation).items():
            held = total.setdefault(node, {})
            for resource, amount in amounts.items():
                held[resource] = None if amount is None else (held.get(resource) or 0) + amount
    return total


def is_logged(statement: Statement) -> bool:
    return statement["event"] in LOGGED and not statement.get("time_is_estimate")
