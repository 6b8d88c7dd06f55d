"""Builds `reservations`, and sets out each month's share of the timelines for the monthly tables."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from corehours.accounting.reservations.generations import lives
from corehours.accounting.reservations.model import ClusterFacts, Reservation
from corehours.accounting.reservations.observations import load_observations
from corehours.accounting.reservations.sizes import NodeSizes
from corehours.accounting.reservations.timeline import Occurrence
from corehours.core.months import month_of, month_span, months_between
from corehours.engine.step import Outputs
from corehours.schemas import contract
from corehours.store.catalogue import Part

Row = dict[str, Any]


@dataclass
class _Sheet:
    occurrences: list[Row] = field(default_factory=list)
    # Occurrences refer to these by their place, as most repeat the same nodes.
    allocations: dict[str, int] = field(default_factory=dict)
    held: list[Row] = field(default_factory=list)
    changes: list[Row] = field(default_factory=list)
    last_month: str = ""


def columns_of(rows: list[Row], names: list[str] | None = None) -> dict[str, list[Any]]:
    return {name: [row.get(name) for row in rows] for name in names or (rows[0] if rows else ())}


def build_timelines(
    records: list[Part], node_records: list[Part], now: float | None, cluster_zone: str, site_zone: str
) -> Outputs:
    observations = load_observations(records)
    cluster = ClusterFacts(observations, now, cluster_zone)
    sizes = NodeSizes(node_records)
    sheets = _Sheets(cluster.now, site_zone, sizes)
    rows = []
    for reservation_id, generation, own in lives(observations):
        reservation = Reservation(own, cluster)
        identity = {"reservation_id": reservation_id, "generation": generation}
        rows.append(reservation.attributes | _unstated_size(reservation, sizes) | identity)
        sheets.add(identity, reservation)
    names = [name for name in contract("reservations").names if name != "cluster"]
    return {"reservations": columns_of(rows, names), "reservation_worksheets": columns_of(sheets.rows())}


def _unstated_size(reservation: Reservation, sizes: NodeSizes) -> Row:
    """What it was granted stands in where no record says what it asked for."""
    holding = sizes.holding(reservation.size, reservation.attributes["last_seen"])
    granted = {"num_cores": holding.cores, "num_hosts": sum(map(bool, holding.allocation))}
    return {name: int(n) for name, n in granted.items() if n and reservation.attributes.get(name) is None}


class _Sheets:
    def __init__(self, now: float, zone: str, sizes: NodeSizes) -> None:
        self._now, self._zone, self._sizes = now, zone, sizes
        self._sheets: dict[str, _Sheet] = defaultdict(_Sheet)

    def add(self, identity: Row, reservation: Reservation) -> None:
        for change in reservation.changes:
            self._filed_at(change.time).changes.append(identity | change._asdict())
        for number, occurrence in enumerate(reservation.occurrences, reservation.first_number):
            self._add_occurrence(identity | {"occurrence": number}, reservation.attributes, occurrence)

    def _filed_at(self, time: float) -> _Sheet:
        # Plans reach far ahead, and must not make partitions of months that have not come.
        return self._sheets[month_of(min(time, self._now), self._zone)]

    def _status(self, occurrence: Occurrence) -> str:
        if occurrence.is_cancelled or (occurrence.is_over and not occurrence.is_confirmed):
            return "cancelled"
        is_due = occurrence.is_confirmed and (occurrence.is_over or occurrence.start <= self._now)
        return "held" if occurrence.has_begun or is_due else "planned"

    def _add_occurrence(self, key: Row, attributes: Row, occurrence: Occurrence) -> None:
        sheet, status = self._filed_at(occurrence.start), self._status(occurrence)
        start, end = occurrence.start, occurrence.end
        counted_until = end if occurrence.is_over else max(start, min(end, self._now))
        name, kind = attributes.get("name"), occurrence.kind or attributes.get("kind")
        is_unnamed = key["reservation_id"].startswith("unnamed-") and name is None
        job_id = occurrence.occurrence_id or (
            None if is_unnamed or name == key["reservation_id"] else key["reservation_id"]
        )
        parts = self._parts(occurrence)
        for number, part in enumerate(parts, 1):
            held = part.pop("allocation")
            allocation = json.dumps(held, sort_keys=True)
            if status == "held":
                links = {
                    "job_reservation_id": job_id,
                    "name": None if job_id != occurrence.occurrence_id else name,
                }
                # Not every record of a job names its reservation, but a queue of its own does as well.
                queue = attributes.get("queue")
                links["queue"] = queue if queue == key["reservation_id"].partition(".")[0] != name else None
                facts = {
                    "begin": start,
                    "is_maintenance": kind == "maintenance",
                    "was_logged": occurrence.was_logged,
                    # Jobs are tied to it by an optional field, whose absence only its nodes can show.
                    "watched_nodes": sorted(filter(None, held))
                    if links["name"] and kind != "maintenance" and part["cores"] != 0
                    else None,
                }
                self._hold(key | {"part": number} | part | links | facts, counted_until, sheet)
            part["allocation"] = sheet.allocations.setdefault(allocation, len(sheet.allocations))
        sheet.occurrences.append(
            key
            | {"name": name, "kind": kind, "job_reservation_id": job_id, "start_time": start, "end_time": end}
            | {"end_is_estimate": occurrence.end_is_estimate, "status": status, "basis": occurrence.basis}
            | {"counted_until": counted_until if status == "held" else None, "parts": parts}
        )

    def _parts(self, occurrence: Occurrence) -> list[Row]:
        """The stretches over which its holding stayed the same."""
        parts: list[Row] = []
        last = None
        for since, size in occurrence.sizes:
            start = max(since, occurrence.start) if parts else occurrence.start
            holding = self._sizes.holding(size, occurrence.start)
            if parts and (holding == last or start >= occurrence.end):
                continue
            if parts and start == parts[-1]["start"]:
                parts.pop()
            elif parts:
                parts[-1]["end"] = start
            parts.append({"start": start, "end": occurrence.end, **holding._asdict()})
            last = holding
        return parts

    def _hold(self, part: Row, until: float, filed_in: _Sheet) -> None:
        start, end = part["start"], min(part["end"], until)
        for month in months_between(month_of(start, self._zone), month_of(end, self._zone)):
            first, last = month_span(month, self._zone)
            if max(start, first) < min(end, last):
                self._sheets[month].held.append(part | {"start": max(start, first), "end": min(end, last)})
                filed_in.last_month = max(filed_in.last_month, month)

    def rows(self) -> list[Row]:
        return [
            {
                "for_month": month,
                "occurrences": json.dumps([sheet.occurrences, list(sheet.allocations)])
                if sheet.occurrences
                else None,
                "held": json.dumps(sheet.held) if sheet.held else None,
                "changes": json.dumps(sheet.changes) if sheet.changes else None,
                "last_month": sheet.last_month,
            }
            for month, sheet in sorted(self._sheets.items())
        ]
