"""Host lists, such as `n[03,07-08],gpu1`."""

import math
import re
from itertools import product

_HOST = re.compile(r"(?:[^,\[\]]|\[[^\[\]]*\])+")
_HOST_RANGE = re.compile(r"(\d{1,9})(?:-(\d{1,9}))?")
_MOST_NODES = 1_000_000
_RANGES = r"\d{1,9}(?:-\d{1,9})?(?:,\d{1,9}(?:-\d{1,9})?)*"
_WELL_FORMED = re.compile(rf"(?:[\w.-]|\[{_RANGES}\])+", re.ASCII)


def host_count(hosts: str) -> float | None:
    """Counts the hosts in a list: `n[03,07-08],gpu1` has 4. Returns None if the list is cut short."""
    if hosts.endswith("+") or hosts.count("[") > 100_000:
        return None
    total = sum(
        math.prod(float(_range_size(ranges)) for ranges in re.findall(r"\[([^\[\]]*)\]", host))
        for host in _HOST.findall(hosts)
    )
    return float(total) or None


def _range_size(ranges: str) -> int:
    return sum(abs(int(last or first) - int(first)) + 1 for first, last in _HOST_RANGE.findall(ranges))


def numbers_in(ranges: str) -> list[str]:
    """Expands `03,07-08` to 03, 07 and 08."""
    if not re.fullmatch(_RANGES, ranges, re.ASCII) or (host_count(f"[{ranges}]") or 0) > _MOST_NODES:
        raise ValueError("not a list of ranges")
    spans = (span.partition("-") for span in ranges.split(","))
    return [str(n).zfill(len(low)) for low, _, high in spans for n in range(int(low), int(high or low) + 1)]


def host_names(hosts: str) -> list[str] | None:
    """Expands a host list to single names. Returns None if it cannot be parsed."""
    patterns = _WELL_FORMED.findall(hosts)
    if ",".join(patterns) != hosts or (host_count(hosts) or 0) > _MOST_NODES:
        return None
    names = []
    for pattern in patterns:
        pieces = re.split(r"\[(.*?)\]", pattern)
        choices = [numbers_in(piece) if place % 2 else [piece] for place, piece in enumerate(pieces)]
        names += ["".join(choice) for choice in product(*choices)]
    return names
