"""`corehours init`: drafts corehours.toml from a survey, and says what the files leave open."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from corehours.core.plugins import OWN, READERS
from corehours.core.words import listed
from corehours.engine.ingest.survey import Survey
from corehours.readers.csv.proposal import Proposal

# Schedulers whose files may hold local times with no offset.
_AD_FORMS = ("", "_json", "_jsonl")
_LOCAL_TIMES = ("slurm", "pbs", "gridengine", "cleo", "csv")


class _Extra(NamedTuple):
    gives: str
    source: str
    # Those that give it.
    formats: tuple[str, ...]


_EXTRAS = {
    "slurm": (
        _Extra(
            "jobs",
            "`sacct -a -D -P`",
            ("slurm_sacct", "slurm_sacct_json", "slurm_jobcomp", "job_csv", "job_parquet"),
        ),
        _Extra("capacity", "`scontrol show node`", ("slurm_nodes",)),
        _Extra("fair share", "`sacctmgr dump` and `scontrol show config`", ("slurm_shares",)),
        _Extra(
            "reservations",
            "`sacctmgr -P show reservation`",
            ("slurm_sacctmgr_reservations", "slurm_scontrol_reservations"),
        ),
    ),
    "pbs": (
        _Extra("jobs", "server_priv/accounting", ("pbs_accounting", "pbs_qstat", "pbs_qstat_json")),
        _Extra("capacity", "`pbsnodes -av`", ("pbs_nodes", "pbs_nodes_json")),
        _Extra("fair share", "resource_group and sched_config, from sched_priv", ("pbs_shares",)),
        _Extra("reservations still to come", "`pbs_rstat -f`", ("pbs_rstat",)),
    ),
    "gridengine": (
        _Extra(
            "jobs",
            "accounting or reporting",
            tuple(f"gridengine_{log}{form}" for log in ("accounting", "reporting") for form in ("", "_json")),
        ),
        _Extra("capacity", "`qhost -q`", ("gridengine_qhost",)),
        _Extra("fair share", "`qconf -sstree`, `-ssconf` and `-sconf`", ("gridengine_qconf",)),
        _Extra("promised starts", "the file schedule, written with MONITOR=1", ("gridengine_schedule",)),
    ),
    "lsf": (
        _Extra("jobs", "lsb.acct", ("lsf_acct", "job_csv", "job_parquet")),
        _Extra("capacity", "`bhosts -w -X` and `lshosts -w`", ("lsf_bhosts", "lsf_lshosts")),
    ),
    "htcondor": (
        _Extra("jobs", "history and epoch_history", tuple(f"htcondor_jobs{form}" for form in _AD_FORMS)),
        _Extra("capacity", "`condor_status -long`", tuple(f"htcondor_status{form}" for form in _AD_FORMS)),
    ),
}
_OWN_SETTINGS = {
    "slurm": [
        ('# account_field = "group"', "who pays, if not the Slurm account"),
        ('# slurm_cluster = "hpc1"', "keep one cluster of dumps that hold several"),
    ],
    "pbs": [
        ('# account_field = "account"', "who pays: qsub -A, in place of the project"),
        ('# pbs_gpu_resource = "a100"', "if GPUs are not ngpus, gpus or gpu"),
    ],
    "gridengine": [
        ('# account_field = "department"', "who pays, if not the project"),
        ('# gridengine_gpu_resource = "cuda"', "if GPUs are not gpu, gpus or ngpus"),
    ],
    "lsf": [
        ('# account_field = "group"', "who pays, if not the project"),
        ('lsf_memory_unit = "MB"', "your LSF_UNIT_FOR_LIMITS: check this"),
        ('lsf_memory_scope = "host"', 'or "slot" or "job": check this'),
    ],
    "htcondor": [('# account_field = "project"', "who pays, if not the accounting group")],
    "csv": [
        ('# account_field = "user"', "who pays, if not the account or project"),
        ('# date_order = "dmy"', 'or "mdy", if 03/04/2026 could be either'),
        ('# decimal_mark = ","', 'or ".", if 1,234 could be either'),
    ],
}
_ANY_OTHER = [('# account_field = "user"', "who pays: user, group or queue")]
_OPTIONAL = """
# All below is optional. Remove the # before a section and its keys to use it.

# Cloud cost, for `corehours cost` (docs/cost.md). With no scenario, one named
# "default" runs on the built-in prices.
# [scenarios.cloud]
# prices = "prices/us-east-1.csv"     # `corehours prices update` writes one
# on_premises_core_hour = 0.025       # to compare with your own machines

# Prices, for `corehours statement` (docs/billing.md). Work before the first
# `from` is not charged.
# [[rates]]
# from = {year}-01-01
# core_hour = 0.03
# gpu_hour = 0.90

# A copy of the tables in PostgreSQL, for dashboards (docs/bi.md).
# COREHOURS_DATABASE_URL can take its place, and hold the password.
# [publish]
# url = "postgresql://corehours@db/hpc"

