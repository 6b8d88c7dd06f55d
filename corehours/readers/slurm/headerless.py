"""The columns of dumps with no header: those that Open XDMoD and HPC Cost Simulator ask for."""

import re
from functools import cache

import numpy as np
import pyarrow.compute as pc

from corehours.core.columns import flags, lines_of
from corehours.readers.slurm.layout import AmbiguousRecordError, Layout
from corehours.readers.slurm.tears import find_tear

_HCS = """state jobid reqcpus reqmem reqnodes constraints submit eligible start elapsed suspended end exitcode
    derivedexitcode allocnodes ncpus maxdiskread maxdiskwrite maxpages maxrss maxvmsize cputime usercpu
    systemcpu totalcpu partition"""
_HCS_LAYOUTS = [Layout((*_HCS.split(), "")), Layout(tuple(_HCS.split())), Layout(tuple(_HCS.split()[:-1]))]


def _xdmod(qos: str, resources: str, *trailing: str) -> Layout:
    names = f"""jobid jobidraw cluster partition {qos} account group gid user uid submit eligible start end
        elapsed exitcode state nnodes ncpus reqcpus reqmem {resources} timelimit nodelist jobname"""
    return Layout((*names.split(), *trailing))


# Its releases 10.0 and later (also with sacct -p), up to 8.5, 9.0 and 9.5.
XDMOD_LAYOUTS = [
    _xdmod("qos", "reqtres alloctres", ""),
    _xdmod("qos", "reqtres alloctres"),
    _xdmod("", "reqgres reqtres"),
    _xdmod("", "reqgres reqtres alloctres"),
    _xdmod("", "reqtres alloctres"),
]
_TRES = r"(?:[^|]*=[^|]*|\\N)?"
# The columns that tell XDMoD's layouts apart.
_TELLING = {
    "uid": "[^|:]*",
    "submit": r"\d{4}-[^|]*|\d{9,10}",
    "reqgres": "[^|=]*",
    "reqtres": _TRES,
    "alloctres": _TRES,
    "timelimit": r"[^|=]*",
}


def headerless_layout(line: str) -> Layout | None:
    """The layout in which this line is a record."""
    if line.count("|") < 24:
        return None
    # A torn line may fit other columns than its own, with most of the second record as its job's name.
    if line.count("|") > 36 and any(find_tear(layout, line, is_readable=False) for layout in XDMOD_LAYOUTS):
        return None
    return next((layout for layout in (*XDMOD_LAYOUTS, *_HCS_LAYOUTS) if _is_record(layout, line)), None)


def _is_record(layout: Layout, line: str) -> bool:
    try:
        fields = layout.split_strictly(line)
    except AmbiguousRecordError:
        return False
    if not fields or layout not in XDMOD_LAYOUTS:
        return bool(fields)
    # A job's number in place of the cluster shows that the line follows the beginning of a torn one.
    is_shifted = fields[2].isdecimal() and fields[1].endswith(fields[2].partition("_")[0])
    return not is_shifted and bool(_signature(layout).match(line))


@cache
def _signature(layout: Layout) -> re.Pattern[str]:
    names = layout.names[: layout.names.index("timelimit") + 1]
    cells = [rf"(?:{_TELLING.get(name, '[^|]*')})\|" for name in names]
    if layout == XDMOD_LAYOUTS[-1]:
        # An allocation with no request is rather a request with no GRES, in the columns of 8.5.
        cells[-3:-1] = [rf"(?:[^|]*=[^|]*\|{_TRES}|\|)\|"]
    # The hosts follow the limit, and hold neither a colon nor an equals sign.
    return re.compile("^" + "".join(cells) + r"[^|:=]*\|")


def possible_changes(layout: Layout | None, data: bytes) -> list[int]:
    """The offsets of the lines at which a dump may change from this layout to another of XDMoD's, or back."""
    if layout not in XDMOD_LAYOUTS:
        return []
    lines = lines_of(data)
    differs = ~flags(pc.match_substring_regex(lines, _signature(layout).pattern))
    if not differs.any():
        return []
    starts = np.concatenate([[0], np.cumsum(pc.binary_length(lines).to_numpy() + 1)])
    rows = np.flatnonzero(pc.count_substring(lines, "|").to_numpy() >= 24)
    is_possible = differs[rows]
    is_possible[1:] |= differs[rows[:-1]]
    return starts[rows[is_possible]].tolist()


def changed_layout(layout: Layout | None, line: str) -> Layout | None:
    """Another of XDMoD's layouts, if the line is a record in that and does not fit the one in force."""
    if layout not in XDMOD_LAYOUTS or _signature(layout).match(line):
        return None
    found = headerless_layout(line)
    return found if found in XDMOD_LAYOUTS and found != layout else None
