"""Records that break off, as on a full disk, with the next record written straight after them."""

import io
from typing import NamedTuple

from corehours.readers.base import Source
from corehours.readers.driver import joined, read_batches


class Tear(NamedTuple):
    # What was written of the first record.
    written: str
    # Records of any contract that neither of the two records gives by itself.
    invented: list[dict]
    keeps_second: bool
    is_rejected: bool


def read_text(reader, text, **source):
    """The text through this reader, as one batch. `source` has further fields of `Source`."""
    data = text.encode()
    given = Source("text", lambda offset: io.BytesIO(data[offset:]), **source)
    return joined(batch for batch, _ in read_batches(reader, given))


def rows_below(batch, line):
    """The records of every contract that begin after this line, each as its line and its other columns."""
    rows = (row for table in batch.tables.values() for row in table.to_pylist())
    return [(row.pop("source_line"), row) for row in rows if row["source_line"] > line]


def tears(reader, first, second, above="", per_file=10_000, **source):
    """Tears `first` after each of its characters, joins `second` on, and says what the reader makes of it.

    Both records end in a line end, and may have several lines. `above` is a header, or earlier records.
    For speed the tears share a file. Lower `per_file` for a reader that learns from a file's other lines.
    """
    top = above.count("\n")

    def records(batch):
        # A tear rightly makes the rest of its snapshot partial.
        return [(line, row | {"is_partial": None}) for line, row in rows_below(batch, top)]

    firsts, seconds = (
        [row for _, row in records(read_text(reader, above + text, **source))] for text in (first, second)
    )
    assert firsts and seconds and firsts != seconds
    beginnings = [first[:position] for position in range(1, len(first))]
    for start in range(0, len(beginnings), per_file):
        some = beginnings[start : start + per_file]
        batch = read_text(reader, above + "".join(written + second for written in some), **source)
        found, end = records(batch), top
        for written in some:
            lines = range(end + 1, (end := end + (written + second).count("\n")) + 1)
            rows = [row for line, row in found if line in lines]
            yield Tear(
                written,
                [row for row in rows if row not in firsts and row not in seconds],
                all(row in rows for row in seconds),
                any(rejection.line in lines for rejection in batch.rejected),
            )


def check_tears(reader, first, second, above="", **options):
    """No tear may invent a record, or lose the second without a rejection. Returns the tears."""
    found = list(tears(reader, first, second, above, **options))
    assert [(tear.written, tear.invented) for tear in found if tear.invented] == []
    assert [tear.written for tear in found if not tear.keeps_second and not tear.is_rejected] == []
    return found
