"""Runs the pipeline for a command, and says what was read, what was refused and what changed."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from corehours.cli.display import direct_messages
from corehours.cli.output import say
from corehours.cli.progress import working
from corehours.cli.trouble import system_trouble
from corehours.core.errors import CorehoursError
from corehours.core.months import describe_months
from corehours.core.site import Site
from corehours.core.words import counted
from corehours.engine.repeats import without_repeats
from corehours.engine.workspace import Workspace
from corehours.outputs.operations.failures import note_failure, note_success
from corehours.outputs.operations.plugins import PLUGINS_CHECK
from corehours.store.catalogue import load_published
from corehours.store.parquet import scan_parts

_LISTED = 10


@contextmanager
def alerting(site: Site, kind: type[Exception] = Exception) -> Iterator[None]:
    """An error of this kind is remembered for `status`, and raises the site's alert."""
    try:
        yield
    except kind as error:
        cause = None if isinstance(error, CorehoursError) else system_trouble(error)
        for failure in note_failure(site, cause or str(error) or repr(error)):
            say(f"Warning: {failure}")
        raise


@working("Running the pipeline")
def run_and_summarise(workspace: Workspace, is_brief: bool = False) -> int:
    """Returns the exit code. A brief run, which follows another, says only what it read."""
    # Dagster takes seconds to load, so the bar comes first.
    from corehours.assets.contract_checks import REJECTIONS
    from corehours.assets.graph import derived_tables, source_assets
    from corehours.assets.health import STALE_MONTHS
    from corehours.assets.names import Names
    from corehours.assets.sources import REFUSALS
    from corehours.cli.night import Night, site_instance
    from corehours.outputs.privacy.copies import finish_retention
    from corehours.pipelines.run_logs import clear_old_runs

    started = time.monotonic()
    with alerting(workspace.site), site_instance(workspace) as instance, direct_messages():
        night = Night(workspace, instance)
        try:
            night.run()
        finally:
            if not is_brief or (workspace.ingested and workspace.ingested.files):
                _say_what_was_read(workspace)
        note_success(workspace.site)
        clear_old_runs(
            instance, workspace.site, Names(), workspace.site.settings.operations.keep_run_logs_days
        )
    finish_retention(workspace.site)
    errors = [*map(str, workspace.state.holds), *load_published(workspace.site).failed_views().values()]
    errors += night.failed_checks.get(("warehouse", PLUGINS_CHECK), "").splitlines()
    code = 1 if errors or (workspace.ingested and workspace.ingested.refused) else 0
    if is_brief:
        return code
    lines = [
        (index, line, asset in derived_tables())
        for (asset, check), description in night.failed_checks.items()
        for index, line in enumerate(description.split("\n"))
        # Refused files, rejected records and stale months are told in full above and below.
        if asset not in source_assets()
        and check not in (STALE_MONTHS, REFUSALS)
        and not line.startswith(REJECTIONS)
        and line not in errors
    ]
    due = _due_warnings(workspace.site, lines, night.has_derived)
    _say_each("Warning", due, where="the asset checks in `corehours ui`")
    _say_each("Error", errors, where="`corehours status`")
    _say_what_changed(workspace, time.monotonic() - started)
    return code


def _due_warnings(site: Site, lines: list[tuple[int, str, bool]], has_derived: bool) -> list[str]:
    """Each line comes with its place in its check's message, and whether the check is on a derived table."""
    due = without_repeats(site, [line for _, line, is_derived in lines if not is_derived], "checks")
    if has_derived:
        due += without_repeats(site, [line for _, line, is_derived in lines if is_derived], "table checks")
    # Only so many are listed, so the checks take turns, and one with much to say cannot hide the others.
    return list(dict.fromkeys(line for _, line, _ in sorted(lines) if line in due))


def _say_each(label: str, messages: Sequence[str], total: int | None = None, where: str = "") -> None:
    for message in messages[:_LISTED]:
        say(f"{label}: {message}")
    if (more := (total or len(messages)) - min(_LISTED, len(messages))) > 0:
        say(f"{label}: {more:,} more; see {where}")


def _say_what_was_read(workspace: Workspace) -> None:
    if (read := workspace.ingested) is None:
        return
    all_files = "`corehours status --files`"
    skipped = [
        f"{path} is not in a format that corehours reads, so it was skipped." for path in read.newly_ignored
    ]
    _say_each("Note", skipped, where=all_files)
    _say_each("Warning", without_repeats(workspace.site, read.warnings, "files"), where=all_files)
    _say_each(
        "Rejected",
        _rejections(workspace, list(read.with_rejections)),
        read.rejected,
        "the table rejected_records",
    )
    if read.rejected:
        say(
            "Rejected records are not counted. The table rejected_records has their text. To count them, "
            "add a file that has them in the correct form."
        )
    _say_each("Refused", read.refused, where=all_files)
    facts = [
        f"Read {counted(read.records, 'record')} from {counted(read.files, 'file')}"
        if read.files
        else "Nothing new to read"
    ]
    if read.copies:
        facts.append(f"{counted(read.copies, 'file')} had been read under another name")
    if read.rejected:
        facts.append(f"{counted(read.rejected, 'record')} rejected")
    if read.refused:
        facts.append(f"{counted(len(read.refused), 'file')} refused")
    say("; ".join(facts) + ".")


def _rejections(workspace: Workspace, documents: list[int]) -> list[str]:
    """A few of the latest from each file."""
    messages = []
    for document in documents[:_LISTED]:
        parts = [
            part for part in workspace.state.readings[document].parts if part.table == "rejected_records"
        ]
        rows = next(scan_parts(parts[-2:], ["source_file", "source_line", "reason"])).slice(0, _LISTED)
        messages += ["{source_file}, line {source_line}: {reason}".format(**row) for row in rows.to_pylist()]
    return messages


def _say_what_changed(workspace: Workspace, seconds: float) -> None:
    if (publication := workspace.publication) is None:
        return
    public = {table.name for table in load_published(workspace.site).tables()}
    changed = {name: months for name, months in publication.changed.items() if name in public}
    months = describe_months(set().union(*changed.values()))
    if publication.removed:
        say(f"Removed {', '.join(publication.removed)}.")
    if months:
        say(f"Changed {counted(len(changed), 'table')} in {months}, in {seconds:.1f} s.")
    else:
        nothing = "nothing else" if publication.removed else "nothing"
        say(f"Changed {', '.join(sorted(changed)) or nothing}, in {seconds:.1f} s.")
    if waiting := publication.waiting.keys() - {hold.month for hold in workspace.state.holds}:
        say(f"Not published yet: {describe_months(waiting)}; `corehours run` builds the rest.")
