"""Builds rows of `reservation_records`, whose contract says what each event and column means."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np

from corehours.readers.base import Batch, Chunk, Moment, as_columns, is_plausible
from corehours.readers.snapshots import Snapshot, SnapshotReader
from corehours.readers.times import possible_instants

# Columns of the contract. Times are epoch seconds; those of `_JSON_COLUMNS` are given as dictionaries.
Observation = dict[str, Any]
# By node, then by resource.
Allocation = dict[str, dict[str, float | None]]

_JSON_COLUMNS = ("allocation", "resources", "other_attributes")
_JSON = json.JSONEncoder(sort_keys=True, ensure_ascii=False)


def keep_observations(batch: Batch, observations: Sequence[Observation], records: int | None = None) -> None:
    """Counts them as kept, one record each unless `records` is given. The caller adds to `batch.records`."""
    columns = as_columns(observations)
    columns |= {name: list(map(_as_json, columns[name])) for name in _JSON_COLUMNS if name in columns}
    batch.keep("reservation_records", columns, records)


class ReservationSnapshots(SnapshotReader):
    """Makes one table of a chunk's observations, as a chunk may hold thousands of small snapshots."""

    def parse(self, chunk: Chunk) -> Batch:
        self._observations: list[Observation] = []
        batch = super().parse(chunk)
        keep_observations(
            batch, self._observations, sum("reservation_id" in own for own in self._observations)
        )
        return batch

    def snapshots(self, chunk: Chunk, batch: Batch) -> Iterator[Snapshot]:
        for snapshot in super().snapshots(chunk, batch):
            self._is_partial = snapshot.is_partial
            yield snapshot

    def keep(self, observations: Iterable[Observation], when: Observation) -> None:
        """Each observation that names a reservation counts as one of the file's records.

        The others say that the snapshot lacks none, and are dropped if it is partial.
        """
        wanted = (own for own in observations if "reservation_id" in own or not self._is_partial)
        self._observations += [observation | when for observation in wanted]


def stated_at(taken: Moment) -> Observation:
    return {"time": float(taken.epoch), "time_is_estimate": taken.is_estimate}


def time_within(taken: Moment, after: Iterable[float | None], before: Iterable[float | None]) -> Moment:
    """Corrects a modification time that the snapshot's own content rules out, as copying a file causes.

    The snapshot was taken after all of `after`, such as the starts of running reservations, and before all
    of `before`, such as the starts of waiting ones.
    """
    if not taken.is_estimate:
        return taken
    earliest = max((time for time in after if time is not None), default=None)
    latest = min((time for time in before if time is not None), default=None)
    if latest is not None and taken.epoch >= latest:
        return Moment(latest - 1 if earliest is None else earliest, True)
    return taken if earliest is None else Moment(max(taken.epoch, earliest), True)


def dated_by_content(taken: Moment, observations: Sequence[Observation], batch: Batch) -> Observation:
    """Gives a snapshot's time columns. An estimated time is corrected to fit the observations."""
    started = [own.get("start_time") for own in observations if own.get("state") == "running"]
    noted = [own.get(name) for own in observations for name in ("created_time", "modified_time")]
    waiting = [own.get("start_time") for own in observations if own.get("state") == "confirmed"]
    ends = [own.get("end_time") for own in observations]
    if not taken.is_estimate:
        return stated_at(taken)
    past = [time for time in started + noted if time is not None and is_plausible(time)]
    batch.vouch_for(max(past, default=None))
    return stated_at(time_within(taken, past, waiting + ends)) | {"saved_time": float(taken.epoch)}


def _as_json(value: Any) -> Any:
    return _JSON.encode(value) if isinstance(value, Mapping) else value


@lru_cache(4096)
def instants(wall: float, zone: str) -> list[float]:
    """Lists the instants that a wall-clock time may mean, the earlier first."""
    return sorted({float(times[0]) for times in possible_instants(np.array([wall]), zone)})


def settle_period(
    starts: Sequence[float], ends: Sequence[float], duration: float | None, is_running_at: float | None = None
) -> tuple[float, float]:
    """Chooses among `instants` in a repeated hour. If nothing decides, the earlier is taken."""

    def faults(period: tuple[float, float]) -> tuple[bool, ...]:
        start, end = period
        is_elsewhen = is_running_at is not None and not start <= is_running_at <= end
        return end < start, duration is not None and end - start != duration, is_elsewhen

    return min(product(starts, ends), key=faults)
