"""The pipeline: what is read, what is built from it, and what each table rests on.

Schedulers' files become validated records. Those become runs and usage, fair share and reservation
timelines, and then costs and bills. A table's columns and rules are in schemas/, and the code that builds it
is in its subject's `steps.py`. A test checks that every edge here is one that the step really has.
"""

from functools import cache
from graphlib import TopologicalSorter
from typing import NamedTuple

from corehours.engine.registry import public_tables, step_of, steps, subject_of
from corehours.engine.step import Step
from corehours.readers.registry import reader_plugins
from corehours.schemas.checks import contracts_of


class SourceAsset(NamedTuple):
    description: str
    # The contracts of the records that readers make of these files.
    records: tuple[str, ...]


# The schedulers' files. The job `ingest` archives, reads and validates them.
SOURCES = {
    "completion_records": SourceAsset(
        "What schedulers write of their jobs: accounting logs, dumps of sacct, job CSVs, traces and totals.",
        ("job_records", "dump_records", "reported_usage_records"),
    ),
    "schedule_files": SourceAsset(
        "Grid Engine's schedule files, with the starts that it promised.",
        ("schedule_interval_records", "schedule_line_records"),
    ),
    "reservation_dumps": SourceAsset(
        "Listings and logs of advance, standing and maintenance reservations.",
        ("reservation_records",),
    ),
    "share_dumps": SourceAsset(
        "Share trees, the scheduler's settings and limits, and its own reports of usage.",
        (
            *("share_node_records", "share_setting_records", "share_user_records"),
            *("reported_share_records", "limit_counter_records", "scheduling_records"),
        ),
    ),
    "node_dumps": SourceAsset(
        "Listings of nodes, partitions and licence pools, and the times at which nodes were down or drained.",
        (
            *("node_records", "node_event_records", "gpu_tracking_records"),
            *("queue_records", "resource_records", "resource_definition_records"),
        ),
    ),
}
# What became of every file and every rejected record.
INVENTORY_TABLES = ("input_files", "rejected_records")

# What the centre itself writes. A step reads these as they are when it runs.
SITE_INPUTS = {
    "prices": "The scenarios in corehours.toml and their cloud price tables.",
    "rates": "The rates and budgets in corehours.toml, and the files of adjustments and awards.",
    "energy_settings": "The watts and PUE in corehours.toml, and the file of carbon intensity.",
    "organisation_file": "The files of the organisation, of display names and of aliases.",
}

_SHARES = ("job_runs", "share_trees", "share_settings", "user_lifetimes")
_REPLAYS = (
    *("job_runs", "share_trees", "share_settings", "fairshare_daily", "share_dumps", "node_dumps"),
    *("utilization_hourly", "resource_hourly", "reservation_occurrences", "reservation_nodes", "prices"),
)
_SUPPLY = ("job_runs", "usage_hourly", "reservation_hourly", "node_events", "node_dumps")
_RESERVED_HOURS = ("reservations", "job_runs", "job_resources", "completion_records", "node_dumps")
_CHARGES = (
    *("job_runs", "job_resources", "job_billing", "usage_daily"),
    *("reservations", "reservation_hourly", "rates"),
)
_BUDGETS = (
    *("charges", "job_charges", "job_runs", "job_billing", "usage_daily", "resource_daily", "share_trees"),
    *("rates", "organisation_file"),
)

