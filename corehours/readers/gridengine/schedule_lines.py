"""The lines of the schedule file: job:task:state:start:duration:level:object:resource:amount."""

import re
import zlib
from collections import Counter
from typing import NamedTuple

_NAME = rb"[^:\n]{1,1000}+"
# Each field's name, form, and that form in words.
_FIELDS = (
    ("job", rb"\d{1,12}+", "a number"),
    ("task", rb"\d{1,12}+", "a number"),
    ("state", rb"(?:RUNNING|RESERVING|STARTING|SUSPENDED|MIGRATING)", "a state of the schedule file"),
    ("start", rb"[1-9]\d{8,9}(?:\d{3}){0,2}", "a time"),
    ("duration", rb"\d{1,20}+", "a number"),
    ("level", rb"[QHGPL]", "one of Q, H, G, P and L"),
    ("object", _NAME, "a name"),
    ("resource", _NAME, "a name"),
    ("amount", rb"-?\d{1,20}+(?>\.\d{0,20}+|)", "a number"),
)
_LINE = b":".join(form for _, form, _ in _FIELDS)
LINE = re.compile(_LINE)
LINES = re.compile(rb"(?>(?:\n" + _LINE + rb")*)")
_BOOKING = re.compile(rb"\n0:")
# With no limit, start plus duration is the last second that 32 bits can hold.
END_OF_TIME = 2**32 - 1
NEAR = 3600


def fault(line: bytes) -> str:
    """Says why a line does not match."""
    values = line.split(b":")
    if len(values) != len(_FIELDS):
        return f"a schedule line has {len(_FIELDS)} fields, and this has {len(values)}"
    return next(
        f"the {name} is {value[:40].decode(errors='replace')!r}, not {meaning}"
        for value, (name, form, meaning) in zip(values, _FIELDS, strict=True)
        if not re.fullmatch(form, value)
    )


def period(start_field: bytes, fifth_field: bytes) -> tuple[float, float | None]:
    """The start, and the end if there is a limit. Real files give a duration, and the manual an end."""
    ticks = 10 ** ((len(start_field) - 9) // 3 * 3)
    start, fifth = int(start_field) / ticks, int(fifth_field) / ticks
    if fifth > END_OF_TIME - NEAR or abs(start + fifth - END_OF_TIME) < NEAR:
        return start, None
    return start, fifth if fifth >= start else start + fifth


def with_fields(table: str) -> str:
    """SQL for a table of lines, each a `text` that counts `copies` times. Times are as `period` has them."""
    return f"""
        SELECT * EXCLUDE (f, ticks, start, fifth), f[1] AS job_id, f[2]::BIGINT AS task_id, f[3] AS state,
            f[6] AS level, f[7] AS object, f[8] AS resource, f[9]::DOUBLE * copies AS amount,
            to_timestamp(start) AS start_time,
            CASE WHEN fifth <= {END_OF_TIME - NEAR} AND abs(start + fifth - {END_OF_TIME}) >= {NEAR}
                THEN to_timestamp(CASE WHEN fifth >= start THEN fifth ELSE start + fifth END) END AS end_time
        FROM (
            SELECT *, string_split(text, ':') AS f, 10 ** ((len(f[4]) - 9) // 3 * 3) AS ticks,
                f[4]::DOUBLE / ticks AS start, f[5]::DOUBLE / ticks AS fifth
            FROM {table}
        )
    """


class Run(NamedTuple):
    """The lines of one scheduling run."""

    # The lines, each with a line end before it.
    block: bytes
    lines: list[bytes]
    # The lines that count, and those of them that count more than once.
    entries: set[bytes]
    multiples: dict[bytes, int]
    has_bookings: bool
    checksum: int

    @classmethod
    def of(cls, block: bytes) -> "Run":
        lines = block.split(b"\n")[1:]
        entries, multiples = set(lines), {}
        has_bookings = _BOOKING.search(block) is not None
        if len(entries) < len(lines):
            multiples = {line: count for line, count in Counter(lines).items() if count > 1}
        if has_bookings or b":Q:" in b"".join(multiples):
            counts = _without_repeats(lines)
            entries, multiples = set(counts), {line: count for line, count in counts.items() if count > 1}
        return cls(block, lines, entries, multiples, has_bookings, len(block) << 32 | zlib.crc32(block))

    def since(self, earlier: "Run") -> list[tuple[bytes, int]]:
        """The lines that differ, each with how many times it now counts."""
        changed = self.entries ^ earlier.entries
        changed.update(line for line, _ in self.multiples.items() ^ earlier.multiples.items())
        return [(line, self.multiples.get(line, int(line in self.entries))) for line in sorted(changed)]


def _without_repeats(lines: list[bytes]) -> dict[bytes, int]:
    """How many times each line counts.

    Equal lines add up, as a quota's do, one for each host. But qrsub writes the running jobs again, all but
    their quotas. A job's queue lines are otherwise unique, so they tell how often that happened.
    """
    counts = Counter(lines)
    split = {line: line.split(b":") for line in counts}
    writings = {tuple(f[:5]): counts[line] for line, f in split.items() if f[5:6] == [b"Q"]}
    plans: dict[tuple[bytes, ...], list[bytes]] = {}
    result = {}
    for line, fields in split.items():
        if fields[0] == b"0" or len(fields) != len(_FIELDS):
            result[line] = counts[line]
        # A job that has just started, or has overrun since, is written again with another state or duration.
        elif plans.setdefault(tuple(fields[:2]), fields[2:5]) == fields[2:5] or fields[2] != b"RUNNING":
            times = 1 if fields[5] == b"L" else writings.get(tuple(fields[:5]), counts[line])
            result[line] = max(1, counts[line] // times)
    return result