# To run every night, see docs/operations.md.
# [operations]
# on_failure_command = "mail -s corehours root"
# silent_after_hours = 0              # for a study, with no new files to come
"""


def _lacking(found: Survey, scheduler: str) -> list[_Extra]:
    return [
        extra for extra in _EXTRAS.get(scheduler, ()) if not found.formats[scheduler].keys() & extra.formats
    ]


def open_questions(found: Survey, zone: str | None) -> Iterator[str]:
    """What the files cannot say."""
    if zone is None and any(scheduler in _LOCAL_TIMES for scheduler in found.entries):
        yield (
            "The time zone. Local times in the files carry no offset, so they will be read as UTC, and days "
            "and months cut in UTC, until you set `timezone`."
        )
    elif zone is None:
        yield "The time zone. Days and months will be cut in UTC until you set `timezone`."
    yield from (f"How to read {refusal}." for refusal in found.refusals)
    if found.proposal:
        doubts = f", above all {listed(list(found.proposal.doubts))}" if found.proposal.doubts else ""
        yield f"Whether the proposed `columns` are right{doubts}. `corehours validate` shows the first rows."
        if "num_cores" not in found.proposal.columns:
            yield "Which column gives a job's cores. Until you map `num_cores`, there are no core-hours."
        if found.proposal.count_every_row:
            yield "Whether rows that share an id and a start are different jobs, as `count_every_row` says."
    if "lsf" in found.entries:
        yield "The unit and scope of LSF memory requests: `lsf_memory_unit`, `lsf_memory_scope`."
    if found.entries.keys() - {*_EXTRAS, "swf"}:
        yield "The capacity, which utilisation needs: `cores`."
    for scheduler in sorted(found.entries):
        for extra in _lacking(found, scheduler):
            yield f"{extra.gives.capitalize()} on {scheduler}: add {extra.source} to `files`."
    if any(formats.total() > 1 for formats in found.formats.values()):
        yield "Whether one scheduler's files are all of one cluster. If not, give each its own section."


def _toml(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def draft_config(found: Survey, zone: str | None, name: str | None) -> str:
    lines = [
        "# corehours reads this file on every run, and rebuilds what a change touches.",
        "# docs/reference/settings.md lists every setting.",
        "",
        "# The zone in which days and months are cut. It is also that of local times",
        "# in the files, unless a cluster names its own.",
        *([] if zone else ["# The files cannot say which it is: check this."]),
        f"timezone = {_toml(zone or 'UTC')}",
    ]
    for scheduler in sorted(found.entries):
        cluster = scheduler if not name else name if len(found.entries) == 1 else f"{name}-{scheduler}"
        lines += _cluster_section(found, scheduler, cluster)
    return "\n".join([*lines, _OPTIONAL.format(year=datetime.now(UTC).year - 1)])


def _cluster_section(found: Survey, scheduler: str, cluster: str) -> list[str]:
    settings = [
        ('# timezone = "Europe/Berlin"', "of these files, if not the site's"),
        ("# cores = 4096", "capacity, where no file gives it"),
        *_OWN_SETTINGS.get(scheduler, _ANY_OTHER),
    ]
    section = f"clusters.{cluster if cluster.isascii() and cluster.isidentifier() else _toml(cluster)}"
    page = "job-csv" if scheduler == "csv" else scheduler if scheduler in OWN[READERS] else "plugins"
    return [
        "",
        "# The cluster's name appears in every table: choose it before the first run.",
        f"[{section}]",
        f'scheduler = "{scheduler}"',
        f"# Files, folders or globs, absolute or from this file (docs/{page}.md).",
        *(f"#   Found {count} {kind}" for kind, count in sorted(found.formats[scheduler].items())),
        *(f"#   For {extra.gives}, add {extra.source}" for extra in _lacking(found, scheduler)),
        "files = [",
        *(f"    {_toml(entry)}," for entry in dict.fromkeys(found.entries[scheduler])),
        "]",
        *(f"{setting:<35} # {meaning}" for setting, meaning in settings),
        *(_mapping(found.proposal, section) if found.proposal and scheduler == "csv" else ()),
    ]


def _mapping(proposal: Proposal, section: str) -> Iterator[str]:
    setting = f"{'' if proposal.count_every_row else '# '}count_every_row = true"
    yield f"{setting:<35} # if rows with the same id and start are different jobs"
    yield ""
    yield "# Proposed from the table's titles and values: check it (docs/any-table.md)."
    yield f"[{section}.columns]"
    for name, value in proposal.columns.items():
        doubt = f"  # check: {proposal.doubts[name]}" if name in proposal.doubts else ""
        yield f"{name} = {_toml(value)}{doubt}"
    for name in ("num_cores", "num_hosts", "num_gpus", "max_mem_gb", "user_name", "account"):
        if name not in proposal.columns:
            yield f'# {name} = "..."  # no such column was found, so it is unknown'
