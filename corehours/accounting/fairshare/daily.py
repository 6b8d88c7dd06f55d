"""Builds one month of fairshare_daily and of fairshare_reported."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.accounting.fairshare.layout import fraction
from corehours.accounting.fairshare.ledger import UsageLedger
from corehours.accounting.fairshare.period import Period
from corehours.accounting.fairshare.reports import reports_in
from corehours.accounting.organisation.pseudonyms import with_names
from corehours.core.columns import in_larger_pieces
from corehours.core.months import days_of
from corehours.core.spreading import day_edges
from corehours.engine.step import Outputs
from corehours.store.catalogue import Part

_COMPARED = ("shares", "entitled_share", "usage", "actual_share", "factor")
_ROWS_AT_ONCE = 250_000
# A report dated only by its file does not advance the cluster's "now", but is often made just after it.
REPORT_MARGIN_SECONDS = 3600


def daily_shares(period: Period, month: str, zone: str, until: float) -> Outputs:
    """Builds a month's rows up to `until`: the month's end, or the cluster's "now" in its last month."""
    ledger = UsageLedger(period)
    edges = day_edges(month, zone)

    def days() -> Iterator[pa.Table]:
        for day, start, end in zip(days_of(month), edges[:-1], edges[1:], strict=True):
            if start <= until:
                is_over = end <= until
                ledger.advance(min(end, until), just_before=is_over)
                if period.carried or ledger.opened_at or end > ledger.first_start:
                    rows = ledger.table(just_before=is_over)
                    yield rows.append_column("date", pa.repeat(day, rows.num_rows))

    def balances() -> Iterator[pa.Table]:
        if until >= period.end:
            yield ledger.closing_balances()

    # The tables are written in this order, so the ledger has passed every day before it gives its balances.
    return {"fairshare_daily": in_larger_pieces(days(), _ROWS_AT_ONCE), "fairshare_balances": balances()}


def reported_shares(period: Period, reports: list[Part], covered: tuple[float, float]) -> Outputs:
    """Puts our figures beside the scheduler's. Ours are null for reports outside the period `covered`."""
    ledger = UsageLedger(period)

    def compared() -> Iterator[pa.Table]:
        for time, report in reports_in(reports):
            report = with_names(report, period.new_names)
            usage, has_root = report["usage"].to_numpy(), report["path"][0].as_py() == "/"
            columns = {name: report[name] for name in ("time", "time_is_estimate", "path")}
            columns |= {f"reported_{name}": report[name] for name in _COMPARED if name != "actual_share"}
            actual = fraction(usage, usage[0]) if has_root else np.full(len(usage), np.nan)
            columns["reported_actual_share"] = pa.array(actual, from_pandas=True)
            ledger.advance(time, just_before=True)
            if covered[0] <= time <= covered[1]:
                ours = ledger.table()
                ours = ours.take(pc.index_in(report["path"], ours["path"].combine_chunks()))
                columns |= {name: ours[name] for name in _COMPARED}
            else:
                columns |= dict.fromkeys(_COMPARED, pa.nulls(len(usage), pa.float64()))
            ledger.advance(time)
            yield pa.table({**columns, "is_opening_balance": np.full(len(usage), time in ledger.opened_at)})

    return {"fairshare_reported": in_larger_pieces(compared(), _ROWS_AT_ONCE)}
