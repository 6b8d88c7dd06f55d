"""What the tables that bhosts and lshosts print have in common."""

import re
from abc import abstractmethod
from collections import Counter
from typing import Any, ClassVar

from corehours.readers.base import Batch, as_columns
from corehours.readers.lsf.commands import ERRORS
from corehours.readers.lsf.usage_strings import gib_per
from corehours.readers.snapshots import Lines, Snapshot, SnapshotReader

Row = dict[str, Any]
_QUANTITY = re.compile(r"([0-9]{1,15}(?:\.[0-9]*)?(?:e\+[0-9]{1,2})?)(?:([KMGTP])B?)?")
# Without -w, lshosts has this header, and room for this many characters of a name.
_NARROW_HEADER, _NARROW_WIDTH = re.compile(r"HOST_NAME(?: {6}type| {3}gpu_id)"), 11
_CUT_NAMES = (
    "host names may be cut short, and then do not match those in jobs or other listings. Run the command "
    "with -w"
)


def quantity(text: str, bare_factor: float = 1) -> float | None:
    """A size with a unit is given in GiB. None for `-`, and ValueError for what cannot be read."""
    if text == "-":
        return None
    if not (match := _QUANTITY.fullmatch(text)):
        raise ValueError(f"{text!r} is not a number")
    return float(match[1]) * (gib_per(match[2]) if match[2] else bare_factor)


class HostNames:
    """Keeps apart the hosts of one listing whose names a narrow column has cut to the same text."""

    def __init__(self, header: str, batch: Batch) -> None:
        self._is_narrow, self._batch = bool(_NARROW_HEADER.match(header)), batch
        self._seen: Counter[str] = Counter()

    def distinct(self, name: str, line: int) -> str:
        self._seen[name] += 1
        if self._seen[name] > 1 or (self._is_narrow and len(name) == _NARROW_WIDTH):
            self._batch.warn(_CUT_NAMES, line)
        # What follows a dot would be taken for a domain, and dropped.
        return name if self._seen[name] == 1 else f"{name}+{self._seen[name]}".replace(".", "_")


class HostListing(SnapshotReader):
    """A header, and lines of cells with blanks between them."""

    scheduler = "lsf"
    errors = ERRORS
    prints_all_or_nothing = True
    selection = re.compile(r"\b(?:bhosts|lshosts)(?: +-\w+)* +['\"A-Za-z]")
    header: ClassVar[re.Pattern[str]]
    contract: ClassVar[str] = "resource_records"
    lists_every_host: ClassVar[bool] = False

    @classmethod
    def recognises(cls, head: str) -> bool:
        lines = [line for line in head.split("\n", 20)[:20] if line.strip() and not line.startswith("#")]
        return any(map(cls.header.match, lines[:3]))

    @abstractmethod
    def rows(self, header: str, lines: Lines, is_partial: bool, batch: Batch) -> list[Row]:
        """Skips or rejects the lines that it does not use."""

    def read_snapshot(self, snapshot: Snapshot, batch: Batch) -> None:
        rejected, skipped = len(batch.rejected), batch.skipped.total()
        header, lines = "", []
        for number, text in snapshot.lines:
            if not text.strip() or text.startswith("#"):
                continue
            if not header and self.header.match(text):
                header = text
            elif not header:
                batch.add_rejected(number, "the line has no header above it")
            elif self.header.match(text):
                batch.add_rejected(
                    number, "another listing begins; put a line `### <epoch> <command>` above it"
                )
                break
            else:
                lines.append((number, text))
        unused = len(batch.rejected) + skipped
        batch.records += len(lines)
        rows = self.rows(header, lines, snapshot.is_partial, batch)
        unused = len(batch.rejected) + batch.skipped.total() - unused
        common = {
            "time": snapshot.taken.epoch,
            "time_is_estimate": snapshot.taken.is_estimate,
            "is_partial": snapshot.is_partial or len(batch.rejected) > rejected,
        }
        if self.lists_every_host:
            common["lists_all"] = not common["is_partial"]
        if rows:
            batch.keep(self.contract, as_columns([common | row for row in rows]), records=len(lines) - unused)
