"""Matches the names that people type to those in the records, which may be in another letter case.

Slurm keeps accounts in lower case whatever was typed, while other schedulers tell Physics from physics.
"""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property, lru_cache

from corehours.store.catalogue import Part
from corehours.store.parquet import read_parts


def _folded(name: str) -> str:
    """A Mac may save an accent as a character of its own."""
    return unicodedata.normalize("NFC", name).casefold()


# Steps are planned several times in a run, and a file never changes.
@lru_cache(4096)
def names_in_file(part: Part, column: str) -> list[str]:
    return read_parts(part.table, [part], [column])[column].unique().drop_null().to_pylist()


class Spellings:
    """The names in one column of usage_daily. The files are read only once a name is looked up."""

    def __init__(self, usage: Sequence[Part], column: str = "account") -> None:
        self._usage, self._column = usage, column

    @cached_property
    def _recorded(self) -> dict[str, dict[str | None, set[str]]]:
        """By the name without its case, and then by cluster."""
        found: dict[str, dict[str | None, set[str]]] = defaultdict(lambda: defaultdict(set))
        for part in self._usage:
            for name in names_in_file(part, self._column):
                found[_folded(name)][part.cluster].add(name)
        return found

    def of(self, name: str) -> list[str]:
        """The recorded names that this one stands for. Names that one cluster tells apart stay apart."""
        by_cluster = self._recorded.get(_folded(name), {}).values()
        told_apart = {other for names in by_cluster if len(names) > 1 for other in names} - {name}
        return sorted({other for names in by_cluster for other in names} - told_apart)

    def one(self, name: str, cluster: str | None = None) -> str:
        """The only such name, on this cluster if it has any. Otherwise the name stays as it was typed."""
        found = set(self.of(name))
        found = found & self._recorded.get(_folded(name), {}).get(cluster, set()) or found
        return found.pop() if len(found) == 1 else name
