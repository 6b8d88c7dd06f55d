"""Drops free text from ads. Users add attributes at will, so every string goes that is not counted."""

import re
from collections.abc import Iterator
from itertools import chain

from corehours.plugins import Chosen
from corehours.readers.htcondor.jobs import JobAds
from corehours.readers.htcondor.machines import MachineAds

_USERS = ("owner", "user", "acctgroupuser")
_JOB_NAMES = ("jobbatchname", "jobdescription", "cmd")
_LINE = re.compile(r"[ \t]*([^=\n]*?)[ \t]*=[ \t]*(.*)")
_STRING = r'"(?:[^"\\\n]|\\.)*"?'
_JSON_TOKEN = re.compile(rf"({_STRING})(\s*:)?|[{{}}]")
# An attribute's name in lower case, and the place of a value in the ad's pieces of text.
Values = list[tuple[str, int]]


def drop_text(lines: Iterator[str], chosen: Chosen) -> Iterator[str]:
    """A file with labels may change from one syntax to the other."""
    numbered = enumerate(lines, 1)
    for number, line in numbered:
        if "{" in line and line.lstrip(" \t,[").startswith("{"):
            yield from _json_ads(chain([(number, line)], numbered), chosen)
        elif _LINE.match(line) and not line.startswith(("***", "#")):
            yield _long_ad(number, chain([line], (text for _, text in numbered)), chosen)
        else:
            yield line


def _long_ad(number: int, lines: Iterator[str], chosen: Chosen) -> str:
    pieces: list[str] = []
    values: Values = []
    for line in lines:
        if not line.strip() or line.startswith(("***", "### ")):
            return _without_text(number, pieces, values, chosen) + line
        if found := _LINE.match(line):
            values.append((found[1].lower(), len(pieces) + 1))
            pieces += [line[: found.start(2)], found[2], line[found.end() :]]
        else:
            pieces.append(line)
    return _without_text(number, pieces, values, chosen)


def _json_ads(lines: Iterator[tuple[int, str]], chosen: Chosen) -> Iterator[str]:
    """Goes on until a line ends outside any ad."""
    pieces: list[str] = []
    values: Values = []
    depth, first, name = 0, 0, ""
    for number, line in lines:
        # The ad before was cut short.
        if depth and line.startswith(("{", "### ")):
            yield _without_text(first, pieces, values, chosen)
            pieces, values, depth = [], [], 0
        end = 0
        for token in _JSON_TOKEN.finditer(line):
            pieces += [line[end : token.start()], token[0]]
            end = token.end()
            if token[2]:
                name = token[1].strip('"').lower() if depth == 1 else name
            elif token[1]:
                values.append((name, len(pieces) - 1))
            elif token[0] == "{":
                first, depth = first if depth else number, depth + 1
            elif not (depth := max(depth - 1, 0)):
                yield _without_text(first, pieces, values, chosen)
                pieces, values = [], []
        pieces.append(line[end:])
        if not depth:
            break
    yield _without_text(first, pieces, values, chosen)


def _without_text(line: int, pieces: list[str], values: Values, chosen: Chosen) -> str:
    users = [pieces[place].strip().strip('"') for name, place in values if name in _USERS]
    is_machine = any(name == "machine" for name, _ in values) and not users
    is_erased = any(user.partition("@")[0] in chosen.users for user in users)
    loses_text = is_erased or any(chosen.has(line, user) for user in users or [""])
    for name, place in values:
        if name.endswith("accountinggroup"):
            if is_erased or (not users and (loses_text or not chosen.old_lines)):
                pieces[place] = _renamed_after_dots(pieces[place], chosen)
        elif loses_text and '"' in pieces[place]:
            is_counted = MachineAds.is_read(name) if is_machine else JobAds.is_read(name)
            if not is_counted or name in _JOB_NAMES:
                pieces[place] = '""'
    return "".join(pieces)


def _renamed_after_dots(text: str, chosen: Chosen) -> str:
    """Elsewhere group_bio.bob would be another name than bob."""
    for dot in reversed([found.end() for found in re.finditer(r"\.", text)]):
        text = text[:dot] + chosen.renamed(text[dot:])
    return text
