"""`corehours status`: what was read, what was refused, gaps and waiting months. It takes no lock."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from corehours.accounting.billing.closed import ClosedMonthDamaged
from corehours.core.errors import DamagedFile
from corehours.core.months import describe_months
from corehours.core.site import Site
from corehours.core.words import counted, file_size, listed
from corehours.engine.applied import has_new_billing, has_new_settings, has_new_views
from corehours.engine.repair import missing_lists
from corehours.engine.state import load_holds
from corehours.outputs.operations.backup import own_files
from corehours.outputs.operations.health import findings, require_closed_months
from corehours.outputs.operations.plugins import plugin_problems, plugin_rows
from corehours.outputs.operations.sent import copies_behind
from corehours.outputs.registry import publishers
from corehours.store.archive import LOST, archive_folder, is_segment_intact, segment_file
from corehours.store.catalogue import Catalogue, load_published, staged_notes
from corehours.store.folders import is_current, tables_folder
from corehours.store.integrity import last_checked, require_intact
from corehours.store.json_files import read_json
from corehours.store.ledger_copy import DocumentRow, read_copy
from corehours.store.readings import Input, load_inputs
from corehours.store.views import open_published

FILE_COLUMNS = (
    "cluster",
    "path",
    "status",
    "format",
    "records",
    "kept",
    "duplicate",
    "skipped",
    "rejected",
    "message",
)
_COUNTS = ("records", "kept", "duplicate", "skipped", "rejected")
_LISTED = 5
_LARGEST_FORMATS = 2


class Line(NamedTuple):
    # ok, note or problem
    status: str
    cluster: str | None
    subject: str
    detail: str


def file_rows(site: Site, catalogue: Catalogue | None = None) -> list[dict[str, Any]]:
    """The published input_files, and the files that are in no table."""
    catalogue = catalogue or load_published(site)
    others = [vars(entry) for entry in load_inputs(site) if entry.status not in ("read", "copy")]
    if not catalogue.notes:
        return others
    with open_published(site, catalogue, only=["input_files"]) as connection:
        columns = [*FILE_COLUMNS, "bytes"]
        rows = connection.execute(
            f"SELECT {', '.join(columns)} FROM input_files WHERE status != 'refused'"
        ).fetchall()
    return [dict(zip(columns, row, strict=True)) for row in rows] + others


def status_lines(site: Site) -> list[Line]:
    try:
        return _status_lines(site)
    except DamagedFile as error:
        return [Line("problem", None, "warehouse", str(error))]


def _status_lines(site: Site) -> list[Line]:
    if missing := missing_lists(site):
        raise DamagedFile(missing[0])
    zone = site.settings.timezone
    catalogue, inputs = load_published(site), load_inputs(site)
    if (since := last_checked(site)) is not None:
        require_intact(catalogue.parts(), since)
    files = file_rows(site, catalogue)
    lines = list(_store_lines(site, catalogue))
    for cluster in site.settings.clusters:
        lines += _cluster_lines(cluster, catalogue, [row for row in files if row["cluster"] == cluster], zone)
    lines += _file_lines(inputs)
    with suppress(PermissionError):  # Only the site's owner may read the archive.
        lines += _archive_trouble(site, inputs)
    lines += _missing_files(site)
    lines += _waiting_lines(site)
    for row in plugin_rows():
        if row.status == "ok":
            lines.append(Line("ok", None, f"plug-in {row.name}", f"{row.package}: {row.detail}"))
    for finding in findings(site, catalogue, inputs) if inputs else plugin_problems(site, catalogue, inputs):
        lines.append(
            Line("problem" if finding.is_problem else "note", finding.cluster, finding.check, finding.message)
        )
    return lines + list(_archive_lines(site, inputs))


def _local(epoch: float, zone: str) -> str:
    return datetime.fromtimestamp(epoch, ZoneInfo(zone)).strftime("%Y-%m-%d %H:%M %Z")


def _store_lines(site: Site, catalogue: Catalogue) -> Iterator[Line]:
    if failure := read_json(site.warehouse / "failure.json").get("message"):
        yield Line("problem", None, "last run", failure)
    if not catalogue.notes:
        yield Line("note", None, "tables", "none yet; `corehours run` builds them")
        return
    yield Line(
        "ok", None, "tables", f"last changed {_local(catalogue.notes['time'], site.settings.timezone)}"
    )
    if has_new_settings(site) or has_new_billing(site) or has_new_views(site):
        yield Line("note", None, "settings", "changed since the last run; `corehours run` applies them")
    if catalogue.notes["root"] != str(site.root):
        yield Line(
            "note", None, "moved", "corehours.duckdb points to the old folder until the next `corehours run`"
        )
    yield from _copy_lines(site, catalogue)


def _copy_lines(site: Site, catalogue: Catalogue) -> Iterator[Line]:
    """These are notes, like months that wait, because every run passes through such a state."""
    for name in copies_behind(site, catalogue):
        if name in {publisher.name for publisher in publishers()}:
            yield Line(
                "note", None, name, "stale: its last update is unfinished; `corehours run` finishes it"
            )
    states, now = catalogue.notes.get("folders", {}), time.time_ns()  # The files' names tell enough.
    if stale := [name for name in states if not is_current(tables_folder(site) / name, states[name], now)]:
        detail = f"stale: {listed(stale)} in warehouse/tables; `corehours run` brings them up to date"
        yield Line("note", None, "folders", detail)


def _cluster_lines(
    cluster: str, catalogue: Catalogue, files: list[dict[str, Any]], zone: str
) -> Iterator[Line]:
    read = [row for row in files if row["status"] in ("read", "copy")]
    facts = catalogue.notes.get("clusters", {}).get(cluster)
    if not read or not facts:
        return
    parts = [part for part in catalogue.parts("job_runs") if part.cluster == cluster]
    detail = f"{sum(part.rows for part in parts):,} {'synthetic runs' if facts['synthetic'] else 'runs'}"
    detail += f" in {describe_months(part.month or '' for part in parts)}" if parts else ""
    yield Line(
        "ok", cluster, "jobs", detail + (f"; data up to {_local(facts['now'], zone)}" if facts["now"] else "")
    )
    by_path = defaultdict(list)
    for row in read:
        by_path[row["path"]].append(row)
    if len(by_path) > _LISTED:
        yield _counts_line(cluster, counted(len(read), "file"), read)
        return
    for path, versions in by_path.items():
        yield _counts_line(
            cluster, path if len(versions) == 1 else f"{path} ({len(versions)} versions)", versions
        )


def _counts_line(cluster: str, subject: str, files: list[dict[str, Any]]) -> Line:
    counts = {name: sum(row[name] or 0 for row in files) for name in _COUNTS}
    parts = ", ".join(f"{counts[name]:,} {name}" for name in _COUNTS[1:] if counts[name])
    detail = f"{counted(counts['records'], 'record')}{': ' if parts else ''}{parts}"
    return Line("note" if counts["rejected"] else "ok", cluster, subject, detail)


def _file_lines(inputs: list[Input]) -> Iterator[Line]:
    for entry in inputs:
        if entry.status == "refused" or entry.is_lost:
            detail = f"{'lost' if entry.is_lost else 'refused'}: {entry.cause}"
            yield Line("problem" if entry.is_problem else "note", entry.cluster, entry.path, detail)
    counting = {entry.path for entry in inputs if entry.status in ("read", "copy")}
    for status, subject in (("forgotten", "forgotten"), ("ignored", "unknown format")):
        named = sorted({entry.path for entry in inputs if entry.status == status})
        if status == "forgotten":
            named = [f"{path} (earlier versions)" if path in counting else path for path in named]
        if named:
            yield Line("note", None, subject, listed(named))


def _missing_files(site: Site) -> Iterator[Line]:
    with suppress(PermissionError):
        for file in own_files(site):
            if not file.exists():
                detail = "corehours.toml names this file, but it is missing; put it back or correct the path"
                yield Line("problem", None, site.short_path(file), detail)


def _archive_trouble(site: Site, inputs: list[Input]) -> Iterator[Line]:
    """What has happened to the archive since the last run. The ledger's copy can be read without a lock."""
    try:
        require_closed_months(site)
    except ClosedMonthDamaged as error:
        yield Line("problem", None, "closed month", str(error))
    ledger = read_copy(site)
    documents = [row for row in ledger.documents if not row.is_forgotten] if ledger else []
    yield from _newly_lost(site, documents, inputs)
    known = {*site.settings.clusters, *site.settings.present_names}
    for name in sorted({row.cluster for row in documents} - known):
        detail = (
            "it is no longer in corehours.toml, so its archived files are in no table; if you renamed it, "
            "list it in its new section's former_names"
        )
        yield Line("note", name, "removed", detail)


