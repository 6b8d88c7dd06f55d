"""Drops free text and user ids from the records of lsb.acct."""

import re
from collections.abc import Iterator

from corehours.readers.erasing import Chosen, records_of, with_lines_of
from corehours.readers.lsf.fields import FIELD
from corehours.readers.lsf.layout import RUSAGE

_OPENING = re.compile(r'"[A-Z_]+" "\d')
_USER_ID, _USER, _ASKED_HOSTS = 4, 11, 22
_RESIZE_USER_ID, _CREATOR_ID = 6, 5
# dependCond, preExecCmd, cwd, inFile, outFile, errFile and jobFile.
_BEFORE_HOSTS = (14, 15, 17, 18, 19, 20, 21)
# Counted from mailUser: itself, inFileSpool, commandSpool, postExecCmd, resizeNotifyCmd and jobDescription.
_AFTER_USAGE = (0, 9, 10, 21, 26, 29)


def drop_text(lines: Iterator[str], chosen: Chosen) -> Iterator[str]:
    for number, text in records_of(lines, _OPENING.match):
        if text.startswith('"JOB_FINISH"'):
            pieces = FIELD.split(text)
            fields = pieces[1::2]
            if len(fields) > _ASKED_HOSTS and chosen.has(number, fields[_USER].strip('"')):
                for at in _places_of_text(fields):
                    if at < len(fields) and fields[at].startswith('"'):
                        fields[at] = '""'
                fields[_USER_ID] = "0"
                pieces[1::2] = fields
                text = with_lines_of(text, "".join(pieces))
        elif text.startswith(('"JOB_RESIZE"', '"EVENT_ADRSV_FINISH"')):
            text = _without_user_id(text, number, chosen)
        yield text


def _without_user_id(text: str, line: int, chosen: Chosen) -> str:
    """These records have no free text. The user's name follows the id, at once or among later texts."""
    pieces = FIELD.split(text)
    fields = pieces[1::2]
    at = _RESIZE_USER_ID if fields[0] == '"JOB_RESIZE"' else _CREATOR_ID
    if any(field.startswith('"') and chosen.has(line, field.strip('"')) for field in fields[at + 1 :]):
        pieces[2 * at + 1] = "0"
    return "".join(pieces)


def _places_of_text(fields: list[str]) -> Iterator[int]:
    yield from _BEFORE_HOSTS
    # After the lists of hosts come the status and the host's factor, the first two numbers before a text.
    kinds = "".join("t" if field.startswith('"') else "n" for field in fields)
    if found := re.compile(f"nn(tt)n{{{len(RUSAGE)}}}t").search(kinds, _ASKED_HOSTS):
        name, mail = found.start(1), found.end() - 1
        yield from (name, name + 1, *(mail + offset for offset in _AFTER_USAGE))
        # Later versions add more folders, and options such as the mail address.
        later = range(mail + _AFTER_USAGE[-1], len(fields))
        yield from (
            at for at in later if re.fullmatch(r'"(?:[/$~].*|[^\s=:]+@[^\s=:]+\.[a-z]+)"', fields[at])
        )
