"""Follows one reservation through its observations: its attributes, their changes and its occurrences."""

import json
import math
from bisect import bisect_right
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np

from corehours.accounting.reservations.generations import added_up
from corehours.accounting.reservations.history import replay_history
from corehours.accounting.reservations.sizes import Size
from corehours.accounting.reservations.timeline import Occurrence, Timeline
from corehours.readers.reservations import Observation
from corehours.schemas import contract

_FIELDS = {field.name: field for field in contract("reservations").fields}
_ATTRIBUTES = [name for name in contract("reservation_records").names if name in _FIELDS]
_UNTRACKED = ("reservation_id", "created_time", "modified_time", "substate_number", "removed_by")
_OBJECTS = ("resources", "other_attributes")
_STATED_AT_END = ("removed_by", "scheduler_state")
_STATE_AFTER = {"requested": "requested", "begun": "running"}


class Change(NamedTuple):
    time: float
    time_is_estimate: bool
    attribute: str
    old_value: str | None
    new_value: str | None


class ClusterFacts:
    """What the records say of the cluster as a whole."""

    def __init__(self, observations: list[Observation], now: float | None, zone: str) -> None:
        self.zone = zone
        self.now = now or max((observation.get("time", 0) for observation in observations), default=0)
        self.listings = [
            observation["time"] for observation in observations if observation["event"] == "listing"
        ]
        histories = (observation for observation in observations if observation["event"] == "history")
        self._histories = np.array([[h["time"], h["start_time"], h["end_time"]] for h in histories])

    def first_listing_after(self, time: float) -> float:
        place = bisect_right(self.listings, time)
        return self.listings[place] if place < len(self.listings) else math.inf

    def history_lacks(self, occurrence: Occurrence) -> bool:
        """Whether a history that covers the occurrence's period was taken after its last observation."""
        if not len(self._histories):
            return False
        taken, start, end = self._histories.T
        return bool(
            np.any((taken > occurrence.observed_at) & (start < occurrence.end) & (end > occurrence.start))
        )


