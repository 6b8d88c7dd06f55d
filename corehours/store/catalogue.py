"""The lists that say which immutable files make up the tables. Each is JSON, replaced in one step."""

import hashlib
from collections.abc import Callable, Iterable
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from corehours.core.errors import CorehoursError, DamagedFile
from corehours.core.site import Site
from corehours.schemas import Contract, Field, contract_among, published_contracts, view_contracts
from corehours.store.json_files import read_converted, read_json, write_json

# The site's own views are listed under this name, both among the outputs and in the notes.
SITE_VIEWS = "site_views"


@dataclass(frozen=True)
class Part:
    """One Parquet file, named after its content, or one document's rows in a file of job records."""

    table: str
    path: Path
    rows: int
    cluster: str | None = None
    month: str | None = None
    # Tells apart the outputs of one cluster and month, such as by scenario.
    variant: str = ""
    # The least and greatest value of each time column, in epoch seconds.
    bounds: dict[str, tuple[float, float]] = field(default_factory=dict, compare=False)
    # For records: the document that they came from.
    document: int | None = None
    # A hash of its columns' names, which saves opening it. Earlier releases did not note this.
    layout: str = field(default="", compare=False)
    # The type of each of the site's own columns in it, and the name that it would have without them.
    own_types: dict[str, str] = field(default_factory=dict, compare=False)
    plain_name: str = field(default="", compare=False)
    # Where the file is shared with other documents: the first of these rows, and how many the file has.
    first_row: int = field(default=0, compare=False)
    file_rows: int = field(default=0, compare=False)

    def lacks(self, column: Field) -> bool:
        """Whether this is one of the site's columns, and was added or got another type after the file."""
        return column.is_own and self.own_types.get(column.name) != column.exact_type

    def to_json(self, warehouse: Path) -> dict[str, Any]:
        return {**vars(self), "path": str(self.path)[len(str(warehouse)) + 1 :]}

    @classmethod
    def from_json(cls, entry: dict[str, Any], warehouse: Path) -> "Part":
        return cls(**{**entry, "path": _path_in(warehouse, entry["path"])})


# The lists name the same files again and again, and making the paths would be most of that work.
@lru_cache(2**16)
def _path_in(warehouse: Path, path: str) -> Path:
    return warehouse / path


def short_hash(texts: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(texts).encode()).hexdigest()[:12]


def parts_by_month(parts: list[Part]) -> dict[str, list[Part]]:
    """Groups the files of a monthly table, and keeps their order."""
    found: dict[str, list[Part]] = {}
    for part in parts:
        found.setdefault(part.month or "", []).append(part)
    return found


class Key(NamedTuple):
    cluster: str | None = None
    month: str | None = None
    variant: str = ""


@dataclass(frozen=True)
class TaskOutput:
    """What one task built. A table that came out empty has no part."""

    fingerprint: str
    parts: tuple[Part, ...]


