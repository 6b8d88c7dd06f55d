"""What grep puts before each line when it searches several files, or is asked for line numbers."""

import re
from collections.abc import Iterator

# A file's name has none of the marks with which records begin, and does not end like a date and an hour.
_NAME = r'[^:;="{\[\n]{1,4096}(?<!\d \d\d):'
_LINES_TO_JUDGE_BY = 50


def is_prefix(text: str) -> bool:
    # The time that begins a line of Grid Engine's `reporting` is too large for a line's number.
    return bool(re.fullmatch(rf"(?!\d{{9,}}:){_NAME}(?:\d+:){{0,2}}", text))


def possible_prefixes(head: str) -> Iterator[re.Pattern[bytes]]:
    """The prefixes that most lines have: a name or a number, then perhaps a line's number and an offset."""
    lines = [line for line in head.split("\n", _LINES_TO_JUDGE_BY)[:_LINES_TO_JUDGE_BY] if line.strip()]
    for numbers in range(3):
        prefix = re.compile(rf"(?m)^{_NAME}(?:\d+:){{{numbers}}}".encode())
        if 2 * sum(bool(prefix.match(line.encode())) for line in lines) > len(lines):
            yield prefix
