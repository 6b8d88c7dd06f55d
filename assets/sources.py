"""The op of the source assets: it archives, reads and validates the schedulers' files."""

from collections import Counter
from collections.abc import Iterator

import dagster as dg

from corehours.assets.contract_checks import CONTRACT_CHECK, contract_check, contract_verdict, metadata_table
from corehours.assets.graph import INVENTORY_TABLES, source_assets
from corehours.assets.health import report_stale_months
from corehours.assets.materializations import data_version, whole_table_metadata
from corehours.assets.names import Names
from corehours.assets.specs import INPUTS_GROUP, code_version, table_spec
from corehours.core.words import counted
from corehours.engine.ingest.inventory import INVENTORY
from corehours.engine.repeats import without_repeats
from corehours.engine.validation.rules import rules_of
from corehours.engine.workspace import Workspace
from corehours.readers.registry import readers
from corehours.schemas import contract
from corehours.store.catalogue import Part, load_published
from corehours.store.readings import load_inputs, load_last_read, load_readings

REFUSALS = "no_file_refused"
_LISTED = 20


def read_files(names: Names) -> dg.AssetsDefinition:
    reader_versions = {name: reader.version for name, reader in readers().items()}
    specs = [
        dg.AssetSpec(
            names.key(name),
            description=source.description,
            group_name=INPUTS_GROUP,
            kinds={"file"},
            code_version=code_version(source.records, reader_versions),
        )
        for name, source in source_assets().items()
    ]
    specs += [table_spec(names, table, INPUTS_GROUP, source_assets()) for table in INVENTORY_TABLES]
    description = (
        "Every record that was last read met its contract. Those that did not are in rejected_records."
    )
    checks = [
        dg.AssetCheckSpec(CONTRACT_CHECK, asset=names.key(name), description=description)
        for name in source_assets()
    ]
    checks += [contract_check(names, table) for table in INVENTORY_TABLES]
    checks.append(
        dg.AssetCheckSpec(
            REFUSALS, asset=names.key("input_files"), description="Every input file could be read."
        )
    )

    @dg.multi_asset(
        name=names.of("read_files"),
        specs=specs,
        check_specs=checks,
        required_resource_keys={names.resource},
        can_subset=True,
    )
    def read(context: dg.AssetExecutionContext) -> Iterator[dg.MaterializeResult | dg.AssetCheckResult]:
        workspace, selected = names.workspace(context), {key.path[-1] for key in context.selected_asset_keys}
        if selected:
            # The log has its own memory, so that `corehours run` still prints what only the log has shown.
            if warnings := without_repeats(workspace.site, workspace.ingest().warnings, "files, in the log"):
                context.log.warning("\n".join(warnings))
            for step in INVENTORY:
                workspace.build(step)
            if workspace.waiting.months:
                report_stale_months(context, names)
        readings, _ = load_readings(workspace.site)
        records = [part for reading in readings.values() for part in reading.parts]
        for name in (*source_assets(), *INVENTORY_TABLES):
            if name in selected:
                yield _result(names, workspace, name, records)
        for key in context.selected_asset_check_keys:
            name = key.asset_key.path[-1]
            if key.name == REFUSALS:
                yield _refusals(workspace, key)
            elif name in source_assets():
                yield _records_check(workspace, key, records)
            elif name in selected:
                yield dg.AssetCheckResult(
                    **contract_verdict(names, workspace, name, workspace.state.parts(name))
                )
            else:
                parts = load_published(workspace.site).parts(name)
                yield dg.AssetCheckResult(**contract_verdict(names, workspace, name, parts, again=True))

    return read


def _result(names: Names, workspace: Workspace, name: str, records: list[Part]) -> dg.MaterializeResult:
    if name in source_assets():
        parts = [part for part in records if part.table in source_assets()[name].records]
        metadata = {
            "dagster/row_count": sum(p.rows for p in parts),
            "files": len({p.document for p in parts}),
        }
    else:
        parts = workspace.state.parts(name)
        metadata = whole_table_metadata(name, parts)
    return dg.MaterializeResult(
        asset_key=names.key(name), metadata=metadata, data_version=dg.DataVersion(data_version(parts))
    )


def _refusals(workspace: Workspace, key: dg.AssetCheckKey) -> dg.AssetCheckResult:
    refused = [entry.describe() for entry in load_inputs(workspace.site) if entry.is_problem]
    description = "\n".join(refused[:_LISTED]) or None
    return dg.AssetCheckResult(
        asset_key=key.asset_key, check_name=key.name, passed=not refused, description=description
    )


def _records_check(workspace: Workspace, key: dg.AssetCheckKey, records: list[Part]) -> dg.AssetCheckResult:
    """Records are validated as they are read, so this tells what was found then."""
    contracts = source_assets()[key.asset_key.path[-1]].records
    parts = [part for part in records if part.table in contracts]
    documents, months = {part.document for part in parts}, Counter[str]()
    for part in parts:
        months[part.month or "all"] += part.rows
    rejected = sum(
        count for number, count in load_last_read(workspace.site).by_document if number in documents
    )
    expectations = [(rule.description, name) for name in contracts for rule in rules_of(contract(name))]
    return dg.AssetCheckResult(
        asset_key=key.asset_key,
        check_name=key.name,
        passed=not rejected,
        severity=dg.AssetCheckSeverity.WARN,
        description=f"{counted(rejected, 'record')} of these files went to rejected_records."
        if rejected
        else None,
        metadata={
            "rejected": rejected,
            "months": metadata_table(("month", "rows"), sorted(months.items())),
            "expectations": metadata_table(("expectation", "from"), expectations),
        },
    )
