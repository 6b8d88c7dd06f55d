"""Warns of LSF jobs that were resized, and whose earlier sizes are not all in the records."""

from collections.abc import Iterator

from corehours.core.settings.site import Settings
from corehours.core.words import counted, listed
from corehours.schemas import contract
from corehours.store.catalogue import Catalogue
from corehours.store.parquet import read_parts, stored_names

# An older archive may be gone for good, so the warning must end by itself.
_MONTHS = 3
_MARK = "usage_is_estimate"


def missing_resize_warnings(settings: Settings, tables: Catalogue) -> Iterator[str]:
    for name, cluster in settings.clusters.items():
        if cluster.scheduler != "lsf":
            continue
        parts = [part for part in tables.parts("job_runs") if part.cluster == name]
        months = sorted({part.month or "" for part in parts})[-_MONTHS:]
        recent = [p for p in parts if p.month in months and _MARK in stored_names(contract("job_runs"), p)]
        runs = read_parts("job_runs", recent, ["job_id", _MARK])
        if jobs := sorted(set(runs["job_id"].filter(runs[_MARK]).to_pylist())):
            yield (
                f"JOB_RESIZE records are missing for {counted(len(jobs), 'resized job')} of {name} "
                f"({listed(jobs)}). Each is charged as if it had had a later size all along. Add the "
                "archives lsb.acct.N from the time when these jobs ran to the cluster's files."
            )
