"""Builds the charges and the budgets. A site with no rates, closed months, budgets or awards has no tasks."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import pyarrow as pa

from corehours.accounting.billing.adjustments import load_adjustments
from corehours.accounting.billing.awards import load_awards
from corehours.accounting.billing.budgets import SOURCES, plan_budgets
from corehours.accounting.billing.closed import TABLES, ClosedMonth, load_closed
from corehours.accounting.billing.corrections import accounts_billed, find_corrections
from corehours.accounting.billing.erased import Withheld, erased_letterhead
from corehours.accounting.billing.lines import job_rows, lines_of
from corehours.accounting.billing.monthly_spending import plan_spending
from corehours.accounting.billing.pricing import ChargeInputs, create_items
from corehours.accounting.billing.rates import as_recorded, rates_of_month
from corehours.accounting.billing.tres import billing_inputs, job_billing
from corehours.accounting.organisation.aliases import load_aliases
from corehours.accounting.organisation.pseudonyms import load_pseudonyms
from corehours.accounting.organisation.spellings import Spellings
from corehours.core.database import connect
from corehours.core.months import add_months
from corehours.core.settings.retention import first_month_kept
from corehours.engine.state import State
from corehours.engine.step import Outputs, Step, Task
from corehours.schemas import contract
from corehours.schemas.arrow import arrow_schema
from corehours.store.catalogue import Key, Part, parts_by_month
from corehours.store.encoding import ROW_GROUP
from corehours.store.parquet import read_parts, scan_parts

_PENDING = ("pending_corrections", "pending_job_corrections")
_SOURCES = ("job_runs", "job_resources", "job_billing", "usage_daily", "reservations", "reservation_hourly")


def open_month(inputs: ChargeInputs, corrections: list[Part], job_corrections: list[Part]) -> Outputs:
    connection = connect(inputs.zone)
    create_items(connection, inputs)
    lines = [{**line, "is_correction": False} for line in lines_of(connection, inputs.pseudonyms)]
    job_columns = contract("pending_job_corrections").names
    return {
        "charges": [
            pa.Table.from_pylist(lines, arrow_schema("charges")),
            read_parts("pending_corrections", corrections),
        ],
        "job_charges": chain(
            job_rows(connection, "items"), scan_parts(job_corrections, job_columns, ROW_GROUP)
        ),
    }


def closed_month(closed: ClosedMonth, withheld: Withheld) -> Outputs:
    lines, jobs = (closed.files[table] for table in TABLES)
    rows = {"charges": withheld.line_table(lines, jobs), "job_charges": withheld.job_rows(jobs)}
    letterhead = erased_letterhead(closed.letterhead, withheld.erasures)
    return {**rows, "closed_months": {"letterhead": [json.dumps(letterhead)]}}


class _Sources:
    def __init__(self, state: State) -> None:
        self.state, self.settings = state, state.settings
        is_on = bool(self.settings.rates)
        accounts, payers = Spellings(state.parts("usage_daily")), self.settings.billing.reservation_accounts
        self.rates = as_recorded(self.settings.rates, accounts)
        self.adjustments = load_adjustments(self.settings, accounts).rows if is_on else []
        self.aliases = load_aliases(self.settings, state.erasures).aliases if is_on else []
        self.pseudonyms = load_pseudonyms(self.settings, state.erasures, state.parts("job_runs"))
        self.payers = {reservation: accounts.one(name) for reservation, name in payers.items()}
        self.runs = state.by_month_reached(self._parts("job_runs"), "finish_time") if is_on else {}
        self.resources = {(part.cluster, part.month): part for part in self._parts("job_resources")}
        self.billing = {(part.cluster, part.month): part for part in self._parts("job_billing")}
        self.reservations: list[Part] = []
        self.reservation_hours: dict[str, list[Part]] = {}
        if any(rate.charge_idle_reservations for rate in self.settings.rates):
            self.reservations = self._parts("reservations")
            self.reservation_hours = parts_by_month(self._parts("reservation_hourly"))

    def _parts(self, table: str) -> list[Part]:
        return [part for part in self.state.parts(table) if part.cluster in self.settings.clusters]

    def months(self) -> set[str]:
        credited = (row.month or "" for row in self.adjustments if row.action == "credit")
        return {*self.runs, *self.reservation_hours, *credited}

    def inputs(self, month: str, splits_gpus: bool = True) -> ChargeInputs:
        billing, hours = self.settings.billing, self.reservation_hours.get(month, [])
        runs = self.runs.get(month, [])
        filed = dict.fromkeys((part.cluster, part.month) for part in runs)
        rates = rates_of_month(self.rates, month)
        prices_billing = any(rate.billing_hour is not None for rate in rates)
        renamed = self.state.erasures.as_of(month).renamed
        return ChargeInputs(
            month,
            self.state.zone,
            billing.currency,
            rates,
            runs,
            [self.resources[key] for key in filed if key in self.resources],
            [self.billing[key] for key in filed if key in self.billing and prices_billing],
            splits_gpus,
            # The file may still have an erased name, which closed months no longer show.
            [
                replace(row, account=row.account and renamed(row.account), reason=renamed(row.reason))
                for row in self.adjustments
                if row.may_touch(month)
            ],
            hours,
            self.reservations if hours else [],
            self.payers if hours else {},
            self.aliases,
            pseudonyms=self.pseudonyms,
        )

    def inputs_of_closed(self, closed: ClosedMonth) -> ChargeInputs:
        """An account keeps its price if it has only been renamed, or merged into one with other rates."""
        inputs = self.inputs(closed.month, closed.letterhead.get("splits_gpus", False))
        accounts = [alias for alias in self.aliases if alias.kind == "account"]
        billed = accounts_billed(closed.files["charges"]) if accounts else set()
        then = {rate["account"] for rate in closed.letterhead["rates"]}
        now = {r.account for r in inputs.rates}
        as_before = {
            alias.old_name
            for alias in accounts
            if alias.old_name in billed
            and (alias.old_name in now or (alias.old_name not in then and alias.new_name in then))
        }
        return replace(inputs, priced_as_before=sorted(as_before))

    def withheld(self, month: str) -> Withheld:
        is_old = month < first_month_kept(self.settings.retention.text_months, self.state.zone)
        return Withheld(self.state.erasures.as_of(month), is_old, self.pseudonyms)


def _plan_billing(state: State) -> Iterator[Task]:
    settings = state.settings
    if (
        settings.prices_billing
        or any(budget.billing_hours for budget in settings.budgets)
        or any(award.measure == "billing_hours" for award in load_awards(settings).rows)
    ):
        for cluster in settings.clusters:
            for inputs in billing_inputs(state, cluster):
                yield Task(Key(cluster, inputs.runs.month), job_billing, {"inputs": inputs})


def _plan_corrections(state: State) -> Iterator[Task]:
    if closed := load_closed(state.site, state.staged):
        sources = _Sources(state)
        for month in closed:
            billed = [other for other in closed.values() if month in (other.month, *other.corrects)]
            lines, jobs = ([other.files[table] for other in billed] for table in TABLES)
            arguments = {
                "inputs": sources.inputs_of_closed(closed[month]),
                "billed_lines": lines,
                "billed_jobs": jobs,
                "present_names": state.settings.present_names,
                "withheld": sources.withheld(month),
            }
            yield Task(Key(None, month), find_corrections, arguments)


def _plan_charges(state: State) -> Iterator[Task]:
    closed, sources = load_closed(state.site, state.staged), _Sources(state)
    landing: dict[str, dict[str, list[Part]]] = defaultdict(lambda: defaultdict(list))
    if closed:
        for table in _PENDING:
            for part in state.parts(table):
                # A correction goes into the first open month after the one that it corrects.
                month = part.month or ""
                while month in closed:
                    month = add_months(month, 1)
                landing[month][table].append(part)
    for month in sorted({*sources.months(), *closed, *landing}):
        if month in closed:
            frozen = {"closed": closed[month], "withheld": sources.withheld(month)}
            yield Task(Key(None, month), closed_month, frozen)
        else:
            lines, jobs = (landing[month][table] for table in _PENDING)
            arguments = {"inputs": sources.inputs(month), "corrections": lines, "job_corrections": jobs}
            yield Task(Key(None, month), open_month, arguments)


STEPS = (
    Step("job_billing", ("job_billing",), ("job_runs", "share_settings"), _plan_billing, optional=True),
    Step(
        "pending_corrections",
        _PENDING,
        _SOURCES,
        _plan_corrections,
        feeds_later_months=True,
        optional=True,
        version=2,
    ),
    Step(
        "charges",
        (*TABLES, "closed_months"),
        (*_SOURCES, *_PENDING),
        _plan_charges,
        optional=True,
        is_switched_on=lambda state: bool(state.settings.rates),
        version=3,
    ),
    Step(
        "spending",
        ("spending_daily", "uncounted_runs"),
        ("charges", "job_charges", "job_runs", "job_billing"),
        plan_spending,
        monthly=False,
        optional=True,
    ),
    Step(
        "budgets",
        ("budgets", "allocation_ledger"),
        SOURCES,
        plan_budgets,
        monthly=False,
        optional=True,
        version=3,
    ),
)
