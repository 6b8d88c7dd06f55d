"""The summaries of `qacct`, such as `qacct -o -P`."""

import re
from datetime import UTC, datetime

from corehours.core.errors import InputError
from corehours.core.months import local_time
from corehours.readers.gridengine.commands import ERRORS
from corehours.readers.reservations import instants
from corehours.readers.shares import MOST_USAGE, quantity
from corehours.readers.snapshots import Snapshot
from corehours.readers.totals import Total, TotalsReader, group_text

_HEADER = r"([A-Z ]*?)\s*(WALLCLOCK +UTIME +STIME +CPU\b.*)"
# The columns of job_runs, by qacct's title. Rows that differ only in another column are added up.
_GROUPS = {
    "OWNER": "user_name",
    "PROJECT": "project",
    "GROUP": "group_name",
    "DEPARTMENT": "department",
    "CLUSTER_QUEUE": "queue",
}
_SELECTION = re.compile(r" -(?:[oPgDqhA]|pe|ar|slots) +[^-\s]")


class Qacct(TotalsReader):
    format = "gridengine_qacct"
    scheduler = "gridengine"
    errors = ERRORS

    @classmethod
    def recognises(cls, head: str) -> bool:
        return bool(re.search(rf"(?m)^{_HEADER}\n={{20,}}", head[:2048]))

    def begins_report(self, lines: list[str], index: int) -> bool:
        return bool(re.fullmatch(_HEADER, lines[index]))

    def totals(self, report: Snapshot) -> list[Total]:
        (line, header), *body = report.lines
        titles = header.replace("CLUSTER QUEUE", "CLUSTER_QUEUE").split()
        body = [(number, text) for number, text in body if text.strip("=") not in ("", "Total System Usage")]
        command = report.command or ""
        zone = "UTC" if "TZ=UTC " in command else self.source.timezone
        start, end = (_option_time(flag, command, report.taken.epoch, zone, line) for flag in "be")
        if days := re.search(r" -d +(\d+)", command):
            length = int(days[1]) * 86400
            start, end = (start, start + length) if start else ((end or report.taken.epoch) - length, end)
        # Without its command, one row may be all that was asked for.
        is_selection = _SELECTION.search(command) or (not command and len(body) == 1 and titles[0] in _GROUPS)
        common = {"report": "qacct", "period_start": start, "lists_all": not is_selection}
        common["period_end"] = end and end + 1
        found = []
        for number, text in body:
            if len(cells := text.split()) != len(titles):
                raise InputError(
                    f"the line has {len(cells)} fields, but the header has {len(titles)}", number
                )
            row = dict(zip(titles, cells, strict=True))
            who = {name: None if row[t] == "NONE" else row[t] for t, name in _GROUPS.items() if t in row}
            for title in ("WALLCLOCK", "CPU"):
                seconds = quantity(row[title], title, number, MOST_USAGE)
                figures = {"seconds": seconds, "rounded_to": 10.0 ** -len(row[title].partition(".")[2])}
                found.append(common | {"group": group_text(who), "resource": title.lower()} | figures)
        return found or [common]


def _option_time(flag: str, command: str, taken: float, zone: str, line: int) -> float | None:
    """Reads `[[CC]YY]MMDDhhmm[.SS]`."""
    if not (match := re.search(rf" -{flag} +(\d{{8,12}})(?:\.(\d\d))?", command)):
        return None
    digits = str(local_time(taken, zone).year)[: 12 - len(match[1])] + match[1] + (match[2] or "00")
    try:
        return instants(datetime.strptime(digits, "%Y%m%d%H%M%S").replace(tzinfo=UTC).timestamp(), zone)[0]
    except ValueError:
        raise InputError(f"-{flag} {match[1]} in the ### line is not a time", line) from None
