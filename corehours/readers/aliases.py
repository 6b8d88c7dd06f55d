"""Reads the rows of the centre's file of aliases."""

from datetime import date
from functools import partial
from pathlib import Path
from typing import NamedTuple

from corehours.core.errors import InputError
from corehours.core.settings.site import Settings
from corehours.readers.tables.reader import Row, read_table
from corehours.schemas import contract


class AliasRow(NamedTuple):
    kind: str
    cluster: str | None
    old: str
    new: str
    start: date
    end: date
    line: int


def read_aliases(path: Path, settings: Settings) -> tuple[list[AliasRow], list[InputError], list[InputError]]:
    """The good rows, why each of the others was left out, and warnings."""
    try:
        table = read_table(path, contract("aliases_csv"))
    except InputError as error:
        return [], [error], []
    return *table.converted(partial(_row, settings)), table.warnings


def _row(settings: Settings, row: Row) -> AliasRow:
    values, texts = row.values, row.texts
    if (kind := texts["kind"].lower()) not in ("account", "user"):
        raise ValueError(f"kind is {texts['kind']!r}, but it must be account or user")
    cluster = settings.present_names.get(values["cluster"], values["cluster"])
    if cluster and cluster not in settings.clusters:
        raise ValueError(f"there is no cluster {cluster!r}; the site has: {', '.join(settings.clusters)}")
    start, end = row.days()
    return AliasRow(kind, cluster, values["old"], values["new"], start, end, row.line)
