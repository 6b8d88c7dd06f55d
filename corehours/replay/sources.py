"""Loads a history for the commands, from a site's published tables or from files."""

from collections.abc import Sequence
from pathlib import Path

from corehours.accounting.jobs.direct import read_file
from corehours.core.errors import InputError
from corehours.core.progress import Progress
from corehours.core.site import Site
from corehours.readers.traits import traits_of
from corehours.replay.history import History, Span, history_of_cluster, history_of_files
from corehours.store.views import require_published


def published_history(site: Site, cluster: str, span: Span) -> History:
    is_trace = traits_of(site.cluster(cluster).scheduler).is_trace
    parts = [part for part in require_published(site).parts() if part.cluster == cluster]
    return history_of_cluster(parts, is_trace, span)


def history_in(files: Sequence[Path], zone: str, span: Span, progress: Progress) -> History:
    readings = [read_file(file, zone) for file in files]
    for reading in readings:
        if rejected := reading.batch.rejected:
            line, reason, _ = rejected[0]
            progress.say(f"{reading.path}, line {line}: {reason} (records rejected: {len(rejected):,})")
        for message, (count, line) in reading.batch.warnings.items():
            progress.say(
                f"{reading.path}, line {line}: {message}" + (f" ({count:,} times)" if count > 1 else "")
            )
    if not any(reading.table().num_rows for reading in readings):
        raise InputError("it holds no job records", file=", ".join(map(str, files)))
    return history_of_files(readings, span)
