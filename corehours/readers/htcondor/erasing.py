"""Drops free text from ads. Users add attributes at will, so every string goes that is not counted."""

import re
from collections.abc import Iterator
from itertools import chain

from corehours.plugins import Chosen
from corehours.readers.htcondor.jobs import JobAds
from corehours.readers.htcondor.machines import MachineAds
from corehours.readers.htcondor.records import accounting_group

_USERS = ("owner", "user", "acctgroupuser")
_JOB_NAMES = ("jobbatchname", "jobdescription", "cmd")
_LINE = re.compile(r"[ \t]*([^=\n]*?)[ \t]*=[ \t]*(.*)")
_STRING = r'"(?:[^"\\\n]|\\.)*"?'
# JSON has expressions in quotes too.
_QUOTED = re.compile(r'"(?!\\?/Expr\()((?:[^"\\]|\\.)*)"\s*')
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
    texts = {name: found[1] for name, place in values if (found := _QUOTED.fullmatch(pieces[place]))}
    users = [pieces[place].strip().strip('"') for name, place in values if name in _USERS]
    owner = texts.get("owner") or texts.get("user", "").rsplit("@", 1)[0]
    is_machine = any(name == "machine" for name, _ in values) and not users
    is_erased = any(user.partition("@")[0] in chosen.users for user in users)
    loses_text = is_erased or any(chosen.has(line, user) for user in users or [""])
    for name, place in values:
        if name == "accountinggroup" and owner and name in texts:
            submitter = _submitter(texts, owner, chosen, is_erased, loses_text)
            pieces[place] = pieces[place].replace(f'"{texts[name]}"', f'"{submitter}"')
        elif name == "acctgroupuser" and owner and loses_text:
            # A portal gives here the person for whom it submits, who need not be among the site's users.
            pieces[place] = f'"{owner}"'
        elif loses_text and '"' in pieces[place]:
            is_counted = MachineAds.is_read(name) if is_machine else JobAds.is_read(name)
            if not is_counted or name in _JOB_NAMES:
                pieces[place] = '""'
            elif name == "accountinggroup" and is_erased:
                pieces[place] = _renamed_after_dots(pieces[place], chosen)
        elif name.endswith("accountinggroup") and not users and not chosen.old_lines:
            pieces[place] = _renamed_after_dots(pieces[place], chosen)
    return "".join(pieces)


def _submitter(texts: dict[str, str], owner: str, chosen: Chosen, is_erased: bool, loses_text: bool) -> str:
    """The group and the user are renamed apart, since the group physics.bob is not the user bob."""
    submitter, users = texts["accountinggroup"], (texts.get("acctgroupuser", ""), owner)
    if is_erased:
        logins = [user.partition("@")[0] for user in users]
        splits = ((submitter[:dot], chosen.renamed(submitter[dot:])) for dot in _after_dots(submitter))
        submitter = next(
            (head + user for head, user in splits if user and user.partition("@")[0] in logins), submitter
        )
    account = accounting_group(submitter, texts.get("acctgroup", ""), *users) or ""
    group, user = submitter[: len(account)], submitter[len(account) :]
    if loses_text and user:
        group, user = account, f".{owner}" if account else owner
    return (chosen.renamed(group) if loses_text or not chosen.old_lines else group) + user


def _after_dots(text: str) -> list[int]:
    return [found.end() for found in re.finditer(r"\.", text)]


def _renamed_after_dots(text: str, chosen: Chosen) -> str:
    """Elsewhere group_bio.bob would be another name than bob."""
    for dot in reversed(_after_dots(text)):
        text = text[:dot] + chosen.renamed(text[dot:])
    return text
