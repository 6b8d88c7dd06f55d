"""Gives each of a month's runs, idle reservations and adjustments its rate."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import duckdb
import pyarrow as pa

from corehours.accounting.billing.adjustments import NAMES_RUN, Adjustment, job_adjustments
from corehours.accounting.billing.holds import create_holds
from corehours.accounting.billing.lines import NO_QUANTITY
from corehours.accounting.billing.rates import IDLE, WAIVERS, PricedHold, RateCard
from corehours.accounting.organisation.aliases import Alias, attach_aliases, present_name
from corehours.accounting.organisation.pseudonyms import NO_PSEUDONYMS, RetentionPseudonyms
from corehours.core.database import literal
from corehours.core.months import month_span
from corehours.core.settings.billing import BILLING, SELECTORS, Rate
from corehours.store.catalogue import Part
from corehours.store.parquet import attach_parts

_TARIFFS = pa.schema(
    [
        *((name, pa.string()) for name in (*SELECTORS, "state", "hold", "gpu_type", "gpu_card")),
        *((name, pa.string()) for name in ("resource", "note", "rate_entry")),
        ("is_per_unit", pa.bool_()),
        *((name, pa.float64()) for name in ("since", "until")),
        ("rate", pa.decimal128(18, 8)),
    ]
)
_MONTH_NAMES = pa.schema([("old_name", pa.string()), ("new_name", pa.string())])
_CREDITS = pa.schema(
    [*((name, pa.string()) for name in ("cluster", "account", "note")), ("amount", pa.decimal128(38, 6))]
)

# A refund or move leaves the run as it is, and adds entries that take it back and charge it elsewhere.
_RUN_ENTRIES = f"""
    WITH runs AS NOT MATERIALIZED (
        SELECT cluster, month, account, user_name, run_id, job_id, task_id, job_name, queue, qos, gpu_model,
            state, epoch(start_time) AS started, epoch(finish_time) AS ended, run_seconds AS seconds,
            num_cores::DOUBLE AS cores, num_gpus AS gpus, max_mem_gb AS memory, num_hosts::DOUBLE AS hosts,
            scheduler_account
        FROM job_runs WHERE start_time IS NOT NULL AND finish_time IS NOT NULL
    ), adjusted AS (
        SELECT runs.*, action, adjustments.account AS payer, reason FROM runs JOIN adjustments ON {NAMES_RUN}
        QUALIFY row_number() OVER (PARTITION BY run_id ORDER BY line) = 1
    )
    SELECT *, 'usage' AS kind, 1 AS sign, NULL::VARCHAR AS remark FROM runs
    UNION ALL BY NAME
    SELECT * EXCLUDE (action, payer, reason), action AS kind, -1 AS sign,
        if(action = 'move', concat('Moved to ', payer, ': ', reason), reason) AS remark
    FROM adjusted
    UNION ALL BY NAME
    SELECT * EXCLUDE (action, payer, reason, account, scheduler_account), payer AS account,
        'move' AS kind, 1 AS sign,
        -- The scheduler's word, since a note that changed with a rename would correct a closed month.
        concat('Moved from ', coalesce(scheduler_account, account, 'no account'), ': ', reason) AS remark
    FROM adjusted WHERE action = 'move'
"""

# Each hold is an entry of its own. One of GPUs takes the place of its run's count, and has its own model.
_RUN_AND_HOLD_ENTRIES = f"""
    SELECT * REPLACE (if(run_id IN (SELECT run_id FROM holds WHERE is_gpu), 0, gpus) AS gpus)
    FROM ({_RUN_ENTRIES})
    UNION ALL BY NAME
    SELECT * REPLACE (
        held_seconds AS seconds,
        if(held_seconds < seconds, least(ended, started + held_seconds), ended) AS ended,
        if(gpu_card IS NULL OR contains(gpu_model, ','), gpu_model, NULL) AS gpu_model
    )
    FROM ({_RUN_ENTRIES}) JOIN holds USING (run_id)
"""
# A run has one row of job_billing for each usage factor that it ran under.
_BILLING_ENTRIES = f"""
    SELECT runs.* REPLACE (
        billing.run_seconds AS seconds, epoch(billing.start_time) AS started, epoch(billing.end_time) AS ended
    ), '{BILLING}' AS hold, billing.billing * billing.usage_factor AS held
    FROM ({_RUN_ENTRIES}) AS runs JOIN job_billing AS billing USING (run_id)
"""
_NO_ENTRIES = """
    SELECT NULL::VARCHAR AS reservation, NULL::VARCHAR AS hold, NULL::DOUBLE AS held,
        NULL::DOUBLE AS held_units, NULL::VARCHAR AS gpu_type, NULL::VARCHAR AS gpu_card
    WHERE false