@dataclass
class Catalogue:
    # By step, then by key.
    outputs: dict[str, dict[Key, TaskOutput]] = field(default_factory=dict)
    # Facts about this state, such as the site's zone and the months that wait.
    notes: dict[str, Any] = field(default_factory=dict)
    # When each month of each table was last rebuilt and published. A table without months has one, "".
    times: dict[str, dict[str, float]] = field(default_factory=dict)

    @property
    def last_time(self) -> float:
        return max((time for months in self.times.values() for time in months.values()), default=0)

    def parts(self, table: str | None = None, step: str | None = None) -> list[Part]:
        """In order of month. To name the step that builds the table saves a look at the others."""
        steps = [self.outputs.get(step, {})] if step else self.outputs.values()
        built = (output for own in steps for output in own.values())
        found = [part for output in built for part in output.parts if table in (None, part.table)]
        return sorted(found, key=lambda part: (part.month or "", part.cluster or "", part.variant))

    def tables(self) -> list[Contract]:
        """The public tables of this state. The site's own views are among them, as their rows are stored."""
        own = self.own_fields()
        ours = [
            table.with_fields(own) if table.name == "job_runs" else table for table in published_contracts()
        ]
        return [*ours, *self.plugin_tables(), *self.site_views()]

    def plugin_tables(self) -> list[Contract]:
        """By the contracts that they were published with, so they outlive a plug-in that breaks or goes."""
        noted = self.notes.get("plugins", {})
        found = (contract_among(noted["contracts"], name) for name in sorted(noted.get("tables", ())))
        return [table for table in found if table.kind == "table"]

    def own_fields(self) -> list[Field]:
        """The site's own columns of job_runs."""
        return [Field(**entry, is_own=True) for entry in self.notes.get("columns", ())]

    def note_own_fields(self, fields: list[Field]) -> None:
        if fields:
            self.notes["columns"] = _noted(fields)

    def site_views(self) -> list[Contract]:
        return [
            Contract(
                name, view["description"], "table", tuple(Field(**f) for f in view["fields"]), sql=view["sql"]
            )
            for name, view in sorted(self.notes.get(SITE_VIEWS, {}).items())
        ]

    def failed_views(self) -> dict[str, str]:
        """The site's views that failed on the data and so have no rows, each with a message."""
        return {
            name: view["failure"] for name, view in self.notes.get(SITE_VIEWS, {}).items() if view["failure"]
        }

    def add_site_view(self, view: Contract, failure: str | None) -> None:
        fields = _noted(view.fields)
        entry = {"description": view.description, "sql": view.sql, "fields": fields, "failure": failure}
        self.notes.setdefault(SITE_VIEWS, {})[view.name] = entry

    def views(self) -> list[Contract]:
        """The views of this state, each after those that it reads."""
        return view_contracts()

    def for_cluster(self, name: str) -> "Catalogue":
        """Without the files that hold only other clusters, each of which a query would have to open."""
        outputs = {
            step: {key: output for key, output in built.items() if key.cluster in (None, name)}
            for step, built in self.outputs.items()
        }
        return Catalogue(outputs, self.notes)

    def narrowed(self, keeps: Callable[[Part], bool]) -> "Catalogue":
        """Without the other files, each of which a query would have to open."""
        outputs = {
            step: {key: replace(one, parts=tuple(filter(keeps, one.parts))) for key, one in built.items()}
            for step, built in self.outputs.items()
        }
        return Catalogue(outputs, self.notes)

    @classmethod
    def load(cls, site: Site, path: Path) -> "Catalogue":
        stored = read_converted(path, _catalogue)
        outputs = {step: dict(built) for step, built in stored.outputs.items()}
        times = {table: dict(months) for table, months in stored.times.items()}
        return cls(outputs, deepcopy(stored.notes), times)

    def save(self, site: Site, path: Path) -> None:
        entries = [
            {
                "step": step,
                "key": key,
                "fingerprint": output.fingerprint,
                "parts": [part.to_json(site.warehouse) for part in output.parts],
            }
            for step, built in self.outputs.items()
            for key, output in built.items()
        ]
        write_json(path, {"notes": self.notes, "times": self.times, "slices": entries})


def _catalogue(path: Path, content: dict[str, Any]) -> Catalogue:
    catalogue, warehouse = (
        Catalogue(notes=content.get("notes", {}), times=content.get("times", {})),
        path.parent,
    )
    for entry in content.get("slices", ()):
        parts = tuple(Part.from_json(part, warehouse) for part in entry["parts"])
        step = catalogue.outputs.setdefault(entry["step"], {})
        step[Key(*entry["key"])] = TaskOutput(entry["fingerprint"], parts)
    return catalogue


def staged_notes(site: Site) -> dict[str, Any]:
    return deepcopy(read_converted(staged_file(site), _notes))


def _notes(_: Path, content: dict[str, Any]) -> dict[str, Any]:
    return dict(content.get("notes", {}))


def parts_folder(site: Site) -> Path:
    return site.warehouse / "parts"


def _noted(fields: Iterable[Field]) -> list[dict[str, Any]]:
    keys = ("name", "type", "description", "unit", "scale")
    return [{key: getattr(own, key) for key in keys} for own in fields]


def published_file(site: Site) -> Path:
    return site.warehouse / "catalogue.json"


def staged_file(site: Site) -> Path:
    return site.warehouse / "staged.json"


def load_published(site: Site) -> Catalogue:
    check_store_version(site)
    return Catalogue.load(site, published_file(site))


def version_file(site: Site) -> Path:
    # In the archive, so that a backup of the archive alone still says what it is.
    return site.warehouse / "archive" / "format.json"


def check_store_version(site: Site) -> None:
    try:
        read_json(version_file(site))
    except PermissionError:
        return  # Only the owner can read the archive. For others, the catalogue's own version speaks.
    except DamagedFile as error:
        raise CorehoursError(
            f"{error.path} is damaged; delete it, and `corehours run` will write it again"
        ) from None