class Reservation:
    def __init__(self, observations: list[Observation], cluster: ClusterFacts) -> None:
        self.attributes: dict[str, Any] = {}
        self.changes: list[Change] = []
        self._cluster = cluster
        self._timeline = Timeline(cluster.now, cluster.zone)
        times = [observation["time"] for observation in observations]
        if granted := [observation for observation in observations if observation["event"] == "granted"]:
            self._timeline.size = Size(json.dumps(added_up(granted), sort_keys=True))
        self._follow(replay_history([own for own in observations if own["event"] != "granted"]))
        self.occurrences = self._timeline.finish()
        self.first_number, self.size = self._timeline.first_number, self._timeline.size
        for occurrence in self.occurrences:
            if not occurrence.has_begun and cluster.history_lacks(occurrence):
                occurrence.is_cancelled = True
        self._bring_state_up_to_date()
        self.attributes |= {"first_seen": min(times), "last_seen": max(times)}

    def _follow(self, observations: list[Observation]) -> None:
        # A logged removal is final, even if a snapshot that lags behind still lists the reservation.
        ends = [place for place, observation in enumerate(observations) if observation["event"] == "ended"]
        if ends and any("created_time" in observation for observation in observations):
            observations = observations[: ends[0] + 1]
        for observation, following in zip(observations, [*observations[1:], None], strict=False):
            if observation["event"] == "ended":
                self._note(observation, {n: observation[n] for n in _STATED_AT_END if n in observation})
                self._remove(observation)
                continue
            if observation["event"] != "closed":
                self._note(observation, self._stated(observation))
            self._timeline.observe(observation, self.attributes)
            if vanished := self._vanishing(observation, following):
                self._remove(vanished)

    def _stated(self, observation: Observation) -> dict[str, Any]:
        # An empty text says that the attribute is not set.
        stated = {
            n: None if observation[n] == "" else observation[n] for n in _ATTRIBUTES if n in observation
        }
        event, state = observation["event"], self.attributes.get("state")
        if "removed_time" in self.attributes:
            del self.attributes["removed_time"], self.attributes["removed_time_is_estimate"]
            state = None
        if event == "listed" and "state" in stated:
            stated.setdefault("retry_time", None)
        elif event == "recorded":
            stated["state"] = "running" if observation["time"] >= observation["start_time"] else "confirmed"
            if observation["start_time"] == self.attributes.get("start_time"):
                # A history gives the final end, which must not be noted as a change made at the start.
                stated = {n: v for n, v in stated.items() if n not in ("end_time", "duration_seconds")}
        elif event == "confirmed":
            is_running = state == "running" and observation.get("start_time", 0) <= observation["time"]
            stated.setdefault("state", "running" if is_running else "confirmed")
        elif event in _STATE_AFTER:
            stated.setdefault("state", _STATE_AFTER[event])
        return stated

    def _note(self, observation: Observation, stated: dict[str, Any]) -> None:
        for name, new in stated.items():
            old = self.attributes.get(name)
            # An attribute that a fuller record gives for the first time has not changed.
            if old != new and name not in _UNTRACKED and (name in self.attributes or name == "state"):
                is_estimate = observation["event"] == "listed" or bool(observation.get("time_is_estimate"))
                self.changes += [
                    Change(observation["time"], is_estimate, *d) for d in _differences(name, old, new)
                ]
            self.attributes[name] = new

    def _vanishing(self, observation: Observation, following: Observation | None) -> Observation | None:
        """Gives the reservation's removal, if a snapshot taken between these two observations lacks it."""
        seen = observation["time"]
        missed = self._cluster.first_listing_after(seen)
        if missed >= (following["time"] if following else math.inf):
            return None
        if following and (
            "created_time" in self.attributes
            or following["event"] == "closed"
            or following.get("start_time") in (None, self.attributes.get("start_time"))
            or following.get("occurrence_id", "") == observation.get("occurrence_id")
            or _list_the_same_end(observation, following)
        ):
            return None
        end = self._timeline.planned_end()
        time = max(end, seen) if end <= missed else (seen + missed) // 2
        return {
            "event": "vanished",
            "time": time,
            "time_is_estimate": observation["event"] != "closed" or end > missed,
        }

    def _remove(self, observation: Observation) -> None:
        is_early = self._timeline.remove(observation)
        if self.attributes.get("state") == "requested":
            state = "refused"
        elif not self._timeline.occurrences:
            state = observation.get("state", "finished")
        else:
            state = "deleted" if is_early else "finished"
        self._note(observation, {"state": state})
        self.attributes["removed_time"] = observation["time"]
        self.attributes["removed_time_is_estimate"] = bool(observation.get("time_is_estimate"))

    def _bring_state_up_to_date(self) -> None:
        """Works out the present state of a reservation whose records stop before the cluster's do."""
        now, state = self._cluster.now, self.attributes.get("state")
        remaining = [occurrence for occurrence in self.occurrences if not occurrence.is_cancelled]
        if "removed_time" in self.attributes or state == "requested" or not self.occurrences:
            return
        if not remaining:
            self.attributes["state"] = "deleted"
        elif remaining[-1].end <= now:
            kind = self.attributes.get("kind")
            may_recur = kind in (None, "standing") or bool(self.attributes.get("recurrence_rule"))
            self.attributes |= {"state": "finished", "removed_time": remaining[-1].end}
            self.attributes["removed_time_is_estimate"] = may_recur or not remaining[-1].end_is_final
        elif state == "running" and not any(own.has_begun and own.end > now for own in remaining):
            self.attributes["state"] = "confirmed"


def _list_the_same_end(one: Observation, other: Observation) -> bool:
    return one["event"] == other["event"] == "listed" and one.get("end_time") == other.get("end_time")


def _differences(name: str, old: Any, new: Any) -> list[tuple[str, str | None, str | None]]:
    if name not in _OBJECTS:
        return [(name, _text(name, old), _text(name, new))]
    before, after = json.loads(old or "{}"), json.loads(new or "{}")
    keys = sorted(key for key in before | after if before.get(key) != after.get(key))
    return [(f"{name}.{key}", _text(name, before.get(key)), _text(name, after.get(key))) for key in keys]


def _text(name: str, value: Any) -> str | None:
    if value is None:
        return None
    if _FIELDS[name].type == "datetime":
        return datetime.fromtimestamp(value, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    return f"{value:.15g}" if isinstance(value, float) else str(value)