def _newly_lost(site: Site, documents: list[DocumentRow], inputs: list[Input]) -> Iterator[Line]:
    folder, since = archive_folder(site), last_checked(site)
    read = {entry.document: entry for entry in inputs if entry.status == "read" and not entry.is_lost}
    for row in documents:
        if since is None or row.id not in read:
            continue
        if not all(is_segment_intact(segment_file(folder, segment), since) for segment in row.segments):
            detail = f"{LOST}; `corehours run` makes it again if the file is still there"
            yield Line("problem", read[row.id].cluster, row.path, detail)


def _waiting_lines(site: Site) -> Iterator[Line]:
    by_cause, held = defaultdict(list), {hold.month for hold in load_holds(site)}
    for month, steps in staged_notes(site).get("waiting", {}).items():
        if month not in held:
            by_cause[", ".join(steps)].append(month)
    for steps, months in by_cause.items():
        yield Line(
            "note", None, describe_months(months), f"stale: waits for {steps}; `corehours run` builds it"
        )


def _archive_lines(site: Site, inputs: list[Input]) -> Iterator[Line]:
    sizes: dict[str, list[int]] = defaultdict(lambda: [0, 0])
    for entry in {entry.sha256: entry for entry in inputs if entry.archived_bytes}.values():
        sizes[entry.format or ""][0] += entry.archived_bytes or 0
        sizes[entry.format or ""][1] += entry.bytes or 0
    if sizes:
        kinds = sorted(sizes.items(), key=lambda item: -item[1][0])
        stored, plain = (sum(pair[index] for pair in sizes.values()) for index in (0, 1))
        by_format = listed([f"{kind} {file_size(size)}" for kind, (size, _) in kinds], _LARGEST_FORMATS)
        yield Line("ok", None, "archive", f"{file_size(stored)} for {file_size(plain)} of input: {by_format}")
