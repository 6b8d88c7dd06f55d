"""`corehours init`: tells the schedulers from a user's files."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

from corehours.core.errors import ConfigError, InputError
from corehours.core.plugins import running
from corehours.core.progress import Progress
from corehours.core.settings.reading import ReadingSettings
from corehours.core.site import Site
from corehours.engine.ingest.find import files_under, matches
from corehours.readers.base import Reader, Source
from corehours.readers.csv.proposal import Proposal, propose_mapping
from corehours.readers.driver import file_source, read_batches
from corehours.readers.registry import owner_of, recognise
from corehours.readers.unsupported import why_unknown

_TRIED = 5
_OTHER_TABLE = "this table of jobs has other columns than the first; give it a cluster of its own"


@dataclass
class Survey:
    # By scheduler: the entries for `files`, and how many files of each format they name.
    entries: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    formats: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    # Path to the reason.
    passed_over: dict[str, str] = field(default_factory=dict)
    # Why tables of jobs cannot be read until something is set or corrected.
    refusals: list[str] = field(default_factory=list)
    # For the first table of jobs that has columns of its own.
    proposal: Proposal | None = None


def survey(site: Site, paths: list[Path], progress: Progress) -> Survey:
    found = Survey()
    for given in paths:
        path = given.expanduser().absolute()
        tops = [path] if path.exists() else matches(site, str(path))
        if not tops:
            raise ConfigError(f"{given}: no such file or folder; check the path")
        files = sorted(file for top in tops for file in files_under(site, top, found.passed_over))
        looked_at = progress.track(files, f"Looking at {given}", len(files))
        known, kinds = {file: _reader(file, found) for file in looked_at}, {}
        # Among a scheduler's own files, a table of jobs is likely to be a report of the same jobs.
        if all(reader.scheduler == "csv" for reader in known.values() if reader):
            known = {file: _mapped_reader(file, reader, found) for file, reader in known.items()}
        for file, reader in known.items():
            if reader:
                kinds[file] = reader.scheduler
                found.formats[reader.scheduler][reader.format] += 1
                if reader.input_contract and found.formats[reader.scheduler][reader.format] <= _TRIED:
                    found.refusals += _refusal(reader, file, site.short_path(file), _settings(found))
        if len(set(kinds.values())) == 1 and not _holds_other_tables(path, found):
            found.entries[next(iter(kinds.values()))].append(site.short_path(path))
        else:
            for top in tops:
                _divide(site, top, kinds, found)
    return found


def _reader(file: Path, found: Survey) -> type[Reader] | None:
    try:
        source = file_source(file)
        reader = recognise(source)
    except InputError as error:
        found.passed_over[str(file)] = str(error)
        return None
    if reader is None:
        found.passed_over[str(file)] = why_unknown(source.head)
    return reader


def _lacks_columns(reader: type[Reader], source: Source) -> bool:
    try:
        reader(source)
    except InputError:
        return True
    return False


def _settings(found: Survey) -> ReadingSettings:
    return ReadingSettings(columns=found.proposal.columns if found.proposal else {})


def _mapped_reader(file: Path, unmapped: type[Reader] | None, found: Survey) -> type[Reader] | None:
    """The file's reader, once a mapping has been proposed for it where it needs one."""
    source = file_source(file)
    try:
        if (unmapped and not _lacks_columns(unmapped, source)) or not (
            proposal := propose_mapping(source.head, source.name)
        ):
            return unmapped
    except InputError:
        return unmapped
    found.proposal = found.proposal or proposal
    source = replace(source, settings=_settings(found))
    reader = recognise(source)
    if reader is None or (proposal.titles != found.proposal.titles and _lacks_columns(reader, source)):
        found.passed_over[str(file)] = _OTHER_TABLE
        return None
    found.passed_over.pop(str(file), None)
    found.proposal.count_every_row |= proposal.count_every_row
    return reader


def _refusal(reader: type[Reader], file: Path, name: str, settings: ReadingSettings) -> list[str]:
    try:
        with running(owner_of(reader), f"{name}: the reader {reader.format}", InputError):
            next(read_batches(reader, file_source(file, settings=settings), chunk_bytes=2**16), None)
    except InputError as error:
        return [str(error.in_file(name))]
    return []


def _holds_other_tables(top: Path, found: Survey) -> bool:
    """The mapping would refuse them every night."""
    return any(Path(p).is_relative_to(top) for p, cause in found.passed_over.items() if cause == _OTHER_TABLE)


def _divide(site: Site, top: Path, kinds: dict[Path, str], found: Survey) -> None:
    """Names the largest folders that each hold one scheduler's files."""
    below = {file: scheduler for file, scheduler in kinds.items() if file.is_relative_to(top)}
    if len(set(below.values())) == 1 and not _holds_other_tables(top, found):
        found.entries[next(iter(below.values()))].append(site.short_path(top))
    else:
        for child in sorted({file.relative_to(top).parts[0] for file in below}):
            _divide(site, top / child, below, found)
