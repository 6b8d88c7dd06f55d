"""Streams the values of a vendor's JSON file, which may take a gigabyte."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import ijson
import numpy as np

from corehours.core.errors import InputError
from corehours.core.nesting import MOST_NESTING
from corehours.core.streams import blocks_of
from corehours.readers.text import open_utf8

_PLAIN_BYTES = bytes(set(range(256)) - set(b'[]{}"\n'))
_DEPTH_STEPS = bytes.maketrans(b'[{]}"\n', b"\x01\x01\xff\xff\x00\x00")


def json_items(path: Path, prefix: str) -> Iterator[Any]:
    """Only one item is in memory at a time."""
    with open_utf8(path) as stream:
        yield from ijson.items(stream, prefix, use_float=True)


def json_pairs(path: Path, prefix: str) -> Iterator[tuple[str, Any]]:
    with open_utf8(path) as stream:
        yield from ijson.kvitems(stream, prefix, use_float=True)


def check_nesting(path: Path) -> None:
    """ijson has no limit of its own, and its memory grows with the square of the depth."""
    depth, line, quotes, escape = 0, 1, 0, b""
    with open_utf8(path) as stream:
        for block in blocks_of(stream):
            text = (escape + block).replace(b"\\\\", b"").replace(b'\\"', b"")
            escape = b"\\" if text.endswith(b"\\") else b""
            marks = text.translate(None, _PLAIN_BYTES).replace(b'""', b"")
            is_in_string = (quotes + np.cumsum(np.frombuffer(marks, np.uint8) == ord('"'))) % 2
            steps = np.where(is_in_string, 0, np.frombuffer(marks.translate(_DEPTH_STEPS), np.int8))
            if len(too_deep := np.flatnonzero(depth + steps.cumsum() > MOST_NESTING)):
                line += marks.count(b"\n", 0, too_deep[0])
                raise InputError(
                    f"the JSON is nested more than {MOST_NESTING} deep; check that this is the right file",
                    line,
                    str(path),
                )
            depth += int(steps.sum())
            line += marks.count(b"\n")
            quotes += marks.count(b'"')
