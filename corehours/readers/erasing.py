"""What the schedulers share for dropping people's free text from their files.

A file keeps its number of lines, and everything that is counted.
"""

import json
import re
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from corehours.readers.snapshots import LABEL

_JSON_TOKEN = re.compile(r'("(?:[^"\\\n]|\\.)*"|[][{}:,]|[^][{}:,"\s]+)')
Keys = tuple[str, ...]


@dataclass(frozen=True)
class Chosen:
    """The records whose free text goes."""

    users: Collection[str] = frozenset()
    # For records that name no user.
    job_ids: Collection[str] = frozenset()
    # In order, the lines at which records begin to be too old, and cease to be.
    old_lines: Sequence[int] = ()
    # The cluster's keep_columns, which stay since totals are cut by them.
    kept_columns: Mapping[str, str] = field(default_factory=dict)
    # Replaces erased names. The lines have been through it, but it passes over a name within a longer one.
    renamed: Callable[[str], str] = str
    # The cluster's column mapping.
    columns: Mapping[str, str] = field(default_factory=dict)

    def has(self, line: int, user: str | None, job_id: str | None = None) -> bool:
        if bisect_right(self.old_lines, line) % 2:
            return True
        if not user:
            return job_id in self.job_ids
        return user in self.users or user.rpartition("@")[0] in self.users


# It is given a file's lines with their line ends, and yields the text that takes their place.
TextDropper = Callable[[Iterator[str], Chosen], Iterator[str]]


def records_of(lines: Iterable[str], begins: Callable[[str], object]) -> Iterator[tuple[int, str]]:
    """Joins each line with those that continue it, and gives its number. A label is by itself."""
    first, held = 1, list[str]()
    for number, line in enumerate(lines, 1):
        if (begins(line) or LABEL.match(line) or (held and LABEL.match(held[0]))) and held:
            yield first, "".join(held)
            first, held = number, []
        held.append(line)
    if held:
        yield first, "".join(held)


def with_lines_of(old: str, new: str) -> str:
    """Blank lines stand in for those that the dropped text took up."""
    return new + "\n" * (old.count("\n") - new.count("\n"))


@dataclass(frozen=True)
class JsonRecords:
    """Keys are counted from the record, and lists have none."""

    is_record: Callable[[Keys], bool]
    user: Keys
    # All that is at or below these is dropped.
    texts: Collection[Keys]

    def without_text(self, lines: Iterator[str], chosen: Chosen) -> Iterator[str]:
        """The JSON is edited as text, since PBS writes some that no parser takes."""
        walk = _JsonWalk(self, chosen)
        for number, line in enumerate(lines, 1):
            # The record before may have been cut short.
            if line.startswith(("{", "### ")):
                yield walk.release()
                walk = _JsonWalk(self, chosen)
            if walk.stack or line.lstrip().startswith("{"):
                yield walk.feed(number, line)
            else:
                yield line
        yield walk.release()


class _JsonWalk:
    def __init__(self, records: JsonRecords, chosen: Chosen) -> None:
        self._records, self._chosen = records, chosen
        # The present key of each open object, and None for each open list.
        self.stack: list[str | None] = []
        self._expects_key = False
        # A record's text is held until its user is known.
        self._held: list[str] = []
        self._droppable: list[int] = []
        self._depth: int | None = None
        self._line = 0
        self._user: str | None = None

    def _keys(self, start: int) -> Keys:
        return tuple(key for key in self.stack[start:] if key is not None)

    def feed(self, number: int, line: str) -> str:
        done = []
        for index, piece in enumerate(_JSON_TOKEN.split(line)):
            self._held.append(piece)
            if index % 2 == 0 or piece == ":":
                continue
            if piece in "{[":
                if piece == "{" and self._depth is None and self._records.is_record(self._keys(0)):
                    self._depth, self._line = len(self.stack), number
                self.stack.append("" if piece == "{" else None)
                self._expects_key = piece == "{"
            elif piece in "}]":
                del self.stack[-1:]
                if self._depth == len(self.stack):
                    done.append(self.release())
            elif piece == ",":
                self._expects_key = bool(self.stack) and self.stack[-1] is not None
            elif self._expects_key and self.stack:
                self.stack[-1], self._expects_key = piece.strip('"'), False
            elif self._depth is not None:
                self._note_value(piece, self._keys(self._depth))
        return "".join(done) + (self.release() if self._depth is None else "")

    def _note_value(self, value: str, keys: Keys) -> None:
        if keys == self._records.user:
            with suppress(ValueError):
                self._user = str(json.loads(value) or "")
        elif value != "null" and any(keys[:size] in self._records.texts for size in range(1, len(keys) + 1)):
            self._droppable.append(len(self._held) - 1)

    def release(self) -> str:
        if self._droppable and self._chosen.has(self._line, self._user):
            for index in self._droppable:
                self._held[index] = '""'
        text = "".join(self._held)
        self._held, self._droppable, self._depth, self._user = [], [], None, None
        return text
