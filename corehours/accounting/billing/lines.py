"""Adds up priced items into the lines of a statement, and lists them as rows of job_charges."""

from typing import Any

import duckdb
import pyarrow as pa

from corehours.accounting.billing.money import hours, price, to_cents
from corehours.accounting.billing.rates import NO_SIZE
from corehours.accounting.organisation.pseudonyms import RetentionPseudonyms
from corehours.core.database import literal

Line = dict[str, Any]
# Rows with the same values in these columns make one line of a statement.
LINE_KEY = ("account", "user_name", "cluster", "kind", "resource", "rate", "currency", "note")
# These identify and describe a row of job_charges. Its other columns are calculated.
ITEM_KEY = (*LINE_KEY, "start_time", "end_time", "run_id", "reservation")
ITEM_DETAILS = ("job_id", "task_id", "job_name", "queue", "allocated", "rate_entry")
NO_QUANTITY = "Not charged: the records give no quantity"
# The notes of usage that may well have a price, but whose amount cannot be worked out.
UNKNOWN_AMOUNTS = (NO_QUANTITY, NO_SIZE)


def lines_of(
    connection: duckdb.DuckDBPyConnection, pseudonyms: RetentionPseudonyms, items: str = "items"
) -> list[Line]:
    key = ", ".join(LINE_KEY)
    sums = connection.sql(f"""
        SELECT {key}, sum(resource_seconds) AS resource_seconds, sum(amount) AS amount
        FROM {items} GROUP BY {key} ORDER BY {key}
    """)
    lines: list[Line] = sums.to_arrow_table().to_pylist()
    for line in lines:
        seconds, rate, credit = line["resource_seconds"], line["rate"], line["amount"]
        line["quantity"] = None if seconds is None else hours(seconds)
        line["amount"] = price(seconds, rate) if rate is not None else credit and to_cents(credit)
    _round_together(lines, pseudonyms.logins())
    return lines


def key_of(line: Line, **changed: object) -> tuple:
    return tuple(changed.get(name, line[name]) for name in LINE_KEY)


def _round_together(lines: list[Line], logins: dict[str, str]) -> None:
    """Where retention has cut a user's line in two, the pseudonym's part takes up the rounding."""
    priced = {key_of(line): line for line in lines if line["rate"] is not None} if logins else {}
    for line in priced.values():
        login = logins.get(line["user_name"])
        if login and (named := priced.get(key_of(line, user_name=login))):
            whole = price(line["resource_seconds"] + named["resource_seconds"], line["rate"])
            line["amount"] = whole - named["amount"]


def job_rows(
    connection: duckdb.DuckDBPyConnection, items: str, corrects: str | None = None
) -> pa.RecordBatchReader:
    """Returns the rows of job_charges, in the order in which statements list them."""
    order = "account, user_name, start_time, run_id, reservation, resource, kind, resource_seconds"
    return connection.sql(f"""
        SELECT * EXCLUDE (amount), (resource_seconds::DOUBLE / 3600)::DECIMAL(38, 6) AS quantity,
            coalesce(amount, (resource_seconds::DOUBLE * rate::DOUBLE / 3600)::DECIMAL(38, 6)) AS amount,
            {corrects is not None} AS is_correction,
            {literal(corrects) if corrects else "NULL::VARCHAR"} AS corrects_month
        FROM {items} ORDER BY {order}, rate, currency, note, cluster, end_time, amount, rate_entry
    """).to_arrow_reader(250_000)
