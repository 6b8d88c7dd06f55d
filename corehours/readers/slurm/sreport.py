"""The totals of `sreport cluster AccountUtilizationByUser` and `sreport cluster Utilization`."""

import re
from collections.abc import Iterator

from corehours.core.errors import InputError
from corehours.readers.shares import MOST_USAGE, quantity
from corehours.readers.slurm.commands import ERRORS
from corehours.readers.slurm.reservation_values import time_of
from corehours.readers.snapshots import Lines, Snapshot
from corehours.readers.totals import Total, TotalsReader, group_text

_TITLE = re.compile(r"(?m)^Cluster(/Account/User|/User/Account)? Utilization (.+?) - (.+?)(?: \(.*\))?\s*$")
_UNIT = re.compile(r"(?:Usage|Time) reported in (?:(\w+) (Seconds|Minutes|Hours))?")
_SECONDS = {"Seconds": 1, "Minutes": 60, "Hours": 3600}
_SELECTION = re.compile(r"(?i)\b(?:us\w*|ac\w*|qos\w*)=")


class Sreport(TotalsReader):
    format = "slurm_sreport"
    scheduler = "slurm"
    errors = ERRORS
    prints_all_or_nothing = True

    @classmethod
    def recognises(cls, head: str) -> bool:
        return bool(re.search(r"(?m)^-{20,}\s*\n" + _TITLE.pattern.removeprefix("(?m)"), head[:2048]))

    def begins_report(self, lines: list[str], index: int) -> bool:
        return bool(_TITLE.match(lines[index]))

    def totals(self, report: Snapshot) -> list[Total]:
        (line, title), *rest = report.lines
        named = _TITLE.match(title)
        assert named
        unit = _UNIT.match(rest[0][1]) if rest else None
        if not unit or not unit[2]:
            raise InputError("the report gives no times; run sreport with -t seconds", line + 1)
        rows = list(_rows(rest[1:], line))
        kind, scale = ("accounts" if named[1] else "cluster"), _SECONDS[unit[2]]
        has_root = any(row.get("account") == "root" and not row.get("login") for _, row in rows)
        try:
            start, end = (time_of(text, "the period", self.source.timezone) for text in named.groups()[1:])
        except ValueError as error:
            raise InputError(f"{error}; unset SLURM_TIME_FORMAT or set it to %s", line) from None
        common = {
            "report": kind,
            "period_start": start[0],
            # The title gives the last second.
            "period_end": end[-1] + 1,
            "lists_all": kind == "cluster"
            or ((has_root or not rows) and not _SELECTION.search(report.command or "")),
            "rounded_to": scale,
        }
        figure = "used" if kind == "accounts" else "allocated"
        found = []
        for number, row in rows:
            if figure not in row or (kind == "accounts" and not {"account", "login"} <= row.keys()):
                needed = "Account, Login and Used" if kind == "accounts" else "Allocated"
                raise InputError(f"the report needs the columns {needed}; leave out format=", number)
            who = {"account": row["account"], "user_name": row["login"] or None} if named[1] else {}
            amount = quantity(row[figure].partition("(")[0], figure.title(), number, MOST_USAGE)
            found.append(
                common
                | {"scheduler_cluster": row.get("cluster"), "group": group_text(who)}
                | {"resource": row.get("tres name", "cpu").lower(), "seconds": amount * scale}
            )
        return found or [common]


def _rows(lines: Lines, title_line: int) -> Iterator[tuple[int, dict[str, str]]]:
    body = [(number, text) for number, text in lines if text.strip("-")]
    if not body:
        raise InputError("the report has no header; leave out -n", title_line)
    (_, header), *body = body
    spans = None
    if "|" not in header:
        if not body or body[0][1].strip("- "):
            raise InputError(
                "the header has no | between its titles and no dashes below them; run sreport with -P",
                title_line,
            )
        spans = [match.span() for match in re.finditer("-+", body.pop(0)[1])]

    def cells(text: str) -> list[str]:
        # Slurm pads by bytes, and a proper name may have letters of several.
        data = text.encode()
        found = text.split("|") if spans is None else [data[a:b].decode(errors="ignore") for a, b in spans]
        return [cell.strip() for cell in found]

    # A narrow column cuts its title short.
    titles = ["allocated" if title.startswith("Alloc") else title.lower() for title in cells(header)]
    for number, text in body:
        if len(found := cells(text)) != len(titles):
            raise InputError(f"the line has {len(found)} fields, but the header has {len(titles)}", number)
        row = dict(zip(titles, found, strict=True))
        if row.get("tres name", "").endswith("+"):
            raise InputError(f"{row['tres name']!r} is cut short; run sreport with -P", number)
        yield number, row
