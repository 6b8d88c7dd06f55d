"""Reads the file of aliases, and follows each old name to its present one."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from itertools import combinations
from typing import NamedTuple

import duckdb
import pyarrow as pa

from corehours.accounting.organisation.spellings import Spellings
from corehours.core.errors import InputError
from corehours.core.months import day_start
from corehours.core.settings.site import Settings
from corehours.readers.aliases import AliasRow, read_aliases
from corehours.store.catalogue import Part
from corehours.store.erasures import NOBODY, Erasures

_ALWAYS = 1e11
_ALIASES = pa.schema(
    [
        *((name, pa.string()) for name in ("kind", "cluster", "old_name", "new_name")),
        *((name, pa.float64()) for name in ("since", "until")),
    ]
)


class Alias(NamedTuple):
    """The present name for the runs that began between two epochs. No two aliases of a name overlap."""

    kind: str
    # Empty for what belongs to no cluster, such as a credit.
    cluster: str
    old_name: str
    new_name: str
    since: float
    until: float


@dataclass
class AliasesFile:
    rows: list[AliasRow] = field(default_factory=list)
    aliases: list[Alias] = field(default_factory=list)
    # Rows with a mistake are left out.
    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


class AliasCycle(Exception):
    def __init__(self, rows: Sequence[AliasRow]) -> None:
        self.rows = rows


def load_aliases(settings: Settings, erasures: Erasures = NOBODY) -> AliasesFile:
    if settings.aliases is None:
        return AliasesFile()
    file = str(settings.aliases)
    rows, faults, doubts = read_aliases(settings.aliases, settings)
    rows = _without_overlaps([row for row in rows if row.old != row.new], faults)
    while True:
        try:
            aliases = list(_aliases(rows, settings, erasures))
            break
        except AliasCycle as cycle:
            lines = ", ".join(str(row.line) for row in cycle.rows)
            names = " becomes ".join([*(row.old for row in cycle.rows), cycle.rows[0].old])
            faults.append(
                InputError(
                    f"lines {lines} make a cycle: {names}; remove one of those lines", cycle.rows[0].line
                )
            )
            rows = [row for row in rows if row not in cycle.rows]
    problems, warnings = ([str(fault.in_file(file)) for fault in found] for found in (faults, doubts))
    return AliasesFile(rows, aliases, problems, warnings)


def _by_name(rows: Sequence[AliasRow]) -> dict[tuple[str, str], list[AliasRow]]:
    found = defaultdict(list)
    for row in sorted(rows, key=lambda row: (row.start, row.line)):
        found[row.kind, row.old].append(row)
    return dict(found)


def _without_overlaps(rows: list[AliasRow], faults: list[InputError]) -> list[AliasRow]:
    """Nothing says which of two such rows is right, so both are left out."""
    wrong = set()
    for same in _by_name(rows).values():
        for one, other in combinations(sorted(same, key=lambda row: row.line), 2):
            shares_cluster = not (one.cluster and other.cluster) or one.cluster == other.cluster
            if one.new != other.new and shares_cluster and one.start < other.end and other.start < one.end:
                cause = f"it overlaps line {one.line}: {one.old} cannot become both {one.new} and {other.new}"
                faults.append(InputError(f"{cause} on the same days; correct the dates", other.line))
                wrong |= {one, other}
    return [row for row in rows if row not in wrong]


def _aliases(rows: Sequence[AliasRow], settings: Settings, erasures: Erasures) -> Iterator[Alias]:
    def epoch(day: date) -> float:
        return (
            -_ALWAYS if day == date.min else _ALWAYS if day == date.max else day_start(day, settings.timezone)
        )

    for cluster in ("", *settings.clusters):
        by_name = _by_name([row for row in rows if row.cluster in (None, cluster)])
        for kind, old in by_name:
            for start, end, new in _periods(by_name, kind, old, date.min, date.max, ()):
                # The records have a pseudonym where the file still has an erased name.
                names = erasures.recorded_as(new)
                pseudonyms = [name for name in names if name != new]
                if new == old:
                    continue
                for recorded in erasures.recorded_as(old):
                    # An erased person's runs do not pass to the next owner of their login.
                    present = (names if recorded == old else pseudonyms or names)[-1]
                    yield Alias(kind, cluster, recorded, present, epoch(start), epoch(end))


def _periods(
    by_name: dict[tuple[str, str], list[AliasRow]],
    kind: str,
    name: str,
    start: date,
    end: date,
    before: tuple[AliasRow, ...],
) -> Iterator[tuple[date, date, str]]:
    """Divides the days from `start` to `end` by the present name that `name` has on them."""
    for row in by_name.get((kind, name), ()):
        first, last = max(start, row.start), min(end, row.end)
        if first >= last:
            continue
        if row in before:
            raise AliasCycle(before[before.index(row) :])
        if start < first:
            yield start, first, name
        if row.end == date.max:
            yield from _periods(by_name, kind, row.new, first, last, (*before, row))
        else:
            # The new name was taken when the old one ended. Whoever had it before that is someone else.
            *_, new = next(_periods(by_name, kind, row.new, row.end, date.max, (*before, row)))
            yield first, last, new
        start = last
    if start < end:
        yield start, end, name


def alias_warnings(settings: Settings, usage: Sequence[Part]) -> list[str]:
    found = load_aliases(settings)
    recorded = {"account": Spellings(usage), "user": Spellings(usage, "user_name")}
    olds = {(row.kind, row.old) for row in found.rows}
    warnings = list(found.warnings)
    for row in found.rows:
        for name in (row.old, row.new):
            others = set(recorded[row.kind].of(name)) - {row.old, row.new}
            if others := {other for other in others if (row.kind, other) not in olds}:
                cause = (
                    f"the records spell {name} as {min(others)}, and letter case counts here; use that "
                    "spelling"
                )
                warnings.append(str(InputError(cause, row.line).in_file(str(settings.aliases))))
    gone = {row.old: row.new for row in found.rows if (row.kind, row.cluster) == ("account", None)}
    named = {rate.account for rate in settings.rates}
    warnings += [
        f"a rate names the account {old}, which is now {new}; name {new} there, or its runs lose that rate"
        for old, new in gone.items()
        if old in named and new not in named and not recorded["account"].of(old)
    ]
    return warnings


def attach_aliases(connection: duckdb.DuckDBPyConnection, aliases: Sequence[Alias]) -> None:
    connection.register("aliases", pa.Table.from_pylist([alias._asdict() for alias in aliases], _ALIASES))


def present_name(kind: str, name: str, cluster: str, epoch: str) -> str:
    """SQL for a connection that has the aliases attached. All but `kind` are SQL too."""
    return f"""coalesce((
        SELECT min(alias.new_name) FROM aliases AS alias
        WHERE alias.kind = '{kind}' AND alias.cluster = coalesce({cluster}, '') AND alias.old_name = {name}
            AND alias.since <= {epoch} AND {epoch} < alias.until
    ), {name})"""