"""

# A day's idle core-hours and GPU-hours are charged like that many cores and GPUs held for one hour.
_IDLE_ENTRIES = f"""
    WITH idle AS (
        SELECT cluster, month, reservation_id, generation, date,
            greatest(epoch(min(hour)), epoch(date::TIMESTAMPTZ)) AS started,
            least(epoch(max(hour)) + 3600, epoch((date + 1)::TIMESTAMPTZ)) AS ended,
            sum(idle_core_hours::DECIMAL(38, 10))::DOUBLE AS cores,
            sum(idle_gpu_hours::DECIMAL(38, 10))::DOUBLE AS gpus
        FROM reservation_hourly GROUP BY cluster, month, reservation_id, generation, date
    ), owned AS (
        SELECT reservations.* REPLACE (coalesce(new_name, owner) AS owner)
        FROM reservations LEFT JOIN month_names ON old_name = owner
    ), usual AS (
        SELECT cluster, coalesce(new_name, scheduler_user, user_name) AS owner, account
        FROM job_runs LEFT JOIN month_names ON old_name = coalesce(scheduler_user, user_name)
        WHERE account IS NOT NULL AND month IN (SELECT month FROM reservation_hourly)
            AND coalesce(new_name, scheduler_user, user_name) IN (SELECT owner FROM owned)
        GROUP BY cluster, owner, account
        QUALIFY row_number() OVER (
            PARTITION BY cluster, owner ORDER BY sum((num_cores * run_seconds)::HUGEINT) DESC, account
        ) = 1
    )
    SELECT cluster, owner AS user_name, queue, coalesce(name, reservation_id) AS reservation,
        coalesce(
            payers[cluster || '/' || reservation_id], payers[cluster || '/' || name],
            payers[reservation_id], payers[name], owned.account,
            nullif(regexp_extract(authorized_accounts, '^\\+?([^-,][^,]*)$', 1), ''), usual.account
        ) AS account,
        started, ended, 3600 AS seconds, cores, gpus, '{IDLE}' AS state, 'idle_reservation' AS kind, 1 AS sign
    FROM idle JOIN owned USING (cluster, reservation_id, generation)
    LEFT JOIN usual USING (cluster, owner)
    CROSS JOIN reservation_accounts
"""

# A run is split into periods at one rate. Rounding the running total makes the periods add up to the run.
_ITEMS = """
    WITH periods AS (
        SELECT entries.*, resource, rate, note, rate_entry,
            greatest(started, since) AS low, least(ended, until) AS high,
            CASE WHEN entries.hold IS NOT NULL THEN if(is_per_unit, held_units, held)
                WHEN resource = 'core_hour' THEN cores WHEN resource = 'gpu_hour' THEN gpus
                WHEN resource = 'memory_gb_hour' THEN memory ELSE hosts END AS allocated,
            allocated * seconds * 1000 AS whole,
            round(if(high = ended, whole, whole * (high - started) / (ended - started)))
                - round(if(low = started, 0, whole * (low - started) / (ended - started))) AS thousandths,
            CASE WHEN rate IS NULL THEN note
                WHEN whole IS NULL THEN {no_quantity}
                WHEN kind = 'idle_reservation' AND entries.account IS NULL
                    THEN 'Not charged: the reservation has no account'
            END AS why_not
        FROM entries JOIN tariffs ON {same_selection}
        WHERE started < until AND (ended > since OR started >= since)
    )
    SELECT account, user_name, cluster, kind, resource, if(why_not IS NULL, rate, NULL) AS rate,
        {currency} AS currency, nullif(concat_ws('; ', remark, why_not), '') AS note,
        to_timestamp(low) AS start_time, to_timestamp(high) AS end_time, run_id, reservation,
        job_id, task_id, job_name, queue, if(run_id IS NULL, NULL, allocated) AS allocated, rate_entry,
        (sign * thousandths)::HUGEINT::DECIMAL(35, 0) * 0.001 AS resource_seconds,
        NULL::DECIMAL(38, 6) AS amount
    FROM periods
    -- Many logs never mention GPUs or memory, so an unknown amount of these is listed only if it has a price.
    WHERE thousandths > 0
        OR (whole IS NULL AND coalesce(seconds, 1) > 0 AND sign > 0 AND (rate > 0 OR resource = 'core_hour'))
    UNION ALL BY NAME
    SELECT *, 'credit' AS kind, {currency} AS currency FROM credits
"""


@dataclass(frozen=True)
class ChargeInputs:
    """Everything that a month's charges depend on."""

    month: str
    zone: str
    currency: str
    rates: list[Rate]
    runs: list[Part]
    resources: list[Part]
    billing: list[Part]
    # False for a month that was closed when every run still paid for `num_gpus` of its `gpu_model`.
    splits_gpus: bool
    adjustments: list[Adjustment]
    reservation_hours: list[Part]
    reservations: list[Part]
    reservation_accounts: dict[str, str]
    aliases: Sequence[Alias] = ()
    # For a closed month: the renamed accounts that keep the rates of their old names.
    priced_as_before: Sequence[str] = ()
    pseudonyms: RetentionPseudonyms = NO_PSEUDONYMS


