"""What the readers of the schedulers' own totals have in common."""

import json
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

from corehours.core.errors import InputError
from corehours.readers.base import Batch, Chunk, as_columns
from corehours.readers.snapshots import Snapshot, SnapshotReader

Total = dict[str, Any]


def group_text(group: Mapping[str, str | None]) -> str:
    return json.dumps(group, sort_keys=True)


class TotalsReader(SnapshotReader):
    """Each report is one record, which is kept or rejected whole."""

    @abstractmethod
    def totals(self, report: Snapshot) -> list[Total]:
        """Returns rows of reported_usage_records, or raises InputError."""

    @abstractmethod
    def begins_report(self, lines: list[str], index: int) -> bool:
        """For files in which one report follows another with no label."""

    def parse(self, chunk: Chunk) -> Batch:
        # Totals show nothing of how far the job records reach, so they vouch for no time.
        batch = Batch()
        for snapshot in self.snapshots(chunk, batch):
            self.read_snapshot(snapshot, batch)
        return batch

    def read_snapshot(self, snapshot: Snapshot, batch: Batch) -> None:
        lines = [(number, text.rstrip()) for number, text in snapshot.lines if text.strip()]
        texts = [text for _, text in lines]
        starts = [index for index in range(len(lines)) if self.begins_report(texts, index)]
        for start, end in zip(starts, [*starts[1:], len(lines)], strict=False):
            line = lines[start][0]
            try:
                if snapshot.is_partial and end == len(lines):
                    raise InputError(
                        "the report is cut short, so its totals are not used. Run the report again", line
                    )
                rows = self.totals(snapshot._replace(lines=lines[start:end]))
            except InputError as error:
                batch.add_rejected(error.line or line, error.cause)
                continue
            taken = {"time": float(snapshot.taken.epoch), "time_is_estimate": snapshot.taken.is_estimate}
            batch.records += 1
            rows = [{**taken, **row, "source_line": line} for row in rows]
            batch.keep("reported_usage_records", as_columns(rows), records=1)
