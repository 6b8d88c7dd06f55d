"""Builds user_lifetimes. Each job or snapshot shows that a Grid Engine user existed for a while.

Those spans are joined where they overlap. A user's number and a time are packed into one integer, which is
called a stamp here, so that one sort or search handles all users.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.accounting.fairshare.period import Setting
from corehours.accounting.jobs.scheduler_names import scan_as_scheduled
from corehours.accounting.organisation.pseudonyms import renamed
from corehours.core.columns import epochs, flags
from corehours.engine.step import Outputs
from corehours.store.catalogue import Part
from corehours.store.parquet import read_parts, scan_parts

_BITS = 42
_ALWAYS, _FOR_EVER = 0, 2**_BITS - 1
# Grid Engine's qmaster looks for users to delete once a minute.
_TIMER_SECONDS = 60


def _stamps(users: np.ndarray, times: np.ndarray | float) -> np.ndarray:
    milliseconds = np.clip(np.round(np.multiply(times, 1000.0)), _ALWAYS, _FOR_EVER)
    return (users.astype(np.int64) << _BITS) + milliseconds.astype(np.int64)


def _times(stamps: np.ndarray) -> np.ndarray:
    milliseconds = stamps & _FOR_EVER
    return np.select(
        [milliseconds == _ALWAYS, milliseconds == _FOR_EVER], [-np.inf, np.inf], milliseconds / 1000
    )


def _next(marks: np.ndarray, stamps: np.ndarray) -> np.ndarray:
    """Finds the same user's first mark after each stamp. Without one, the time is _FOR_EVER."""
    later = np.append(marks, np.iinfo(np.int64).max)[np.searchsorted(marks, stamps, "right")]
    return np.minimum(later, stamps | _FOR_EVER)


def _previous(marks: np.ndarray, stamps: np.ndarray) -> np.ndarray:
    """Finds the same user's last mark before each stamp. Without one, the time is _ALWAYS."""
    return np.maximum(np.append(0, marks)[np.searchsorted(marks, stamps, "left")], stamps & ~_FOR_EVER)


class _Spans(NamedTuple):
    start: np.ndarray
    end: np.ndarray

    def holding(self, stamps: np.ndarray, margin_seconds: int = 0) -> np.ndarray:
        """Returns the index of the span that contains each stamp, or -1. The spans must not overlap."""
        found = np.searchsorted(self.start, stamps, "right") - 1
        ends = np.minimum(self.end + 1000 * margin_seconds, self.end | _FOR_EVER)
        return np.where(stamps < np.append(ends, 0)[found], found, -1)


def _joined(spans: Sequence[_Spans]) -> _Spans:
    start, end = (np.concatenate([np.zeros(0, np.int64), *(span[side] for span in spans)]) for side in (0, 1))
    order = np.argsort(start, kind="stable")
    start, reach = start[order], np.maximum.accumulate(end[order])
    is_first = start >= np.append(-1, reach[:-1])[: len(start)]
    return _Spans(start[is_first], reach[np.roll(is_first, -1)])


class _Absences:
    """The times at which a user did not exist, because a query for them failed or a full list lacks them."""

    def __init__(self, named: np.ndarray, list_times: np.ndarray, listed: np.ndarray) -> None:
        self._named, self._list_times = np.sort(named), np.unique(list_times)
        # Find each user's ranges of consecutive lists, in a user-by-list grid padded with a column each side.
        self._width = len(self._list_times) + 2
        cells = np.unique((listed >> _BITS) * self._width + self._columns(listed, "right"))
        is_first = np.diff(cells, prepend=-1) > 1
        self._firsts, self._lasts = cells[is_first], cells[np.roll(is_first, -1)]

    def _columns(self, stamps: np.ndarray, side: Any) -> np.ndarray:
        return np.searchsorted(np.round(self._list_times * 1000), stamps & _FOR_EVER, side)

    def _by_lists(self, stamps: np.ndarray, columns: np.ndarray, beyond: np.ndarray) -> np.ndarray:
        rows = (stamps >> _BITS) * self._width
        found = np.searchsorted(self._firsts, rows + columns, "right") - 1
        is_listed = rows + columns <= np.append(self._lasts, -1)[found]
        columns = np.where(is_listed, np.append(beyond, 0)[found] - rows, columns)
        return _stamps(stamps >> _BITS, np.array([-np.inf, *self._list_times, np.inf])[columns])

    def after(self, stamps: np.ndarray) -> np.ndarray:
        unlisted = self._by_lists(stamps, self._columns(stamps, "right") + 1, self._lasts + 1)
        return np.minimum(_next(self._named, stamps), unlisted)

    def before(self, stamps: np.ndarray) -> np.ndarray:
        unlisted = self._by_lists(stamps, self._columns(stamps, "left"), self._firsts - 1)
        return np.maximum(_previous(self._named, stamps), unlisted)


def _setting_at(settings: Sequence[Setting], name: str, times: np.ndarray) -> pa.Array:
    rows = sorted((row for row in settings if row.name == name), key=lambda row: row.since)
    found = np.searchsorted([row.since for row in rows], times, "right") - 1
    has_ended = np.array([*(row.until for row in rows), -math.inf])[found] <= times
    return pa.array([row.value for row in rows], pa.string()).take(pa.array(found, mask=has_ended))


