"""Recalculates a closed month and finds how it differs from what has been billed for it."""

from decimal import Decimal
from functools import lru_cache

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from corehours.accounting.billing.closed import FrozenFile
from corehours.accounting.billing.erased import Withheld
from corehours.accounting.billing.lines import (
    ITEM_DETAILS,
    ITEM_KEY,
    LINE_KEY,
    Line,
    job_rows,
    key_of,
    lines_of,
)
from corehours.accounting.billing.money import hours
from corehours.accounting.billing.pricing import ChargeInputs, create_items
from corehours.accounting.organisation.aliases import present_name
from corehours.core.database import connect, literal, parquet_scan, with_present_names
from corehours.core.months import month_span
from corehours.engine.step import Outputs
from corehours.schemas.arrow import arrow_schema


# Steps are planned several times in a run, and a file never changes.
@lru_cache(1024)
def accounts_billed(lines: FrozenFile) -> set[str]:
    return set(pq.read_table(lines.checked(), columns=["account"])["account"].to_pylist())


def find_corrections(
    inputs: ChargeInputs,
    billed_lines: list[FrozenFile],
    billed_jobs: list[FrozenFile],
    present_names: dict[str, str],
    withheld: Withheld,
) -> Outputs:
    """`billed_lines` and `billed_jobs` come from this month and the closed months that corrected it."""
    connection = connect(inputs.zone)
    create_items(connection, inputs)

    jobs_of = dict(zip(billed_lines, billed_jobs, strict=True))

    def scan(file: FrozenFile) -> str:
        if not withheld:
            return parquet_scan([file.checked()])
        rows = withheld.line_table(file, jobs_of[file]) if file in jobs_of else withheld.job_table(file)
        connection.register(name := f"frozen_{file.checksum}", rows)
        return name

    def billed(files: list[FrozenFile], columns: str) -> str:
        about = f"coalesce(corrects_month, month) = {literal(inputs.month)}"
        tables = (with_present_names(scan(file), present_names) for file in files)
        scans = (f"SELECT {columns} FROM {table} WHERE {about}" for table in tables)
        return " UNION ALL ".join(scans)

    key, details = ", ".join(ITEM_KEY), ", ".join(ITEM_DETAILS)
    items = billed(
        billed_jobs, f"{key}, {details}, resource_seconds, if(kind = 'credit', amount, NULL) AS amount"
    )
    connection.execute(
        f"CREATE TEMP VIEW billed_items AS {_renamed(items, inputs) if inputs.aliases else items}"
    )
    taken_back = f"SELECT {key}, {details}, -resource_seconds, -amount FROM billed_items"
    connection.execute(f"""
        CREATE TEMP TABLE differences AS
        SELECT {key}, {", ".join(f"max({name}) AS {name}" for name in ITEM_DETAILS)},
            sum(resource_seconds) AS resource_seconds, sum(amount) AS amount
        FROM (SELECT {key}, {details}, resource_seconds, amount FROM items UNION ALL {taken_back}) AS rows
        GROUP BY {key} HAVING sum(rows.resource_seconds) != 0 OR sum(rows.amount) != 0
    """)
    line_key = ", ".join(LINE_KEY)
    changed = connection.execute(f"SELECT DISTINCT {line_key} FROM differences ORDER BY ALL").fetchall()
    if not changed:
        return {}
    earlier = connection.sql(billed(billed_lines, f"{line_key}, resource_seconds, amount")).to_arrow_table()
    before = earlier.to_pylist()
    if inputs.aliases:
        before = _with_renamed_lines(connection, before, inputs)
    lines = [
        {**line, "is_correction": True, "corrects_month": inputs.month}
        for line in _differences(changed, lines_of(connection, inputs.pseudonyms), before)
    ]
    return {
        "pending_corrections": pa.Table.from_pylist(lines, arrow_schema("pending_corrections")),
        "pending_job_corrections": job_rows(connection, "differences", inputs.month),
    }


def _renamed(items: str, inputs: ChargeInputs) -> str:
    """What was billed, under the present names. Then a mere rename makes no difference."""
    start = month_span(inputs.month, inputs.zone)[0]
    epoch = f"coalesce(epoch(run.start_time), epoch(item.start_time), {start})"

    def present(kind: str, column: str, scheduler_column: str) -> str:
        return f"""if(item.{column} IN (run.{column}, run.{scheduler_column}), run.{column},
            {present_name(kind, f"item.{column}", "item.cluster", epoch)}) AS {column}"""

    return f"""
        SELECT item.* REPLACE (
            {present("account", "account", "scheduler_account")},
            {present("user", "user_name", "scheduler_user")}
        ), item.account AS billed_account, item.user_name AS billed_user
        FROM ({items}) AS item LEFT JOIN job_runs AS run ON run.run_id = item.run_id
    """


def _with_renamed_lines(
    connection: duckdb.DuckDBPyConnection, billed: list[Line], inputs: ChargeInputs
) -> list[Line]:
    """An alias may hold for only some of a line's runs, so such lines are added up again from their runs."""
    pairs = connection.sql("""
        SELECT DISTINCT account, user_name, billed_account, billed_user FROM billed_items
        WHERE account IS DISTINCT FROM billed_account OR user_name IS DISTINCT FROM billed_user
    """).fetchall()
    renamed = {member for pair in pairs for member in (pair[:2], pair[2:])}
    again = lines_of(connection, inputs.pseudonyms, "billed_items")
    return [
        *(line for line in billed if (line["account"], line["user_name"]) not in renamed),
        *(line for line in again if (line["account"], line["user_name"]) in renamed),
    ]


def _differences(keys: list[tuple], fresh: list[Line], billed: list[Line]) -> list[Line]:
    """Rounded amounts are subtracted, so that a line and its corrections add up to the fresh line."""
    sums = {key: [Decimal(0), Decimal(0)] for key in keys}
    for sign, lines in ((1, fresh), (-1, billed)):
        for line in lines:
            if own := sums.get(key_of(line)):
                own[0] += sign * (line["resource_seconds"] or 0)
                own[1] += sign * (line["amount"] or 0)
    differences = []
    for key, (seconds, amount) in sums.items():
        line = dict(zip(LINE_KEY, key, strict=True))
        if line["kind"] != "credit":
            line |= {"resource_seconds": seconds, "quantity": hours(seconds)}
        if line["kind"] == "credit" or line["rate"] is not None:
            line["amount"] = amount
        differences.append(line)
    return differences
