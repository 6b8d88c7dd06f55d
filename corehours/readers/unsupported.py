"""Files that corehours does not read, but that are easily taken for an input."""

import re
from collections.abc import Callable, Sequence

_UNKNOWN = "its format is unknown"
_TAR = r"\A[^\n]{1,260}ustar(?:00|  )"
TITLES_OF_JOBS = r'(?i)\A\W?(?=[^\n]*job)(?=[^\n]*(?:start|submit))(?:[\w ()"#./-]{1,40}[,;\t]){3}'
_MAP_IT = "if it is a table of jobs, rename its columns or map them; `corehours init FILE` proposes a mapping"
# The patterns are matched against `Source.head`, from which NULs have been removed.
_OTHER_FILES = {
    _TAR: "it is a tar archive; unpack it",
    r"\Aa zip file or workbook without": (
        "it is a zip file or a workbook with no job table; if it is a zip file, unpack it"
    ),
    r"\A.{0,2}\x11.{1,3}\x1a": "it may be an .xls workbook or one with a password; save it as .xlsx or CSV",
    r"(?m)^={20,}\nqname +\S": "it is a report of qacct; give Grid Engine's accounting file instead",
    r"(?m)^Accounting information about jobs": "it is a report of bacct; give LSF's lsb.acct instead",
    r'(?m)^"JOB_(?:NEW|START|STATUS)" "': "it is LSF's lsb.events or lsb.stream; give lsb.acct instead",
    r"(?m)^000 \(\d+\.\d+\.\d+\) .* Job submitted": "it is an HTCondor event log; give the history instead",
    r"(?m)^<classads>|^ *ID +OWNER +SUBMITTED|^OWNER +BATCH_NAME|^Name +OpSys +Arch|^GlobalJobId\s+\w": (
        "it is a table or XML from HTCondor; run the command with -long or -json"
    ),
    r"\A(?:[^|\n]*\|){2,60}(?:COMPLETED|FAILED|CANCELLED|TIMEOUT|RUNNING)\b": (
        "it looks like sacct output with no header; leave out -n, or put the column names on the first line"
    ),
}
_HINTS = _OTHER_FILES | {
    TITLES_OF_JOBS: _MAP_IT,
    r"\A[^\n]*#Parquet types: ": f"it is Parquet without the columns of the job CSV; {_MAP_IT}",
}


def is_tar(head: str) -> bool:
    """A tar archive could pass for one log, in which the first line of each member is damaged."""
    return bool(re.match(_TAR, head))


def is_mistaken_for_input(head: str) -> bool:
    """Whether it is a known kind of file that no column mapping would make readable."""
    return any(re.search(pattern, head[:8192]) for pattern in _OTHER_FILES)


def why_unknown(head: str) -> str:
    if not head.strip():
        return "the file is empty"
    hints = (hint for pattern, hint in _HINTS.items() if re.search(pattern, head[:8192]))
    return f"{_UNKNOWN}: {next(hints, 'it is not a job CSV, nor any scheduler output that corehours reads')}"


def only_mentions_header(above: Sequence[str], below: Sequence[str], is_row: Callable[[str], bool]) -> bool:
    """Whether the header is only quoted, as in a README or a script. Neither list has empty lines."""
    if any(line.startswith(("```", "#!")) for line in above):
        return True
    return bool(above and below) and not any(map(is_row, below))
