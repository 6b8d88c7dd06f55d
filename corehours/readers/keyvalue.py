"""`Key=value` text in which values may hold blanks."""

import re
from collections.abc import Iterable, Iterator

_KEY = re.compile(r"(?:^|(?<=\s))([A-Za-z][\w:/.]*)=")


def pairs(text: str) -> dict[str, str]:
    """Each value runs up to the next key. If a key is repeated, the first value is kept."""
    parts = _KEY.split(text)
    return {key: value.strip() for key, value in reversed(list(zip(parts[1::2], parts[2::2], strict=True)))}


def blocks(lines: Iterable[tuple[int, str]], opening: re.Pattern[str]) -> Iterator[list[tuple[int, str]]]:
    """Groups the lines that are not blank. Each block but perhaps the first begins with a match."""
    block: list[tuple[int, str]] = []
    for number, line in lines:
        if block and opening.match(line):
            yield block
            block = []
        if line.strip():
            block.append((number, line))
    if block:
        yield block
