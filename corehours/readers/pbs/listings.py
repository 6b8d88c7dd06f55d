"""What `qstat -f` and `pbsnodes` print, as text or JSON, as flat dictionaries of text."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from corehours.readers.base import Source
from corehours.readers.jsonstream import Member, members
from corehours.readers.pbs.commands import ERRORS
from corehours.readers.row_checks import check_field_counts

_ATTRIBUTE = re.compile(r"( {2,5}|\t)([A-Za-z_][\w.-]*) =(?: (.*))?$")
_JSON_PAIR = re.compile(r'\s*"([^"]*)":\s*(.*?),?\s*$')
# Job environments and command lines are dropped before anything else sees them.
_PRIVATE = {"Variable_List", "Submit_arguments", "submit_args", "argument_list", "executable"}


def text_attributes(lines: Iterable[tuple[int, str]], most: int) -> dict[str, str]:
    """From indented `name = value` lines. A long value is folded onto lines that begin with a tab."""
    pieces: dict[str, list[str]] = {}
    value: list[str] = []
    indent = None
    for number, line in lines:
        match = _ATTRIBUTE.match(line)
        if match and match[1] == (indent := indent or match[1]):
            value = [match[3] or ""]
            pieces.setdefault(match[2], value)
            if len(pieces) > most:
                check_field_counts(len(pieces), most, number)
        elif line[:1] in "\t ":
            value.append(line[1:] if line.startswith("\t") else line.lstrip())
    return {name: "".join(value).strip() for name, value in pieces.items() if name not in _PRIVATE}


def json_attributes(member: dict[str, Any], most: int, line: int) -> dict[str, str]:
    flat: dict[str, str] = {}
    for name, value in member.items():
        if name not in _PRIVATE:
            pairs = {f"{name}.{k}": v for k, v in value.items()} if isinstance(value, dict) else {name: value}
            # PBS prints bare whatever JSON could read, so a job or project may be called `true` or `null`.
            scalars = ((key, item) for key, item in pairs.items() if not isinstance(item, dict | list))
            flat |= {key: item if isinstance(item, str) else json.dumps(item) for key, item in scalars}
    check_field_counts(len(flat), most, line)
    return flat


def json_members(source: Source, key: str) -> Iterator[Member]:
    """Names are printed bare if they look like numbers, so every number is kept as its text."""

    def error_in(found: str | dict[str, Any]) -> str | None:
        return found if isinstance(found, str) and ERRORS.fullmatch(found) else None

    return members(source, key, _repaired_json, errors_in=error_in, numbers_as_text=True)


def json_time(document: dict[str, Any]) -> int | None:
    stamp = document.get("timestamp")
    is_time = isinstance(stamp, str) and re.fullmatch(r"[1-9][0-9]{0,9}", stamp) and int(stamp) < 2**31
    return int(document["timestamp"]) if is_time else None


def _repaired_json(text: str) -> str:
    """Older servers leave quotes unescaped and print `007` or `nan` bare, but always a pair to a line."""
    levels: list[dict[str, Any]] = [{}]
    for line in text.split("\n")[1:-1]:
        if match := _JSON_PAIR.match(line):
            name, value = match.groups()
            if value == "{":
                levels.append({})
                levels[-2][name] = levels[-1]
            else:
                levels[-1][name] = value.removeprefix('"').removesuffix('"')
        elif line.strip() in ("}", "},") and len(levels) > 1:
            levels.pop()
    if not levels[0]:
        raise ValueError("no pairs")
    return json.dumps(levels[0])


def is_json_listing(head: str, key: str) -> bool:
    """Whether `-F json` printed this, with `key` after the server's name, or sorted to the front."""
    opening = re.search(r"^\s*\{", head[:1000], re.MULTILINE)
    text = head[opening.end() :] if opening else ""
    is_pbs = any(f'"{name}"' in text for name in ("pbs_version", "Job_Owner"))
    return bool(
        re.search(rf'"pbs_server"\s*:\s*"[^"]*"\s*,\s*"{key}"\s*:\s*\{{', text)
        or (is_pbs and re.match(rf'\s*"{key}"\s*:\s*\{{', text))
    )
