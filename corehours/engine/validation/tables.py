"""Validates built tables month by month, and remembers the results."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from corehours.core.site import Site
from corehours.engine.fingerprint import fingerprint
from corehours.engine.own_columns.definitions import own_columns, runs_contract
from corehours.engine.validation.pieces import pieces_of
from corehours.engine.validation.rules import Rule, checked_columns, rules_of
from corehours.engine.validation.site_rules import (
    Unmet,
    expectation_files,
    load_expectations,
    reads_any,
    unmet_expectations,
)
from corehours.engine.validation.suite import Failure, find_failures
from corehours.schemas import Contract, contract
from corehours.store.catalogue import Part, parts_by_month
from corehours.store.json_files import read_json, write_json
from corehours.store.parquet import read_whole

# Each call of Great Expectations has a fixed cost, so small files share one.
_BATCH_ROWS = 350_000


@dataclass(frozen=True)
class MonthResult:
    # None for a table without months.
    month: str | None
    rows: int
    unmet: list[Unmet]
    time: float


def validate_files(
    table: str, groups: list[list[Part]], site_file: Path | None, shape: Contract
) -> list[MonthResult]:
    """Runs the contract's suite and the site's on each group of files. `shape` has the site's columns."""
    sizes = [sum(part.rows for part in parts) for parts in groups]
    unmet: list[list[Unmet]] = [[] for _ in groups]
    for batch in _batches(sizes):
        parts = [part for number in batch for part in groups[number]]
        for own, rule, count, first in _broken_rules(table, parts, [sizes[number] for number in batch]):
            detail = f"{count:,} of {sizes[batch[own]]:,} rows; in the first, {first}"
            unmet[batch[own]].append(Unmet(f'the rule "{rule.description}" of its contract', detail))
    if site_file and (expectations := load_expectations(site_file, shape)):
        for number, parts in enumerate(groups):
            # A month that waits to be rebuilt cannot be judged by a column that it does not have yet.
            lacking = {field.name for field in shape.own_fields if any(part.lacks(field) for part in parts)}
            if rules_now := [rule for rule in expectations if not reads_any(rule, lacking)]:
                unmet[number] += unmet_expectations(site_file, rules_now, read_whole(shape, parts))
    return [MonthResult(parts[0].month, sizes[n], unmet[n], time.time()) for n, parts in enumerate(groups)]


def _broken_rules(table: str, parts: list[Part], sizes: list[int]) -> Iterator[tuple[int, Rule, int, str]]:
    """The place of a group among `sizes`, a rule that it breaks, in how many rows, and how in the first."""
    if not (rules := rules_of(contract(table))):
        return
    # By group and rule, each piece's first bad row, its reason and the number of bad rows.
    found: dict[tuple[int, int], list[tuple[int, str, int]]] = defaultdict(list)
    for places, rows in pieces_of(table, parts, checked_columns(rules)):
        for failure in find_failures(contract(table), rows):
            owners = np.searchsorted(np.cumsum(sizes), places[failure.rows], "right")
            for group in np.unique(owners):
                own = Failure(failure.rule, failure.rows[owners == group])
                first = places[own.rows[0]], own.reasons(rows, 1)[0], len(own.rows)
                found[group, rules.index(failure.rule)].append(first)
    for (group, rule), firsts in sorted(found.items()):
        yield group, rules[rule], sum(count for *_, count in firsts), min(firsts)[1]


def _batches(sizes: list[int]) -> Iterator[list[int]]:
    batch, rows = [], 0
    for number, size in enumerate(sizes):
        batch.append(number)
        rows += size
        if rows >= _BATCH_ROWS:
            yield batch
            batch, rows = [], 0
    if batch:
        yield batch


class Validations:
    """The results so far. One holds for as long as its files and the table's rules stay the same."""

    def __init__(self, site: Site) -> None:
        self._file = site.warehouse / "validations.json"
        self.site_files = expectation_files(site)
        self._runs = runs_contract(own_columns(site))
        # A mistake must show now, and not on the night when its table gets its first rows.
        for path in self.site_files.values():
            load_expectations(path, self._shape(path.stem))
        self._rules: dict[str, str] = {}
        self._results = {
            key: MonthResult(**{**entry, "unmet": [Unmet(*unmet) for unmet in entry["unmet"]]})
            for key, entry in read_json(self._file).get("results", {}).items()
        }
        self._saved = dict(self._results)

    def _shape(self, table: str) -> Contract:
        return self._runs if table == self._runs.name else contract(table)

    def _groups(self, parts: list[Part]) -> dict[str, list[Part]]:
        """One table's files as they are validated, by the key of their result."""
        if not parts:
            return {}
        table, site_file = parts[0].table, self.site_files.get(parts[0].table)
        if table not in self._rules:
            self._rules[table] = fingerprint(table, rules_of(contract(table)), site_file)
        # A file holds all the rows that could share a key. A site's rule may be on a month's sum.
        groups = parts_by_month(parts).values() if site_file else [[part] for part in parts]
        return {fingerprint(self._rules[table], group[0].month, group): group for group in groups}

    def lacking(self, parts: list[Part]) -> dict[str, list[Part]]:
        return {key: group for key, group in self._groups(parts).items() if key not in self._results}

    def validate(self, groups: dict[str, list[Part]]) -> None:
        if files := list(groups.values()):
            table = files[0][0].table
            self._results.update(
                zip(
                    groups,
                    validate_files(table, files, self.site_files.get(table), self._shape(table)),
                    strict=True,
                )
            )

    def results(self, parts: list[Part], again: bool = False) -> list[MonthResult]:
        """For each month of one table. It validates the files that have no result yet, or all again."""
        self.validate(self._groups(parts) if again else self.lacking(parts))
        months: dict[str | None, MonthResult] = {}
        for found in (self._results[key] for key in self._groups(parts)):
            known = months.get(found.month, MonthResult(found.month, 0, [], 0))
            months[found.month] = MonthResult(
                found.month, known.rows + found.rows, known.unmet + found.unmet, max(known.time, found.time)
            )
        return list(months.values())

    def save(self, tables: Iterable[list[Part]]) -> None:
        """Keeps the results for these files, and drops the others."""
        kept = {
            key: self._results[key] for parts in tables for key in self._groups(parts) if key in self._results
        }
        if kept != self._saved:
            write_json(self._file, {"results": {key: vars(result) for key, result in kept.items()}})
            self._saved = kept
