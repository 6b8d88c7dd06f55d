"""Reads the fields of many lsb.acct records in step. After the first list, no position is fixed."""

import re
from collections import deque
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.core.columns import numbers

FIELD = re.compile(r'("(?:[^"]|"")*"|[^\s"]+)')
_QUOTE, _NEWLINE, _BLANK = b'"\n '


class FieldCursor:
    """Each record has a cursor. A field past its record's end, or of the wrong kind, is null."""

    def __init__(self, data: bytes) -> None:
        """One record a line, each with an even number of quotes."""
        characters = np.frombuffer(data, np.uint8)
        # A doubled quote closes the string and opens it again, so it needs no rule of its own.
        in_field = np.logical_xor.accumulate(characters == _QUOTE)
        in_field |= characters > _BLANK
        edges = np.flatnonzero(np.diff(in_field, prepend=False)).astype(np.int32)
        starts = edges[::2]
        # Fields and the gaps between them alternate, with nothing copied.
        offsets = pa.py_buffer(np.append(edges, np.int32(len(data))))
        self._pieces = pa.StringArray.from_buffers(len(edges), offsets, pa.py_buffer(data))
        self._is_quoted = np.append(characters[starts] == _QUOTE, False)
        self._end = np.searchsorted(starts, np.flatnonzero(characters == _NEWLINE))
        self.cursor = np.concatenate([[0], self._end])[:-1]

    def keep_only(self, mask: np.ndarray) -> None:
        self.cursor, self._end = self.cursor[mask], self._end[mask]

    def remaining(self) -> np.ndarray:
        return self._end - self.cursor

    def stop(self, mask: np.ndarray) -> None:
        """Nothing more is read of these records."""
        self.cursor = np.where(mask, self._end + 1, self.cursor)

    def skip(self, count: int | np.ndarray = 1) -> None:
        self.cursor = self.cursor + count

    def is_text(self, ahead: int | np.ndarray = 0) -> np.ndarray:
        return (self.remaining() > ahead) & self._is_quoted.take(self.cursor + ahead, mode="clip")

    def peek(self, wanted: np.ndarray) -> pa.Array:
        """The next field as it is written."""
        return self._pieces.take(pa.array(2 * self.cursor, mask=~wanted | (self.remaining() <= 0)))

    def text(self) -> pa.Array:
        """Null if empty."""
        values = _unquoted(self.peek(self.is_text()))
        self.skip()
        return pc.if_else(pc.equal(values, ""), None, values)

    def number(self) -> np.ndarray:
        values = numbers(self.peek(~self.is_text()))
        self.skip()
        return values

    def count(self, width: int = 1) -> np.ndarray:
        """Reads the length of the next list. A record with an impossible length is read no further."""
        values = self.number()
        fits = (values >= 0) & (values <= self.remaining() / width)
        self.stop(~fits)
        return np.where(fits, values, 0).astype(np.int64)

    def items(self, counts: np.ndarray) -> pa.ListArray:
        """Takes this many fields from each record, as they are written."""
        offsets = np.concatenate([[0], np.cumsum(counts)])
        positions = np.arange(offsets[-1]) + np.repeat(self.cursor - offsets[:-1], counts)
        self.skip(counts)
        return pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), self._pieces.take(2 * positions))

    def skip_to(self, kinds: str, mask: np.ndarray) -> None:
        """Moves these records on to the next run of fields like `nnt`: number, number, text."""
        pattern = re.compile(bytes(kind == "t" for kind in kinds))
        for row in np.flatnonzero(mask):
            found = pattern.search(self._kinds, self.cursor[row], self._end[row])
            self.cursor[row] = found.start() if found else self._end[row] + 1

    @cached_property
    def _kinds(self) -> bytes:
        return self._is_quoted.tobytes()


class RecordFields:
    """The fields of one record of a rare type, after its type and version. A bad field raises ValueError."""

    def __init__(self, record: str) -> None:
        self._rest = deque(FIELD.findall(record)[2:])

    def has_number(self, ahead: int = 0) -> bool:
        return len(self._rest) > ahead and bool(re.fullmatch(r"-?[0-9]{1,15}", self._rest[ahead]))

    def number(self, name: str) -> int:
        if not self.has_number():
            raise self._fault(name, "a whole number")
        return int(self._rest.popleft())

    def text(self, name: str) -> str:
        if not self._rest or not self._rest[0].startswith('"'):
            raise self._fault(name, "text in quotes")
        return self._rest.popleft()[1:-1].replace('""', '"')

    def _fault(self, name: str, expected: str) -> ValueError:
        if not self._rest:
            return ValueError(f"the record is cut short before {name}")
        return ValueError(f"{name} is {self._rest[0][:40]}, not {expected}")


def _unquoted(values: pa.Array) -> pa.Array:
    return pc.replace_substring(pc.utf8_slice_codeunits(values, 1, -1), '""', '"')
