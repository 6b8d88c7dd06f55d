"""Writes all that a site holds about one person into a ZIP file."""

import json
import shutil
from collections import defaultdict
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, ZipFile

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from corehours.accounting.billing.closed import load_closed
from corehours.core.errors import ConfigError
from corehours.core.files import output_file
from corehours.core.progress import Progress
from corehours.core.site import Site
from corehours.core.streams import stream_of
from corehours.core.table_files import writer_for
from corehours.engine.ingest.erase import edits_of
from corehours.outputs.mail.record import MailRecord
from corehours.outputs.privacy.person import DataSubject, no_such_user, person_named, queries_about, users_of
from corehours.store.catalogue import Catalogue
from corehours.store.encoding import as_contracted
from corehours.store.erasures import NOBODY, Erasures, load_erasures
from corehours.store.ledger import open_ledger
from corehours.store.views import open_published, require_published

_LINES = pa.schema([("file", pa.string()), ("line", pa.int64()), ("text", pa.string())])
_ABOUT = """This is what the accounting of the cluster holds about {logins}.

Each CSV file in tables/ has the rows of one table that are about this person or their jobs.
closed_statements/ has their rows in the closed months, as they were billed.
archived_lines.csv has the lines of the schedulers' own files that name the person or hold their free text.
mail.json lists the mail that was sent to or about them.
"""


def export_person(site: Site, name: str, out: Path, progress: Progress) -> dict[str, int]:
    """Returns the number of rows in each file. The caller holds the site's lock."""
    catalogue, counts = require_published(site), {}
    with open_published(site, catalogue) as connection, TemporaryDirectory() as scratch:
        person, part = person_named(site, connection, name), Path(scratch) / "part.csv"
        billed = _closed_rows(site, catalogue, person)
        if name not in (users := users_of(connection)) and not any(billed.values()):
            pseudonyms = load_erasures(site).pseudonyms
            raise no_such_user(name, [user for user in users if user not in pseudonyms])
        if person.other_holders and not _has_own_runs(connection, name):
            raise ConfigError(
                f"the aliases give the runs of {name} to {' and '.join(person.other_holders)}; "
                "name the one whose data you want"
            )
        erasures = _as_if_erased(person)
        write = writer_for(part)
        with output_file(out, ".zip") as file, ZipFile(file, "w", ZIP_DEFLATED) as zipped:

            def add(name: str, rows: int) -> None:
                if rows:
                    counts[name] = rows
                    with part.open("rb") as source, zipped.open(name, "w", force_zip64=True) as target:
                        shutil.copyfileobj(source, target)

            zipped.writestr("README.txt", _ABOUT.format(logins=" and ".join(person.logins)))
            for table, sql in queries_about(catalogue, person):
                rows = connection.sql(sql).to_arrow_reader(100_000)
                add(f"tables/{table}.csv", write(rows.schema, rows, part))
            for table, found in billed.items():
                add(f"closed_statements/{table}.csv", write(found.schema, iter(found.to_batches()), part))
            add("archived_lines.csv", write(_LINES, _archived_lines(site, erasures, progress), part))
            mail = [e for e in MailRecord(site).entries() if erasures.renamed(text := json.dumps(e)) != text]
            zipped.writestr("mail.json", json.dumps(mail, indent=1))
    return counts


def _closed_rows(site: Site, catalogue: Catalogue, person: DataSubject) -> dict[str, pa.Table]:
    """Closed statements keep the names and the job names that the tables no longer show."""
    erasures, found = load_erasures(site), defaultdict(list)
    # Before a login was given to someone else, its rows were another person's.
    since = {
        login: max((p.in_use_since or "" for p in erasures.holders(login) if not p.is_active), default="")
        for login in person.logins
    }
    for month, closed in load_closed(site, catalogue).items():
        logins = pa.array([login for login in since if since[login] <= month], pa.string())
        for table, file in closed.files.items():
            rows = pq.read_table(file.checked(), filters=pc.field("user_name").isin(logins))
            found[table].append(as_contracted(rows))
    return {table: pa.concat_tables(rows, promote_options="permissive") for table, rows in found.items()}


def _has_own_runs(connection: duckdb.DuckDBPyConnection, name: str) -> bool:
    return bool(connection.execute("SELECT 1 FROM job_runs WHERE user_name = ? LIMIT 1", [name]).fetchall())


def _as_if_erased(person: DataSubject) -> Erasures:
    erasures = NOBODY
    for login in person.logins:
        erasures = erasures.with_person([login, *person.details], person.spared, True)
    return erasures


def _archived_lines(site: Site, erasures: Erasures, progress: Progress) -> Iterator[pa.RecordBatch]:
    """The lines that an erasure would change."""
    with open_ledger(site) as ledger:
        for document, edit in edits_of(site, ledger, erasures, progress):
            pairs = enumerate(zip_longest(edit.lines(), stream_of(edit.blocks()), fillvalue=b""), 1)
            changed = [
                {"file": document.path, "line": number, "text": old.decode(errors="replace").rstrip("\n")}
                for number, (old, new) in pairs
                if old != new
            ]
            yield pa.RecordBatch.from_pylist(changed, _LINES)