# By group: each table and what it is built from. The job `derive` builds and publishes them.
TABLES: dict[str, dict[str, tuple[str, ...]]] = {
    "jobs": {
        "job_runs": ("completion_records", "node_dumps", "organisation_file"),
        "job_resources": ("completion_records", "node_dumps"),
    },
    "usage": {"usage_daily": ("job_runs",), "usage_hourly": ("job_runs",)},
    "schedule": {
        "schedule_intervals": ("schedule_files",),
        "schedule_spans": ("schedule_files",),
        "schedule_amounts": ("schedule_files",),
        "job_promises": ("schedule_files",),
    },
    "reservations": {
        "reservations": ("reservation_dumps", "node_dumps"),
        "reservation_changes": ("reservation_dumps", "node_dumps"),
        "reservation_hourly": _RESERVED_HOURS,
        "reservation_resource_hourly": _RESERVED_HOURS,
        "reservation_occurrences": ("reservations", "reservation_hourly"),
        "reservation_nodes": ("reservations",),
    },
    "capacity": {
        "node_events": ("node_dumps",),
        "utilization_hourly": (*_SUPPLY, "reservation_dumps"),
        "resource_hourly": (*_SUPPLY, "job_resources"),
        "queue_resource_hourly": (*_SUPPLY, "job_resources"),
        "resource_daily": ("job_resources",),
        "license_hourly": ("job_resources", "resource_hourly"),
    },
    "efficiency": {
        "request_advice": ("job_runs",),
        "carbon_intensity": ("energy_settings",),
        "job_energy": ("job_runs", "job_resources", "carbon_intensity", "energy_settings"),
        "energy_daily": ("job_energy", "carbon_intensity"),
    },
    "fairshare": {
        "share_trees": ("share_dumps",),
        "share_settings": ("share_dumps", "reservation_dumps", "job_runs"),
        "user_lifetimes": ("share_dumps", "job_runs", "share_trees", "share_settings"),
        "fairshare_daily": (*_SHARES, "share_dumps"),
        "fairshare_reported": (*_SHARES, "share_dumps", "fairshare_daily"),
    },
    "organisation": {
        "organisation": ("organisation_file", "usage_daily"),
        "display_names": ("organisation_file",),
    },
    "cost": {
        "job_costs": ("job_runs", "prices"),
        "packed_instances": ("job_runs", "prices"),
        "cost_hourly": ("job_costs",),
        "reservation_costs": (
            "reservation_occurrences",
            "reservation_hourly",
            "job_costs",
            "job_runs",
            "prices",
        ),
    },
    "billing": {
        "job_billing": ("job_runs", "share_settings", "completion_records", "rates"),
        "charges": _CHARGES,
        "job_charges": _CHARGES,
        "budgets": _BUDGETS,
        "allocation_ledger": _BUDGETS,
    },
    "replay": {
        "replay_results": _REPLAYS,
        "replay_groups": _REPLAYS,
        "replay_jobs": _REPLAYS,
        "replay_left_out": _REPLAYS,
        "replay_waits": _REPLAYS,
    },
}
# Decayed usage is carried from each month into the next.
FOLLOWS_THE_MONTH_BEFORE = ("fairshare_daily",)
# The views rest on the tables that their queries read. Every table is published in `warehouse`, from which
# `report` and `database` are made.


class TableAsset(NamedTuple):
    group: str
    deps: tuple[str, ...]


@cache
def derived_tables() -> dict[str, TableAsset]:
    """Each after those that it rests on. A plug-in's table is placed by its step."""
    found = {
        table: TableAsset(subject_of(step), (*_sources_of(step), *upstream_tables(step)) or ("input_files",))
        for step in steps()
        for table in public_tables(step)
    }
    for group, tables in TABLES.items():
        found |= {table: TableAsset(group, deps) for table, deps in tables.items()}
    order = TopologicalSorter({table: asset.deps for table, asset in found.items()}).static_order()
    return {table: found[table] for table in order if table in found}


def source_assets() -> dict[str, SourceAsset]:
    """Each kind of record that a plug-in brings is a source of its own."""
    return SOURCES | {
        name: SourceAsset(found.description, (name,))
        for plugin in reader_plugins().working
        if plugin.package
        for name, found in contracts_of(plugin).items()
        if found.kind == "record"
    }


def _sources_of(step: Step) -> list[str]:
    return [name for name, source in source_assets().items() if set(source.records) & set(step.records)]


def upstream_tables(step: Step) -> list[str]:
    """The public tables that a step reads. An internal table stands for the first that is built with it."""
    tables = set()
    for table in step.upstream:
        maker = step_of(table)
        tables.update(
            [table] if table in public_tables(maker) else public_tables(maker)[:1] or upstream_tables(maker)
        )
    return sorted(tables)
