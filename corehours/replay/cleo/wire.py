"""Encodes values for host.pl and decodes its answers. A message is a line of tab-separated tokens.

A token is `u` (undef), `n` and a number, `s` and text, or `[` or `{` and the count of the values within.
"""

import re
from collections.abc import Iterator
from typing import Any

_ESCAPES = str.maketrans({"\\": "\\\\", "\t": "\\t", "\n": "\\n"})
_PLAIN = {"t": "\t", "n": "\n"}


def number(value: float) -> str:
    return str(int(value)) if value % 1 == 0 else repr(value)


def encode(value: Any) -> str:
    if isinstance(value, str):
        return "s" + value.translate(_ESCAPES)
    if isinstance(value, int | float):
        return "n" + number(value)
    if value is None:
        return "u"
    if isinstance(value, dict):
        return "\t".join([f"{{{2 * len(value)}", *(f"{encode(k)}\t{encode(v)}" for k, v in value.items())])
    return "\t".join([f"[{len(value)}", *map(encode, value)])


def decode(line: str) -> list[Any]:
    """Decodes a line from Perl, which sends numbers as text."""
    tokens = iter(line.split("\t"))
    return [_value(token, tokens) for token in tokens]


def _value(token: str, rest: Iterator[str]) -> Any:
    kind, text = token[0], token[1:]
    if kind == "s":
        return re.sub(r"\\(.)", lambda found: _PLAIN.get(found[1], found[1]), text) if "\\" in text else text
    if kind == "u":
        return None
    items = [_value(next(rest), rest) for _ in range(int(text))]
    return items if kind == "[" else dict(zip(items[::2], items[1::2], strict=True))
