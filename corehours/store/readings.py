"""What reading each archived document gave: record files, counts, and the place to go on from."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from corehours.core.errors import with_remedy
from corehours.core.site import Site
from corehours.store.archive import LOST, LOST_REMEDY
from corehours.store.catalogue import Part
from corehours.store.json_files import read_converted, read_json, write_json

_CORRECT_IT = "correct the file or collect it again, or take it out of the cluster's files"
_REPLACE_IT = "add a corrected copy under another name, and withdraw this file with `corehours forget`"


@dataclass
class ReadResult:
    records: int = 0
    kept: int = 0
    rejected: int = 0
    skipped: dict[str, int] = field(default_factory=dict)
    # Message to (count, first line).
    warnings: dict[str, tuple[int, int]] = field(default_factory=dict)
    latest_time: float | None = None
    parts: list[Part] = field(default_factory=list)
    # A sample of the times up to that, by which a stray one is told.
    times: list[float] = field(default_factory=list)

    def __add__(self, other: "ReadResult") -> "ReadResult":
        warnings = dict(self.warnings)
        for message, (count, line) in other.warnings.items():
            seen, first = warnings.get(message, (0, line))
            warnings[message] = (seen + count, min(first, line))
        times = [time for time in (self.latest_time, other.latest_time) if time is not None]
        return ReadResult(
            self.records + other.records,
            self.kept + other.kept,
            self.rejected + other.rejected,
            dict(Counter(self.skipped) + Counter(other.skipped)),
            warnings,
            max(times, default=None),
            self.parts + other.parts,
            sorted({*self.times, *other.times}),
        )


_NOTHING = ReadResult()


@dataclass
class Reading:
    cluster: str
    path: str
    # A hash of the reader's version and of the settings that it read with.
    recipe: str
    # The site's zone, in which its records were filed by month.
    zone: str
    # How many of the document's bytes it covers.
    size: int = 0
    # Up to the checkpoint nothing changes when the file grows. The tail after it is read again.
    settled: ReadResult = field(default_factory=ReadResult)
    checkpoint: tuple[int, int, str] = (0, 1, "{}")
    tail: ReadResult = field(default_factory=ReadResult)
    # Why the reader gave up, and on which recipe and size. The records are those of before.
    refusal: str | None = None
    refused_attempt: str = ""
    # A hash of the segments that it covers, which ties it to its document. Numbers alone may be reused.
    content: str = ""
    # When its document last grew.
    archived_time: float = 0

    @property
    def total(self) -> ReadResult:
        return self.settled if self.tail == _NOTHING else self.settled + self.tail

    @property
    def times(self) -> list[float]:
        total = self.total
        # Release 0.1.0 kept only the latest.
        return total.times or ([] if total.latest_time is None else [total.latest_time])

    @property
    def parts(self) -> list[Part]:
        return self.settled.parts + self.tail.parts


@dataclass
class Input:
    """A file as the last ingest left it."""

    cluster: str
    path: str
    # read, copy, refused, forgotten or ignored
    status: str
    message: str | None = None
    is_present: bool = True
    # The document that was read for it.
    document: int | None = None
    format: str | None = None
    bytes: int | None = None
    sha256: str | None = None
    first_read_time: float | None = None
    last_read_time: float | None = None
    archived_bytes: int | None = None
    # Its copy in the archive is missing or damaged.
    is_lost: bool = False
    # It is refused, but its earlier records still count.
    is_partly_read: bool = False

    @property
    def is_problem(self) -> bool:
        return self.is_lost or (self.status == "refused" and (self.is_present or self.is_partly_read))

    def describe(self) -> str:
        cause = self.cause or ""
        return f"{self.path}{', ' if cause.startswith('line ') else ': '}{cause}"

    @property
    def cause(self) -> str | None:
        if self.is_lost:
            return f"{LOST}. Its records still count, but cannot be read again. {LOST_REMEDY}"
        if self.message and self.is_partly_read:
            return f"{with_remedy(self.message, _REPLACE_IT)}. What was read before that still counts."
        return self.message and with_remedy(self.message, _CORRECT_IT)


def load_inputs(site: Site) -> list[Input]:
    return list(read_converted(site.warehouse / "inputs.json", _inputs)[0])


class LastRead(NamedTuple):
    """The last ingest that read anything, beside all that came before it."""

    records: int = 0
    rejected: int = 0
    earlier_records: int = 0
    earlier_rejected: int = 0
    # Each document that had records rejected, and how many.
    by_document: Sequence[tuple[int, int]] = ()


def load_last_read(site: Site) -> LastRead:
    return read_converted(site.warehouse / "inputs.json", _inputs)[1]


def _inputs(_: Path, content: dict[str, Any]) -> tuple[list[Input], LastRead]:
    return [Input(**entry) for entry in content.get("inputs", ())], LastRead(*content.get("last_read", ()))


def save_inputs(site: Site, inputs: list[Input], last_read: LastRead) -> None:
    write_json(site.warehouse / "inputs.json", {"last_read": last_read, "inputs": list(map(vars, inputs))})


def records_folder(site: Site) -> Path:
    return site.warehouse / "records"


def load_readings(site: Site) -> tuple[dict[int, Reading], bool]:
    """By document, and whether the ingest that wrote them came to its end."""
    readings, is_complete = read_converted(site.warehouse / "readings.json", _readings)
    return dict(readings), is_complete


def _readings(path: Path, content: dict[str, Any]) -> tuple[dict[int, Reading], bool]:
    warehouse = path.parent

    def result(entry: dict[str, Any]) -> ReadResult:
        return ReadResult(**{**entry, "parts": [Part.from_json(part, warehouse) for part in entry["parts"]]})

    readings = {
        int(number): Reading(**{**entry, "settled": result(entry["settled"]), "tail": result(entry["tail"])})
        for number, entry in content.get("readings", {}).items()
    }
    return readings, content.get("is_complete", False)


def save_readings(site: Site, readings: dict[int, Reading], is_complete: bool) -> None:
    def result(entry: ReadResult) -> dict[str, Any]:
        return {**vars(entry), "parts": [part.to_json(site.warehouse) for part in entry.parts]}

    stored = {
        number: {**vars(reading), "settled": result(reading.settled), "tail": result(reading.tail)}
        for number, reading in readings.items()
    }
    write_json(site.warehouse / "readings.json", {"is_complete": is_complete, "readings": stored})


class Withdrawal(NamedTuple):
    """Runs from this line of this file on may leave the tables, as it was forgotten or is read again."""

    cluster: str
    # None for all of the cluster's files.
    path: str | None
    first_line: int = 0


def load_withdrawals(site: Site) -> set[Withdrawal]:
    return {Withdrawal(*entry) for entry in read_json(site.warehouse / "withdrawn.json").get("files", ())}


def add_withdrawals(site: Site, new: set[Withdrawal]) -> None:
    if new:
        write_json(
            site.warehouse / "withdrawn.json", {"files": sorted(load_withdrawals(site) | new, key=str)}
        )


def clear_withdrawals(site: Site) -> None:
    (site.warehouse / "withdrawn.json").unlink(missing_ok=True)
