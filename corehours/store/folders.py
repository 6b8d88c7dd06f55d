"""Keeps `tables/TABLE` as each public table's current rows, for readers that take a folder as it is.

A folder is flat, and is replaced whole. Every file's name has the state that it belongs to, so a reader that
listed the earlier state finds none of its files afterwards, and cannot mix the two.
"""

import re
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from corehours.core.files import PARTIAL, flush, link_or_copy, partial_in, swap_folders
from corehours.core.site import Site
from corehours.schemas import Contract
from corehours.schemas.arrow import TIMESTAMP, arrow_type, conform
from corehours.store.catalogue import Catalogue, Part, short_hash
from corehours.store.encoding import ROW_GROUP, Writer, contracted_schema
from corehours.store.integrity import checksum, is_intact
from corehours.store.parquet import scan_parts, stored_names, stored_schema

_NAME = re.compile(r".+-\d+of(?P<files>\d+)-(?P<state>\w+)-\w+\.parquet")


def tables_folder(site: Site) -> Path:
    return site.warehouse / "tables"


def folder_states(catalogue: Catalogue) -> dict[str, str]:
    """For each public table, a hash of its columns and files."""
    names = defaultdict(list)
    for part in catalogue.parts():
        names[part.table].append(part.path.name)
    return {
        table.name: short_hash(
            [*(f"{f.name} {f.type} {f.scale} {f.private}" for f in table.fields), *names[table.name]]
        )
        for table in catalogue.tables()
    }


def is_current(folder: Path, state: str, since_ns: int = 0) -> bool:
    """Whether it has all the files of that state and no others. Those written to since then are read."""
    # Readers pass over names that begin like this, and NFS leaves such files behind.
    files = [path for path in folder.glob("*") if not path.name.startswith((".", "_"))]
    return bool(files) and all(
        (name := _NAME.fullmatch(path.name))
        and (name["state"], int(name["files"])) == (state, len(files))
        and is_intact(path, since_ns, _name_for_content)
        for path in files
    )


def _name_for_content(path: Path) -> str:
    return f"{path.stem.rpartition('-')[0]}-{checksum(path)}"


def update_folders(site: Site, catalogue: Catalogue, since_ns: int) -> None:
    """Replaces the folders that differ from the published state. The caller holds the site's lock."""
    top, states = tables_folder(site), folder_states(catalogue)
    top.mkdir(exist_ok=True)
    for leftover in top.glob(f".*{PARTIAL}"):
        shutil.rmtree(leftover, ignore_errors=True)
    stale = [t for t in catalogue.tables() if not is_current(top / t.name, states[t.name], since_ns)]
    gone = [path for path in top.iterdir() if path.name not in states and _was_a_table(path)]
    if not stale and not gone:
        return
    # Beside the folders, which may be on a disk of their own.
    aside = partial_in(top)
    try:
        for table in stale:
            _fill(aside / table.name, table, catalogue.parts(table.name), states[table.name])
        for table in stale:
            swap_folders(aside / table.name, top / table.name)
        aside.mkdir(exist_ok=True)
        for folder in gone:
            folder.replace(aside / folder.name)
    finally:
        # On NFS, a file that a reader has open cannot be deleted yet.
        shutil.rmtree(aside, ignore_errors=True)


def _was_a_table(folder: Path) -> bool:
    """Format version 1 kept internal tables here too, with a subfolder for each month."""
    return any(_NAME.fullmatch(path.name) for path in folder.glob("*.parquet")) or any(
        folder.glob(f"*/{'[0-9a-f]' * 32}.parquet")
    )


def _public_schema(table: Contract) -> pa.Schema:
    return pa.schema([(field.name, arrow_type(field)) for field in table.fields if not field.private])


def _fill(folder: Path, table: Contract, parts: Sequence[Part], state: str) -> None:
    folder.mkdir(parents=True)
    schema = _public_schema(table)
    # Each file, with its month and its checksum.
    files: list[tuple[Path, str, str]] = []
    stored: set[pa.Schema] = set()
    for number, part in enumerate(parts):
        path, month = folder / str(number), part.month or "all"
        if contracted_schema(own := stored_schema(part)) == schema and not any(map(part.lacks, table.fields)):
            link_or_copy(part.path, path)
            files.append((path, month, part.path.stem))
            stored.add(own)
        else:
            _write(path, _with_present_columns(table, part))
            files.append((path, month, checksum(path)))
            stored.add(pq.read_schema(path))
    # pyarrow takes the types from the first file, and would refuse to cut a later file's times to fit.
    has_times = TIMESTAMP in schema.types
    if not files or (has_times and len(stored) > 1):
        path = folder / "empty"
        pq.ParquetWriter(path, schema, store_schema=False).close()
        flush(path)
        files.insert(0, (path, "0000", checksum(path)))
    for number, (path, month, content) in enumerate(files, 1):
        path.rename(folder / f"{month}-{number}of{len(files)}-{state}-{content}.parquet")


def _with_present_columns(table: Contract, part: Part) -> Iterator[pa.Table]:
    """The rows of a file that has private columns, or that was built before the columns changed."""
    for rows in scan_parts([part], stored_names(table, part), ROW_GROUP):
        yield conform(table, rows).select(_public_schema(table).names)


def _write(path: Path, pieces: Iterable[pa.Table]) -> None:
    writer = Writer(path)
    for piece in pieces:
        writer.write(piece)
    writer.close()
    flush(path)
