"""Drops a job's name from a table of jobs, and all that is in columns which are not read."""

import csv
import io
import re
from collections import deque
from collections.abc import Iterator, Mapping
from itertools import islice

from corehours.readers.csv.mapped_header import MappedHeader, find_job_header, later_header
from corehours.readers.erasing import Chosen, with_lines_of
from corehours.readers.tables.header import Header, split_cells

# As many as the reader takes for one cell, and a few more.
_MOST_LINES_IN_A_ROW = 1010
_NO_HEADER = re.compile(r"\d{4}")


def drop_text(lines: Iterator[str], chosen: Chosen) -> Iterator[str]:
    header, ahead, number = None, deque[str](), 1
    while True:
        ahead.extend(islice(lines, _MOST_LINES_IN_A_ROW - len(ahead)))
        if not ahead:
            return
        count, cells = 1, list[str]()
        if number == 1:
            first = find_job_header([line.rstrip("\n") for line in ahead], chosen.columns)
        if first and number == first[0]:
            header = first[1]
        elif (
            (header or not first)
            and not (header and _NO_HEADER.search(ahead[0]))
            and (found := later_header(ahead[0].rstrip("\n"), chosen.columns))
        ):
            header = found
        elif header and not ahead[0].startswith("#"):
            cells, count = _row(ahead, header.delimiter)
        text = "".join(ahead.popleft() for _ in range(count))
        # In a row with too many cells, nothing says which is which.
        if header and header.least_width <= len(cells) <= header.width:
            named = {name: cells[at].strip() for name, at in header.positions.items() if at < len(cells)}
            if chosen.has(
                number, named.get("user_name") or _erased_input(header, cells, chosen), named.get("job_id")
            ):
                text = with_lines_of(text, _without_text(header, cells, chosen.kept_columns))
        number += count
        yield text


def _erased_input(header: Header, cells: list[str], chosen: Chosen) -> str | None:
    """Where an expression gives the user: the pseudonym that is among its inputs."""
    places = header.inputs.get("user_name", ()) if isinstance(header, MappedHeader) else ()
    words = (word for at in places for word in re.findall(r"[\w-]+", cells[at]))
    return next((word for word in words if word in chosen.users), None)


def _row(lines: deque[str], delimiter: str) -> tuple[list[str], int]:
    """A row's cells and its number of lines. A quoted cell may hold line ends."""
    text = ""
    for count, line in enumerate(lines, 1):
        text += line
        cells, is_open = split_cells(text.removesuffix("\n"), delimiter)
        if not is_open:
            return cells, count
    return split_cells(lines[0].removesuffix("\n"), delimiter)[0], 1


def further_kept(header: Header, kept: Mapping[str, str]) -> set[int]:
    """The places of the columns that stay because keep_columns or an expression needs them."""
    read = {at for name, at in header.further_positions(kept).items() if name in kept}
    if isinstance(header, MappedHeader):
        read = read.union(*(places for name, places in header.inputs.items() if name != "job_name"))
    return read


def _without_text(header: Header, cells: list[str], kept: Mapping[str, str]) -> str:
    read = {at for name, at in header.positions.items() if name != "job_name"} | further_kept(header, kept)
    line = io.StringIO()
    csv.writer(line, delimiter=header.delimiter, lineterminator="\n").writerow(
        cell if at in read else "" for at, cell in enumerate(cells)
    )
    return line.getvalue().removesuffix("\n")
