"""The check `meets_contract`: what Great Expectations found in each month of a table."""

from typing import Any

import dagster as dg

from corehours.assets.names import Names
from corehours.core.words import counted
from corehours.engine.validation.rules import rules_of
from corehours.engine.validation.site_rules import describe_entry, expectation_entries
from corehours.engine.workspace import Workspace
from corehours.schemas import contract
from corehours.store.catalogue import Part
from corehours.store.readings import load_last_read

CONTRACT_CHECK = "meets_contract"
REJECTIONS = "Records of the last read that went to rejected_records"
_LISTED = 10


def contract_check(names: Names, table: str) -> dg.AssetCheckSpec:
    description = (
        f"Great Expectations ran the rules of schemas/{table}.yaml, and the site's own, on every month. "
        "Run by itself, the check validates the published rows again."
    )
    return dg.AssetCheckSpec(CONTRACT_CHECK, asset=names.key(table), description=description)


def contract_verdict(
    names: Names, workspace: Workspace, table: str, parts: list[Part], again: bool = False
) -> dict[str, Any]:
    """The arguments of a check's result. Rows that were held back for a rule count as failures too."""
    results = workspace.validations.results(parts, again)
    holds = [hold for hold in workspace.state.holds if hold.table == table]
    unmet = [(result.month, found) for result in results for found in result.unmet]
    messages = [str(hold) for hold in holds]
    for month, found in unmet:
        if not any(hold.month == month and hold.reason == found.describe(table) for hold in holds):
            messages.append(f"{month}: {found.describe(table)}" if month else found.describe(table))
    if len(messages) > _LISTED:
        messages[_LISTED:] = [f"and {len(messages) - _LISTED:,} more for {table}"]
    expectations = [(rule.description, "the contract") for rule in rules_of(contract(table))]
    if site_file := workspace.validations.site_files.get(table):
        expectations += [(describe_entry(entry), site_file.name) for entry in expectation_entries(site_file)]
    months = [
        (r.month or "all", r.rows, "; ".join(found.expectation for found in r.unmet) or "none")
        for r in results
    ]
    rows = sum(result.rows for result in results)
    counts = {"rows": rows}
    if table == "input_files":
        # Its check also speaks for the records in those files.
        last = load_last_read(workspace.site)
        counts |= {"records": last.records, "rejected": last.rejected}
        if last.rejected:
            messages.append(f"{REJECTIONS}: {last.rejected:,}")
    is_warning = messages and not holds and not any(found.is_critical for _, found in unmet)
    return {
        "asset_key": names.key(table),
        "check_name": CONTRACT_CHECK,
        "passed": not messages,
        "severity": dg.AssetCheckSeverity.WARN if is_warning else dg.AssetCheckSeverity.ERROR,
        "description": "\n".join(messages) or _passed(rows, len(expectations)),
        "metadata": {
            **counts,
            "months": metadata_table(("month", "rows", "not met"), months),
            "expectations": metadata_table(("expectation", "from"), expectations),
        },
    }


def _passed(rows: int, expectations: int) -> str:
    return (
        f"{counted(rows, 'row')} met {counted(expectations, 'expectation')}."
        if rows
        else "The table has no rows."
    )


def metadata_table(columns: tuple[str, ...], rows: list[Any]) -> dg.MetadataValue:
    records = [dg.TableRecord(dict(zip(columns, row, strict=True))) for row in rows]
    return dg.MetadataValue.table(records, dg.TableSchema([dg.TableColumn(name) for name in columns]))
