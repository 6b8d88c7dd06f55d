"""What Dagster shows of a table, from its contract and its files."""

from collections.abc import Sequence
from typing import Any

import dagster as dg
import pyarrow.parquet as pq

from corehours.core.cells import display_value
from corehours.schemas import contract
from corehours.store.catalogue import Part

CONTRACT_CHECK = "meets_contract"
_PREVIEW_ROWS = 5


def table_spec(table: str, group: str, **more: Any) -> dg.AssetSpec:
    rules = contract(table)
    columns = [
        dg.TableColumn(
            field.name,
            field.type,
            field.description + (f" Unit: {field.unit}." if field.unit else ""),
            dg.TableColumnConstraints(nullable=not field.required),
        )
        for field in rules.fields
    ]
    metadata = {"dagster/column_schema": dg.TableSchema(columns), "dagster/table_name": table}
    return dg.AssetSpec(
        table, description=rules.description, group_name=group, metadata=metadata, kinds={"parquet"}, **more
    )


def contract_check(table: str) -> dg.AssetCheckSpec:
    description = (
        f"Great Expectations ran the suite of schemas/{table}.yaml on the rows, before they were staged."
    )
    return dg.AssetCheckSpec(CONTRACT_CHECK, asset=table, description=description)


def parts_metadata(table: str, parts: Sequence[Part]) -> dict[str, Any]:
    metadata: dict[str, Any] = {"dagster/row_count": sum(part.rows for part in parts), "files": len(parts)}
    if parts:
        metadata["preview"] = _preview(table, parts[-1])
    return metadata


def _preview(table: str, part: Part) -> dg.MetadataValue:
    names = [field.name for field in contract(table).fields if not field.private][:12]
    with pq.ParquetFile(part.path) as file:
        rows = next(file.iter_batches(_PREVIEW_ROWS, columns=names)).to_pylist()
    records = [dg.TableRecord({name: display_value(row[name]) for name in names}) for row in rows]
    return dg.MetadataValue.table(records, dg.TableSchema([dg.TableColumn(name) for name in names]))