def create_items(connection: duckdb.DuckDBPyConnection, inputs: ChargeInputs) -> None:
    """Creates the view `items`, with ITEM_KEY, ITEM_DETAILS, resource_seconds and a credit's amount.

    The connection must be in the site's time zone.
    """
    card = RateCard(inputs.rates, inputs.month, inputs.zone)
    attach_parts(connection, "job_runs", inputs.runs)
    attach_parts(connection, "reservation_hourly", inputs.reservation_hours)
    attach_parts(connection, "reservations", inputs.reservations)
    connection.register("adjustments", job_adjustments(inputs.adjustments))
    payers = pa.array([list(inputs.reservation_accounts.items())], pa.map_(pa.string(), pa.string()))
    connection.register("reservation_accounts", pa.table({"payers": payers}))
    credits = [
        {"cluster": row.cluster, "account": row.account, "note": row.reason, "amount": -row.amount}
        for row in inputs.adjustments
        if row.amount
    ]
    connection.register("typed_credits", pa.Table.from_pylist(credits, _CREDITS))
    attach_aliases(connection, inputs.aliases)
    names = inputs.pseudonyms.names_in(inputs.month)
    connection.register("month_names", pa.table([list(names), list(names.values())], schema=_MONTH_NAMES))
    start = str(month_span(inputs.month, inputs.zone)[0])
    connection.execute(f"""
        CREATE TEMP VIEW credits AS
        SELECT * REPLACE ({present_name("account", "account", "credit.cluster", start)} AS account)
        FROM typed_credits AS credit
    """)

    named = {name: card.named(name) for name in SELECTORS} | {"state": [*WAIVERS, IDLE]}
    keys = {name: _if_among(name, values) for name, values in named.items()}
    has_holds = create_holds(connection, inputs.resources, card, inputs.splits_gpus)
    if has_holds or inputs.billing:
        keys["hold"] = "coalesce(hold, '')"
        keys |= {name: _if_among(name, named["gpu_model"]) for name in ("gpu_type", "gpu_card")}
    sources = [_RUN_AND_HOLD_ENTRIES if has_holds else _RUN_ENTRIES, _NO_ENTRIES]
    if inputs.billing:
        attach_parts(connection, "job_billing", inputs.billing)
        sources.append(_BILLING_ENTRIES)
    if inputs.reservation_hours:
        sources.append(_IDLE_ENTRIES)
    entries = " UNION ALL BY NAME ".join(f"({source})" for source in sources)
    if inputs.aliases:
        entries = _renamed(entries)
    if inputs.priced_as_before:
        old = f"scheduler_account IN ({', '.join(map(literal, inputs.priced_as_before))})"
        keys["account"] = _if_among(f"if({old}, scheduler_account, account)", named["account"])
    connection.execute(f"""
        CREATE TEMP VIEW entries AS SELECT *, {", ".join(f"{sql} AS by_{name}" for name, sql in keys.items())}
        FROM ({entries})
    """)
    kinds = connection.sql(
        f"SELECT DISTINCT {', '.join(f'by_{name} AS {name}' for name in keys)} FROM entries"
    )
    tariffs = [row for kind in kinds.to_arrow_table().to_pylist() for row in _tariff_rows(card, kind)]
    connection.register("tariffs", pa.Table.from_pylist(tariffs, _TARIFFS))
    same = " AND ".join(f"by_{name} = tariffs.{name}" for name in keys)
    items = _ITEMS.format(
        same_selection=same, currency=literal(inputs.currency), no_quantity=literal(NO_QUANTITY)
    )
    connection.execute(f"CREATE TEMP VIEW items AS {items}")


def _renamed(entries: str) -> str:
    """Runs have their present names already. A reservation and the payer of a moved run do not."""
    account = present_name("account", "account", "entry.cluster", "started")
    user = present_name("user", "user_name", "entry.cluster", "started")
    is_typed = "kind = 'idle_reservation' OR (kind = 'move' AND sign > 0)"
    return f"""
        WITH entry AS NOT MATERIALIZED ({entries})
        FROM entry WHERE NOT ({is_typed})
        UNION ALL
        SELECT * REPLACE (
            {account} AS account, if(run_id IS NULL, {user}, user_name) AS user_name,
            account AS scheduler_account
        )
        FROM entry WHERE {is_typed}
    """


def _tariff_rows(card: RateCard, kind: dict[str, str]) -> list[dict[str, Any]]:
    hold = PricedHold(kind["hold"], kind["gpu_type"], kind["gpu_card"]) if kind.get("hold") else None
    tariffs = card.tariffs(tuple(kind[name] for name in SELECTORS), kind["state"], hold)
    return [kind | tariff._asdict() for tariff in tariffs]


def _if_among(name: str, values: list[str]) -> str:
    column = f"lower({name})" if name == "gpu_model" else name
    return f"if({column} IN ({', '.join(map(literal, values))}), {column}, '')" if values else "''"
