"""`sacctmgr show reservation`: a row for each occurrence, and another after each resize."""

import re
from itertools import pairwise

from corehours.readers.base import LATEST_TIME, Batch
from corehours.readers.reservations import Observation, ReservationSnapshots, settle_period, stated_at
from corehours.readers.slurm import reservation_values as values
from corehours.readers.slurm.commands import ERRORS
from corehours.readers.slurm.quantities import count
from corehours.readers.slurm.records import OTHER_CLUSTER, SEVERAL_CLUSTERS
from corehours.readers.snapshots import Lines, Snapshot, without_labels

FORMAT = "format=Cluster,ID,Name,Start,End,NodeName,Flags,TRES,UnusedWall"
_NEEDED = {"name", "timestart", "timeend"}
_DASHES = re.compile(r"\s*-+(?: +-+)+\s*$")
_FILTER = re.compile(r"(?i)\b(?:names?|ids?|nodes?|flags)=")


def _header(line: str) -> list[str] | None:
    names = [name.strip().lower() for name in (line.split("|") if "|" in line else line.split())]
    return names if set(names) >= _NEEDED else None


class ReservationHistory(ReservationSnapshots):
    format = "slurm_sacctmgr_reservations"
    scheduler = "slurm"
    version = 2
    errors = ERRORS
    prints_all_or_nothing = True

    @classmethod
    def recognises(cls, head: str) -> bool:
        return any(_header(line) for line in without_labels(head).split("\n", 5)[:5])

    def is_whole_record(self, lines: Lines, start: int) -> bool:
        # A row that lacks fields is rejected, so only its last field can be cut unseen.
        names = next(filter(None, (_header(text) for _, text in lines)), None)
        return names is not None and names[-1] in ("unusedwall", "")

    def read_snapshot(self, snapshot: Snapshot, batch: Batch) -> None:
        names: list[str] = []
        spans: list[tuple[int, int]] = []
        observations, unused, clusters = [], [], set()
        is_complete = not _FILTER.search(snapshot.command or "")
        for number, line in snapshot.lines:
            if header := _header(line):
                names, spans = header, []
                if not {"id", "flags", "nodename"} <= set(names):
                    batch.warn(
                        "the listing lacks the reservations' ids, nodes or flags, so maintenance "
                        f"counts as waste. Run sacctmgr with {FORMAT}",
                        number,
                    )
            elif _DASHES.match(line):
                spans = [match.span() for match in re.finditer("-+", line)]
            elif line.strip():
                batch.records += 1
                try:
                    row = _row(names, [line[start:end] for start, end in spans] or line.split("|"))
                    if (
                        self.source.settings.slurm_cluster not in (None, row.get("cluster"))
                        and "cluster" in row
                    ):
                        batch.skip(OTHER_CLUSTER)
                        continue
                    observations.append(self._observation(row) | {"source_line": number})
                except ValueError as error:
                    batch.reject(number, str(error))
                    is_complete = False
                    continue
                unused.append(row.get("unusedwall", "").strip("0.") != "")
                clusters.add(row.get("cluster"))
        if len(clusters) > 1:
            batch.warn(SEVERAL_CLUSTERS, snapshot.first_line)
        for name in sorted(
            {name.lower() for name in clusters if name} - set(self.state.setdefault("clusters", []))
        ):
            self.state["clusters"].append(name)
            batch.keep("dump_records", {"scheduler_cluster": [name], "source_line": [snapshot.first_line]}, 0)
        if not observations:
            return
        when = _when(snapshot, observations, unused, batch)
        self.keep(observations, when)
        if is_complete:
            # The window that was asked for is not printed, but every row overlaps it.
            span = {"start_time": min(own["end_time"] for own in observations)}
            span["end_time"] = max(own["start_time"] for own in observations)
            self.keep([{"event": "history", "source_line": snapshot.first_line} | span], when)

    def _observation(self, row: dict[str, str]) -> Observation:
        if not row["name"] or row["name"].endswith("+"):
            raise ValueError("the name is missing or cut short; run sacctmgr with -P")
        starts = values.time_of(row["timestart"], "TimeStart", self.source.timezone)
        start, end = settle_period(
            starts, values.time_of(row["timeend"], "TimeEnd", self.source.timezone), None
        )
        if end < start:
            raise ValueError("TimeEnd is before TimeStart")
        flags = row.get("flags")
        return {
            "event": "recorded",
            "reservation_id": row["name"],
            "name": row["name"],
            "occurrence_id": row["id"] if row.get("id", "").isdecimal() else None,
            "start_time": start,
            "end_time": end,
            **({} if flags is None or flags.endswith("+") else values.flagged(flags)),
            **values.sized(row.get("tres", ""), row.get("nodename"), count(row.get("cpus", "")), {}),
        }


def _row(names: list[str], fields: list[str]) -> dict[str, str]:
    if not names:
        raise ValueError("the line comes before the header")
    if len(fields) != len(names):
        raise ValueError(f"the row has {len(fields)} fields where the header has {len(names)}")
    return {name: field.strip() for name, field in zip(names, fields, strict=True)}


def _when(
    snapshot: Snapshot, observations: list[Observation], unused: list[bool], batch: Batch
) -> Observation:
    """A history with no time of its own is dated by the last thing in it that must have happened."""
    if not snapshot.taken.is_estimate:
        return stated_at(snapshot.taken)
    past = [own["start_time"] for own, has_idled in zip(observations, unused, strict=True) if has_idled]
    # A row is followed by another of its name only once it has ended.
    rows = sorted((own["name"], own["start_time"], own["end_time"]) for own in observations)
    past += [min(row[2], later[1]) for row, later in pairwise(rows) if row[0] == later[0]]
    known = max((time for time in past if time < LATEST_TIME), default=None)
    batch.vouch_for(known)
    time = known or min(snapshot.taken.epoch, *(start - 1 for _, start, _ in rows))
    return {"time": float(time), "time_is_estimate": True, "saved_time": float(snapshot.taken.epoch)}
