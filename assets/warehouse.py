"""The end of a night: the published warehouse, and the report and the copies that are made of it."""

from collections.abc import Iterator
from datetime import timedelta
from importlib.metadata import version
from typing import Any

import dagster as dg

from corehours.assets.graph import INVENTORY_TABLES, derived_tables
from corehours.assets.materializations import data_version, record_publication
from corehours.assets.names import Names
from corehours.core.errors import CorehoursError
from corehours.core.months import describe_months
from corehours.core.words import counted
from corehours.engine.repeats import without_repeats
from corehours.engine.workspace import Workspace
from corehours.outputs.operations.sent import forget_copy, note_sending, note_sent
from corehours.outputs.publisher import Publisher
from corehours.outputs.registry import publishers, running_publisher
from corehours.outputs.report.nightly import refresh_report, report_file
from corehours.store.catalogue import load_published

_GROUP = "publish"
_FRESHNESS = dg.FreshnessPolicy.time_window(fail_window=timedelta(hours=50), warn_window=timedelta(hours=26))


def publish_assets() -> tuple[str, ...]:
    return ("warehouse", "report", *(publisher.name for publisher in publishers()))


def _spec(names: Names, name: str, deps: list[str], kind: str, description: str, **more: Any) -> dg.AssetSpec:
    return dg.AssetSpec(
        names.key(name),
        deps=list(map(names.key, deps)),
        description=description,
        group_name=_GROUP,
        kinds={kind},
        code_version=version("corehours"),
        **more,
    )


def _asset(
    names: Names, name: str, deps: list[str], kind: str, description: str, priority: int = 0, **more: Any
) -> Any:
    return dg.multi_asset(
        name=names.of(name),
        specs=[_spec(names, name, deps, kind, description, **more)],
        required_resource_keys={names.resource},
        op_tags={"dagster/priority": priority},
    )


def warehouse(names: Names) -> dg.AssetsDefinition:
    description = (
        "warehouse/corehours.duckdb, with every table and view. A month appears in all its tables together."
    )

    @_asset(
        names,
        "warehouse",
        [*INVENTORY_TABLES, *derived_tables()],
        "duckdb",
        description,
        freshness_policy=_FRESHNESS,
    )
    def publish(context: dg.AssetExecutionContext) -> Iterator[Any]:
        workspace = names.workspace(context)
        workspace.publish()
        yield from record_publication(context, names)
        published, last = (
            load_published(workspace.site),
            context.instance.get_latest_materialization_event(context.asset_key),
        )
        since = last.timestamp if last else 0
        changed = {
            month
            for months in published.times.values()
            for month, time in months.items()
            if month and time > since
        }
        yield dg.MaterializeResult(
            metadata={
                "changed months": describe_months(changed) or "none",
                "waiting months": describe_months(workspace.waiting.months) or "none",
            },
            data_version=dg.DataVersion(data_version(published.parts())),
        )

    return publish


def report(names: Names) -> dg.AssetsDefinition:
    # After the health checks, so that they run even if the report cannot be written.
    @_asset(
        names,
        "report",
        ["warehouse"],
        "plotly",
        "report/index.html: one file that works offline and can be mailed.",
        -1,
    )
    def write(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
        workspace = names.workspace(context)
        refresh_report(workspace.site, workspace.options.full, workspace.workers)
        return dg.MaterializeResult(metadata={"path": dg.MetadataValue.path(report_file(workspace.site))})

    return write


def copies(names: Names) -> dg.AssetsDefinition:
    """One asset for each publisher. They share a step, so a site pays little for those it does not use."""
    by_key = {names.key(publisher.name): publisher for publisher in publishers()}

    # A target that is down fails the run, so the report and the health checks go before it.
    @dg.multi_asset(
        name=names.of("publishers"),
        specs=[
            _spec(names, publisher.name, ["warehouse"], publisher.kind, publisher.description, skippable=True)
            for publisher in by_key.values()
        ],
        can_subset=True,
        required_resource_keys={names.resource},
        op_tags={"dagster/priority": -2},
    )
    def send(context: dg.AssetExecutionContext) -> Iterator[dg.MaterializeResult]:
        failures = []
        for key in sorted(context.selected_asset_keys):
            try:
                with running_publisher(by_key[key]):
                    metadata = _send(by_key[key], names.workspace(context), names)
            except Exception as error:  # The other publishers still get their turn.
                failures.append(error)
            else:
                if metadata is not None:
                    yield dg.MaterializeResult(asset_key=key, metadata=metadata)
        if len(failures) > 1:
            raise CorehoursError("\n".join(map(str, failures)))
        if failures:
            raise failures[0]

    return send


def _send(publisher: Publisher, workspace: Workspace, names: Names) -> dict[str, str] | None:
    """Returns the asset's metadata, or None if the copy is not complete."""
    if not (target := publisher.target(workspace.site, names.prefix)):
        forget_copy(workspace.site, publisher.name)
        lacking = (
            f"{publisher.setting} is set under [{publisher.section}]"
            if publisher.setting
            else "target is set"
        )
        return {"sent": f"nothing: no {lacking}"}
    published = note_sending(workspace.site, publisher.name)
    sent = publisher.publish(workspace.site, target, workspace.options.full)
    for note in without_repeats(workspace.site, sent.notes, f"the publisher {publisher.name}"):
        workspace.progress.say(note)
    if not sent.is_complete:
        return None
    note_sent(workspace.site, publisher.name, published)
    if sent.months:
        workspace.progress.say(f"Sent {counted(sent.rows, 'row')} to {sent.target}.")
    months = describe_months(set().union(*sent.months.values()) - {""})
    return {"sent": counted(sent.rows, "row"), "months": months or "none"}
