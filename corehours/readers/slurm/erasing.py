"""Drops free text from sacct's dumps and from jobcomp."""

import csv
import io
import re
from collections import deque
from collections.abc import Iterator
from itertools import islice

from corehours.readers.erasing import Chosen, JsonRecords, records_of, with_lines_of
from corehours.readers.slurm.headerless import changed_layout, headerless_layout
from corehours.readers.slurm.layout import IN_DOUBT, Layout, header_layout
from corehours.readers.slurm.splitting import is_no_record, whole_record
from corehours.readers.slurm.vocabulary import FREE_TEXT, is_step_id
from corehours.readers.snapshots import LABEL

# Jobstats keeps its measurements in the administrator's comment, and the others can decide a bill.
_DROPPED = FREE_TEXT - {"admincomment", "constraints", "wckey"} | {"uid"}
_MOST_LINES_IN_A_RECORD = 200
_JSON_TEXTS = (
    "name working_directory submit_line script container extra stdin stdout stderr "
    "stdin_expanded stdout_expanded stderr_expanded comment.job comment.system lineage"
)
# An association's lineage ends in `0-NAME`, where the name would not be found and replaced.
_JSON = JsonRecords(
    lambda keys: keys in (("jobs",), ("associations",)),
    ("user",),
    {
        (*step, *name.split("."))
        for name in _JSON_TEXTS.split()
        for step in ((), ("steps",), ("steps", "step"))
    },
)
_COMPLETION = re.compile(r"JobId=\d+ UserId=([^=]{0,200}?)\(\d+\)")
# The key is part of the match. After an empty one, a longer match would be tried at the same place.
_COMPLETION_TEXTS = re.compile(
    r"(?s)( Name=).*?(?= JobState=|\Z)|( WorkDir=).*?(?= ReservationName=| ?\n?\Z)"
)


def drop_text(lines: Iterator[str], chosen: Chosen) -> Iterator[str]:
    for dropper in (_from_dumps, _JSON.without_text):
        lines = (line for text in dropper(lines, chosen) for line in io.StringIO(text, newline="\n"))
    return _from_completions(lines, chosen)


def _from_completions(lines: Iterator[str], chosen: Chosen) -> Iterator[str]:
    is_log = False

    def begins(line: str) -> bool:
        nonlocal is_log
        is_first = bool(_COMPLETION.match(line))
        is_log |= is_first
        return is_first or not is_log

    for number, text in records_of(lines, begins):
        # A record that was cut short has the next one on its line.
        for record in re.split(r"(?=JobId=\d+ UserId=)", text):
            if (found := _COMPLETION.match(record)) and chosen.has(number, found[1]):
                without_ids = re.sub(rf"(Id={re.escape(found[1])})\(\d+\)", r"\1(0)", record)
                record = with_lines_of(record, _COMPLETION_TEXTS.sub(r"\1\2", without_ids))
            yield record


def _from_dumps(lines: Iterator[str], chosen: Chosen) -> Iterator[str]:
    layout, ahead, number = None, deque[str](), 1
    is_chosen = takes_next_lines = False
    while True:
        ahead.extend(islice(lines, _MOST_LINES_IN_A_RECORD - len(ahead)))
        if not ahead:
            return
        line = ahead[0].rstrip("\n")
        layout = changed_layout(layout, line) or layout or headerless_layout(line)
        fields = layout and whole_record(layout, line)
        count, is_text = 1, False
        if not fields:
            if header := header_layout(line, ahead[1].rstrip("\n") if len(ahead) > 1 else ""):
                layout = header
            elif layout and not LABEL.match(line) and not is_no_record(line):
                fields, count = _continued(layout, ahead)
                is_text = takes_next_lines and not fields
        text = "".join(ahead.popleft() for _ in range(count))
        if layout and fields:
            job = fields[layout.id_position]
            if not is_step_id(job):
                user = fields[layout.names.index("user")] if "user" in layout.names else None
                is_chosen = chosen.has(number, user, job.partition("_")[0])
            if is_chosen:
                text = with_lines_of(text, _without_text(layout, fields, '"' in text))
        elif is_text:
            text = with_lines_of(text, "")
        # Where the last column is free text, a record looks whole before the rest of its lines.
        takes_next_lines = is_text or bool(layout and fields and is_chosen and layout.names[-1] in _DROPPED)
        number += count
        yield text


def _continued(layout: Layout, lines: deque[str]) -> tuple[list[str] | None, int]:
    """The fields of a record whose free text has line ends, and its number of lines."""
    text = lines[0]
    for count, line in enumerate(islice(lines, 1, None), 2):
        if whole_record(layout, line.rstrip("\n")) or LABEL.match(line):
            break
        text += line
        if fields := whole_record(layout, text.rstrip("\n")):
            return fields, count
    return None, 1


def _without_text(layout: Layout, fields: list[str], has_quotes: bool) -> str:
    cells = dict(zip(layout.names, fields, strict=True))
    # A group that is named after its user has the user's number.
    dropped = _DROPPED | ({"gid"} if cells.get("group") == cells.get("user") else set())
    kept = [
        "" if name in dropped or field == IN_DOUBT else re.sub(r"^CANCELLED by \d+$", "CANCELLED", field)
        for name, field in zip(layout.names, fields, strict=True)
    ]
    if layout.widths:
        padded = (
            (bytes.ljust if at == layout.id_position else bytes.rjust)(field.encode(), width)
            for at, (field, width) in enumerate(zip(kept, layout.widths, strict=True))
        )
        return b" ".join([*padded, b""]).decode()
    if has_quotes and layout.delimiter in (",", ";", "\t"):
        line = io.StringIO()
        csv.writer(line, delimiter=layout.delimiter, lineterminator="").writerow(kept)
        return line.getvalue()
    return layout.delimiter.join(kept)