def _idle_limit(settings: Sequence[Setting], times: np.ndarray) -> np.ndarray:
    limit = _setting_at(settings, "auto_user_delete_time", times).cast(pa.float64()).fill_null(0).to_numpy()
    return np.where(limit > 0, limit, math.inf)


def user_activity(runs: Part, settings: list[Setting]) -> Outputs:
    jobs = scan_as_scheduled([runs], ["user_name", "state", "submit_time", "start_time", "finish_time"])
    return {"user_activity": (_busy_periods(some, settings) for some in jobs)}


def _busy_periods(jobs: pa.Table, settings: list[Setting]) -> dict[str, Any]:
    jobs = jobs.filter(jobs["user_name"].is_valid())
    submit, start, finish = (epochs(jobs[f"{name}_time"]) for name in ("submit", "start", "finish"))
    first, last = np.fmin(submit, start), np.fmax(np.fmax(submit, start), finish)
    is_open = flags(pc.is_in(jobs["state"], pa.array(["pending", "running", "suspended"])))
    is_whole = ~is_open & ~np.isnan(first)
    # Under another limit, a job that ends sooner may keep its user for longer, so it is not joined.
    limits, limit_of = np.unique(_idle_limit(settings, last[is_whole]), return_inverse=True)
    users = jobs["user_name"].combine_chunks().dictionary_encode()
    groups = users.indices.to_numpy()[is_whole] * len(limits) + limit_of
    joined = _joined([_Spans(_stamps(groups, first[is_whole]), _stamps(groups, last[is_whole]))])
    numbers = np.append((joined.start >> _BITS) // max(len(limits), 1), users.indices.to_numpy()[~is_whole])
    return {
        "user_name": users.dictionary.take(numbers),
        "start_time": np.append((joined.start & _FOR_EVER) / 1000, first[~is_whole]),
        "end_time": np.append((joined.end & _FOR_EVER) / 1000, np.full((~is_whole).sum(), np.nan)),
    }


def user_lifetimes(
    activity: list[Part],
    records: list[Part],
    settings: list[Setting],
    in_tree: dict[str, float],
    now: float | None,
    old_names: Mapping[str, tuple[str, float]] | None = None,
) -> Outputs:
    """`in_tree` gives, for each user in the share tree, the time since which they have been in it.

    `old_names` gives, by login, the pseudonym that retention put on the records from before a time.
    """
    old_names = old_names or {}
    logins = {pseudonym: login for login, (pseudonym, _) in old_names.items()}
    seen = read_parts("share_user_records", records)
    now = float(epochs(seen["time"]).max(initial=0)) if now is None else now
    named = [pc.unique(table["user_name"]) for table in chain([seen], scan_parts(activity, ["user_name"]))]
    names = pc.unique(renamed(pa.concat_arrays(named), logins)).drop_null().sort()

    def numbers(column: Any) -> np.ndarray:
        return pc.index_in(renamed(column, logins), names).fill_null(-1).to_numpy()

    def of(*kinds: str) -> pa.Table:
        return seen.filter(pc.is_in(seen["evidence"], pa.array(kinds)))

    def stamped(rows: pa.Table) -> np.ndarray:
        return _stamps(numbers(rows["user_name"]), epochs(rows["time"]))

    absent, listed = of("absent"), np.unique(stamped(of("listed")))
    absences = _Absences(
        stamped(absent.filter(~flags(absent["time_is_estimate"]))), epochs(of("list")["time"]), listed
    )
    objects, sighted, ends = _sightings(of("permanent", "active", "expiring"), numbers, settings, now)
    is_permanent = flags(pc.equal(objects["evidence"], "permanent"))
    automatic = sighted[~is_permanent]
    batches = scan_parts(activity, ["user_name", "start_time", "end_time"])
    worked = [_while_working(periods, numbers, absences, settings, now) for periods in batches]
    # A user who is seen after their delete_time must have existed since before it.
    due = _stamps(sighted >> _BITS, np.nan_to_num(epochs(objects["delete_time"]) - 1, nan=math.inf))
    due = due[~is_permanent]
    since = np.where(due > absences.before(automatic), np.minimum(automatic, due), automatic)
    lifetimes = _joined([*worked, _Spans(since, np.minimum(ends[~is_permanent], absences.after(automatic)))])

    # A listed user who should have been deleted is permanent, unless their object says otherwise.
    overdue = listed[lifetimes.holding(listed) < 0]
    is_late = lifetimes.holding(overdue, 2 * _TIMER_SECONDS) >= 0
    is_lasting = ~is_late & ~np.isin(overdue >> _BITS, automatic >> _BITS)
    brief = overdue[~is_lasting]
    brief_start = np.where(is_late[~is_lasting], _previous(lifetimes.start, brief), brief)
    brief_end = brief + 1000 * np.where(is_late[~is_lasting], 1, _TIMER_SECONDS)
    lifetimes = _joined([lifetimes, _Spans(brief_start, np.minimum(brief_end, absences.after(brief)))])
    # The qmaster cannot delete a user who is in the share tree.
    members = numbers(pa.array(in_tree, pa.string()))
    added = _stamps(members, np.array([*in_tree.values()]))[members >= 0]
    is_original = added & _FOR_EVER == _ALWAYS
    presumed = np.concatenate([overdue[is_lasting], _stamps(added[is_original] >> _BITS, now)])
    added = added[~is_original]
    shown = np.unique(np.concatenate([lifetimes.start, sighted, overdue[is_lasting]]))
    lasting = [_lasting(stamps, shown, automatic, absences) for stamps in (sighted[is_permanent], presumed)]
    lifetimes = _joined([lifetimes, *lasting, _Spans(added, absences.after(added))])
    lifetimes = _Spans(*(side[_times(lifetimes.start) <= now] for side in lifetimes))
    presumed = np.concatenate([lasting[1].start, added])
    columns = _described(lifetimes, names, objects, sighted, presumed, settings, now)
    if old_names:
        ended = zip(columns["user_name"].to_pylist(), columns["deleted_time"], strict=True)
        called = [old[0] if (old := old_names.get(user)) and end < old[1] else user for user, end in ended]
        columns["user_name"] = pa.array(called, pa.string())
    return {"user_lifetimes": columns}


def _while_working(
    periods: pa.Table,
    numbers: Callable[[Any], np.ndarray],
    absences: _Absences,
    settings: list[Setting],
    now: float,
) -> _Spans:
    first, last = epochs(periods["start_time"]), np.nan_to_num(epochs(periods["end_time"]), nan=now)
    users = numbers(periods["user_name"])
    is_known = (users >= 0) & ~np.isnan(first)
    users, first, last = users[is_known], first[is_known], last[is_known]
    due = _stamps(users, last + _idle_limit(settings, last))
    return _joined([_Spans(_stamps(users, first), np.minimum(due, absences.after(_stamps(users, last))))])


def _sightings(
    objects: pa.Table, numbers: Callable[[Any], np.ndarray], settings: list[Setting], now: float
) -> tuple[pa.Table, np.ndarray, np.ndarray]:
    """Returns the user objects in order, with stamps for when each was seen and when it is due to go."""
    order = ("evidence", "delete_time", "oticket", "fshare", "default_project")
    objects = objects.sort_by([(name, "ascending") for name in order])
    users, time, due = numbers(objects["user_name"]), epochs(objects["time"]), epochs(objects["delete_time"])
    limit = _idle_limit(settings, np.fmin(time, due))
    # A file's modification time may be much too late, but the user existed when delete_time was last set.
    set_at = np.where(np.isfinite(limit), due - limit, due - 1)
    time = np.where(flags(objects["time_is_estimate"]), np.fmin(np.fmin(time, now), set_at), time)
    end = np.select(
        [np.isnan(due), time < due], [time + limit, due], np.maximum(due + _TIMER_SECONDS, time + 1)
    )
    rows = np.argsort(stamps := _stamps(users, time), kind="stable")
    return objects.take(rows), stamps[rows], _stamps(users, end)[rows]


def _lasting(stamps: np.ndarray, shown: np.ndarray, automatic: np.ndarray, absences: _Absences) -> _Spans:
    """A permanent user exists from the first evidence since they were absent or automatic, else always."""
    floor = np.maximum(absences.before(stamps), _previous(automatic, stamps))
    start = np.where(floor & _FOR_EVER == _ALWAYS, floor, _next(shown, floor - 1))
    is_shown = start <= stamps
    return _Spans(start[is_shown], absences.after(stamps[is_shown]))


def _described(
    lifetimes: _Spans,
    names: pa.Array,
    objects: pa.Table,
    sighted: np.ndarray,
    presumed_permanent: np.ndarray,
    settings: list[Setting],
    now: float,
) -> dict[str, Any]:
    created, deleted = _times(lifetimes.start), _times(lifetimes.end)
    last = np.searchsorted(sighted, lifetimes.end, "left") - 1
    is_estimate = np.append(sighted, -1)[last] < lifetimes.start
    latest = objects.take(pa.array(last, mask=is_estimate))
    is_presumed = np.isin(np.arange(len(created)), lifetimes.holding(presumed_permanent))
    by_default = pc.if_else(
        is_presumed, False, pc.equal(_setting_at(settings, "enforce_user", created), "auto")
    )
    columns = {
        "user_name": names.take(lifetimes.start >> _BITS),
        "is_automatic": pc.if_else(is_estimate, by_default, pc.not_equal(latest["evidence"], "permanent")),
        "created_time": np.where(np.isfinite(created), created, np.nan),
        "deleted_time": np.where(deleted <= now, deleted, np.nan),
        "is_estimate": is_estimate,
    }
    for name in ("oticket", "fshare", "default_project"):
        given = _setting_at(settings, f"auto_user_{name}", created).cast(latest[name].type)
        columns[name] = pc.if_else(is_estimate & flags(by_default), given, latest[name])
    return columns
