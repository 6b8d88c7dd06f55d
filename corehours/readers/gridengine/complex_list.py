"""`qconf -sc`: which complexes are consumable, and whether they count for each slot, job or host."""

import re

from corehours.readers.base import Batch, as_columns
from corehours.readers.gridengine.commands import ERRORS
from corehours.readers.gridengine.complexes import is_sites_own
from corehours.readers.gridengine.quantities import amount
from corehours.readers.snapshots import Snapshot, SnapshotReader, without_labels

_HEADER = re.compile(r"\s*#\s*name\s+shortcut\s+type\s+relop\s+requestable\s+consumable\b")
# Univa's releases add columns after these.
_COMPLEX = re.compile(
    r"\s*(?P<name>[^\s#]\S*)\s+(?P<shortcut>\S+)\s+(?P<type>\w+)\s+(?:[<>=!]=|[<>]|EXCL)\s+\w+"
    r"\s+(?P<consumable>YES|NO|JOB|HOST|[YNJH])\s+(?P<default>\S+)",
    re.IGNORECASE,
)
_PER = {"Y": "slot", "J": "job", "H": "host"}
_COUNTS = ("INT", "DOUBLE", "RSMAP")
_HAS_DEFAULT = (
    "a consumable has a default request, which job records do not show, so only the jobs that ask for it "
    "are counted. To count every job, put the request in sge_request"
)


class ComplexList(SnapshotReader):
    format = "gridengine_complexes"
    scheduler = "gridengine"
    errors = ERRORS
    last_line = re.compile(r"# >#< starts a comment.*")

    @classmethod
    def recognises(cls, head: str) -> bool:
        return bool(_HEADER.match(without_labels(head)))

    def read_snapshot(self, snapshot: Snapshot, batch: Batch) -> None:
        rows = []
        for line, text in snapshot.lines:
            if not text.strip() or text.lstrip().startswith("#"):
                continue
            batch.records += 1
            if not (found := _COMPLEX.match(text)):
                batch.reject(
                    line,
                    "the line is not a complex, which needs a name, shortcut, type, relop, "
                    "requestable, consumable and default",
                )
                continue
            per = _PER.get(found["consumable"][0].upper())
            if per and is_sites_own(found["name"]) and amount(found["default"]):
                batch.warn(_HAS_DEFAULT, line)
            rows.append(
                {
                    "time": snapshot.taken.epoch,
                    "time_is_estimate": snapshot.taken.is_estimate,
                    "name": found["name"],
                    "shortcut": found["shortcut"],
                    "is_consumable": per is not None,
                    "per": per,
                    "is_count": found["type"].upper() in _COUNTS,
                    "source_line": line,
                }
            )
        if rows:
            batch.keep("resource_definition_records", as_columns(rows))
