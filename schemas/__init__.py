"""Loads the contracts: one YAML file a table, with the keys in docs/reference/store.md."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from graphlib import TopologicalSorter
from typing import Any, Literal

import yaml

from corehours.core.errors import CorehoursError
from corehours.schemas.files import FOLDER, contract_text, own_file

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


@dataclass(frozen=True)
class Field:
    name: str
    type: Literal["string", "integer", "number", "decimal", "boolean", "date", "datetime", "duration"]
    description: str
    unit: str | None = None
    required: bool = False
    minimum: Any = None
    maximum: Any = None
    enum: tuple[str, ...] | None = None
    scale: int = 6
    # A bad value costs its row only in a required or essential field. Elsewhere it becomes null.
    essential: bool = False
    # Stays out of everything that leaves the site: other databases and reports.
    private: bool = False
    # For files that people write: the column must be there even if cells may be empty; its other names.
    required_column: bool = False
    aliases: tuple[str, ...] = ()
    # A regular expression that finds its title in downloads, once that is cut to small letters and digits.
    title_pattern: str | None = None
    # The site added it to one of our tables, so nothing is known of what it holds.
    is_own: bool = False

    @property
    def exact_type(self) -> str:
        return f"decimal({self.scale})" if self.type == "decimal" else self.type


# BI tools need a date for a time axis. Every public table and view with a month gets this as its last column.
MONTH_DATE = Field("month_date", "date", "The first day of `month`, for time axes and date filters.")


@dataclass(frozen=True)
class Ordering:
    """Where both are known, `earlier` must not exceed `later`."""

    earlier: str
    later: str
    within_days: int | None = None


@dataclass(frozen=True)
class Sum:
    """Where all are known, `parts` must add up to `total`."""

    total: str
    parts: tuple[str, ...]
    within: float = 0


@dataclass(frozen=True)
class Contract:
    name: str
    description: str
    # table: published. internal: built but not published. record: what readers emit. input: what users write.
    # view: a query on published tables.
    kind: Literal["table", "internal", "record", "input", "view"]
    fields: tuple[Field, ...]
    primary_key: tuple[str, ...] = ()
    orderings: tuple[Ordering, ...] = ()
    sums: tuple[Sum, ...] = ()
    # Records are filed under the month of the first of these columns that is not null.
    month_by: tuple[str, ...] = ()
    # A view's query, in the SQL that DuckDB and PostgreSQL share. A site's own view is a table that has one.
    sql: str = ""
    # Where a file has several aliases of one column, the first listed is read. Otherwise the leftmost is.
    ranked_aliases: bool = False

    def __post_init__(self) -> None:
        fields = [field for field in self.fields if field != MONTH_DATE]
        types = {field.name: field.type for field in fields}
        if self.kind in ("table", "view") and types.get("month") == "string" and MONTH_DATE.name not in types:
            fields.append(MONTH_DATE)
        object.__setattr__(self, "fields", tuple(fields))

    def __hash__(self) -> int:
        return hash(self.name)  # Contracts are keys of caches, and hashing every field is slow.

    @property
    def names(self) -> list[str]:
        return [field.name for field in self.fields]

    @property
    def is_monthly(self) -> bool:
        return "month" in self._by_name

    @property
    def is_site_view(self) -> bool:
        return self.kind == "table" and bool(self.sql)

    def field(self, name: str) -> Field:
        return self._by_name.get(name) or self.fields[self.names.index(name)]

    @cached_property
    def _by_name(self) -> dict[str, Field]:
        return {field.name: field for field in reversed(self.fields)}

    @property
    def own_fields(self) -> list[Field]:
        return [field for field in self.fields if field.is_own]

    def with_fields(self, more: Iterable[Field]) -> "Contract":
        return replace(self, fields=(*self.fields, *more))

    def narrowed_by(self, other: "Contract") -> "Contract":
        """This contract, with the rules of `other` for the columns that both have."""
        theirs = {field.name: field for field in other.fields}
        fields = tuple(_narrowed(ours, theirs.get(ours.name)) for ours in self.fields)
        return replace(self, name=f"{self.name}+{other.name}", fields=fields)


def _narrowed(ours: Field, theirs: Field | None) -> Field:
    if theirs is None or theirs.type != ours.type:
        return ours
    return replace(
        ours,
        required=ours.required or theirs.required,
        essential=ours.essential or theirs.essential,
        minimum=ours.minimum if theirs.minimum is None else theirs.minimum,
        maximum=ours.maximum if theirs.maximum is None else theirs.maximum,
    )


def _field(spec: dict[str, Any]) -> Field:
    keys = {**spec, **spec.get("constraints", {})}
    keys.pop("constraints", None)
    keys["required_column"] = keys.pop("requiredColumn", False)
    keys["title_pattern"] = keys.pop("titlePattern", None)
    keys["description"] = keys["description"].strip()
    keys |= {key: tuple(value) for key, value in keys.items() if isinstance(value, list)}
    return Field(**keys)


@cache
def contract(name: str) -> Contract:
    """One of ours, or of an installed plug-in."""
    return _parsed(name, contract_text(name), contract)


def contract_among(texts: Mapping[str, str], name: str) -> Contract:
    """From the text of plug-ins' contracts, which may no longer be installed."""
    return _parsed(name, texts[name], partial(contract_among, texts)) if name in texts else contract(name)


def _parsed(name: str, text: str, named: Callable[[str], Contract]) -> Contract:
    spec = yaml.load(text, _LOADER)
    fields: list[Field] = []
    for entry in spec["fields"]:
        if "from" not in entry:
            fields.append(_field(entry))
            continue
        other = named(entry["from"])
        names = entry.get("names") or [n for n in other.names if n not in entry.get("except", ())]
        if unknown := [borrowed for borrowed in names if borrowed not in other.names]:
            raise CorehoursError(f"{other.name} has no field {unknown[0]}; check the name")
        fields += [other.field(borrowed) for borrowed in names]
    return Contract(
        name=name,
        description=spec["description"].strip(),
        kind=spec.get("kind", "table"),
        fields=tuple(fields),
        primary_key=tuple(spec.get("primaryKey", ())),
        orderings=tuple(Ordering(**entry) for entry in spec.get("orderings", ())),
        sums=tuple(Sum(**{**entry, "parts": tuple(entry["parts"])}) for entry in spec.get("sums", ())),
        month_by=tuple(spec.get("monthBy", ())),
        sql=spec.get("sql", "").strip(),
        ranked_aliases=spec.get("rankedAliases", False),
    )


def contracts() -> list[Contract]:
    """Our own. `Catalogue.tables` also has the tables of plug-ins."""
    return list(map(contract, _own_names()))


@cache
def _own_names() -> list[str]:
    return [path.stem for path in sorted(FOLDER.glob("*.yaml"))]


def published_contracts() -> list[Contract]:
    return [found for found in contracts() if found.kind == "table"]


def view_contracts() -> list[Contract]:
    """Each after the views that it reads."""
    views = {found.name: found for found in contracts() if found.kind == "view"}
    reads = {name: sorted(sources_of(view) & views.keys()) for name, view in views.items()}
    return [views[name] for name in TopologicalSorter(reads).static_order()]


def sources_of(view: Contract, directly: bool = False) -> set[str]:
    """The tables and views that a view reads: those that it names, or also those that they read."""
    named = {name for name in re.findall(r"(?:FROM|JOIN) (\w+)", view.sql) if own_file(name)}
    return named if directly else named.union(*(sources_of(contract(name)) for name in named))
