"""Works out which mail is due, and words it."""

import json
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from decimal import Decimal
from functools import partial
from typing import Any

from corehours.accounting.advice.listing import changes, reasons
from corehours.accounting.billing.contacts import Contacts
from corehours.accounting.billing.documents import file_stem, render
from corehours.accounting.billing.money import shown, shown_totals
from corehours.accounting.billing.monthly_charges import MonthlyCharges
from corehours.accounting.organisation.names import load_names
from corehours.core.months import days_of, local_time, month_of
from corehours.core.settings.mail import mail_address
from corehours.core.site import Site
from corehours.store.catalogue import Catalogue
from corehours.store.erasures import load_erasures
from corehours.store.parquet import read_parts

Row = dict[str, Any]
# Switching mail on must not send the statements of past years.
_STATEMENT_DAYS = timedelta(days=31)
_ADVISED = 5


@dataclass(frozen=True)
class Letter:
    kind: str
    recipient: str
    # What it is about, such as an allocation. With `step`, it tells this letter from all others.
    topic: tuple[str, ...]
    subject: str
    paragraphs: Sequence[str]
    step: Mapping[str, float] = field(default_factory=dict)
    # Says whether an earlier letter on the topic, with that `step`, has made this one needless.
    is_covered_by: Callable[[Mapping[str, float]], bool] = lambda _: True
    # The name of an HTML file, and a function that makes its content.
    attachment: tuple[str, Callable[[], bytes]] | None = None
    # The month whose closing makes it due.
    month: str | None = None


def letters_due(site: Site, tables: Catalogue, warn: Callable[[str], None]) -> Iterator[Letter]:
    """Includes those that have been sent already."""
    contacts = Contacts(site, tables)
    yield from _notices(site, tables, contacts)
    if site.settings.mail.statements:
        yield from _statements(site, tables, contacts)
    if site.settings.mail.advice:
        yield from _advice(site, tables, warn)


def _notices(site: Site, tables: Catalogue, contacts: Contacts) -> Iterator[Letter]:
    endings = defaultdict(list)
    for line in read_parts("allocation_ledger", tables.parts("allocation_ledger")).to_pylist():
        if line["kind"] in ("expiry", "carry_out") and line["is_future"]:
            endings[line["entry"], line["measure"]].append(line)
    for row in read_parts("budgets", tables.parts("budgets")).to_pylist():
        if row["used"] is None:
            continue
        today = local_time(row["as_of"].timestamp(), site.settings.timezone).date()
        if row["first_date"] <= today <= row["last_date"]:
            for recipient in contacts.of(row["account"], row["first_date"], today):
                yield from _threshold_notice(site, row, today, recipient)
                yield from _expiry_notices(site, row, endings[row["entry"], row["measure"]], today, recipient)


def _standing(row: Row, today: date) -> str:
    left = f"{shown(row['remaining'])} are left" if row["remaining"] > 0 else "Nothing is left"
    where = f" on {row['cluster']}" if row["cluster"] else ""
    return (
        f"As of {today}, the account {row['account']} has used {shown(row['used'])} of its "
        f"{shown(row['budget'])} {row['unit']}{where}. {left}."
    )


def _topic(row: Row, day: date) -> tuple[str, ...]:
    return row["account"].casefold(), row["cluster"] or "", row["unit"], day.isoformat()


def _threshold_notice(site: Site, row: Row, today: date, recipient: str) -> Iterator[Letter]:
    """Of several thresholds that are passed at once, only the highest is sent."""
    if not (passed := [limit for limit in site.settings.mail.thresholds if row["used_percent"] >= limit]):
        return
    threshold, budget = max(passed), float(row["budget"])

    def is_covered_by(earlier: Mapping[str, float]) -> bool:
        # After a top-up, a threshold can be reached once more.
        is_same = earlier["budget"] >= budget or earlier["used"] >= threshold / 100 * budget
        return earlier["threshold"] >= threshold and is_same

    paragraphs = [_standing(row, today), f"The allocation ends on {row['last_date']}."]
    if row["run_out_date"] and row["remaining"] > 0:
        paragraphs[1] += f" At the present rate it is likely to run out on {row['run_out_date']}."
    yield Letter(
        "threshold",
        recipient,
        _topic(row, row["first_date"]),
        f"{row['account']} has used {int(row['used_percent'])}% of its allocation in {row['unit']}",
        paragraphs,
        {"threshold": threshold, "used": float(row["used"]), "budget": budget},
        is_covered_by,
    )


def _expiry_notices(
    site: Site, row: Row, endings: list[Row], today: date, recipient: str
) -> Iterator[Letter]:
    for day in sorted({line["date"] for line in endings}):
        if not (near := [days for days in site.settings.mail.expiry_days if (day - today).days <= days]):
            continue
        lost, carried = (
            -sum(
                (
                    Decimal(line["amount"] or 0)
                    for line in endings
                    if (line["date"], line["kind"]) == (day, kind)
                ),
                Decimal(0),
            )
            for kind in ("expiry", "carry_out")
        )
        outlook = f"An allocation ends on {day}."
        if lost > 0:
            outlook += f" If nothing more is used, {shown(lost)} {row['unit']} will expire."
        if carried > 0:
            outlook += f" Up to {shown(carried)} {row['unit']} will be carried over to the next award."
        yield Letter(
            "expiry",
            recipient,
            _topic(row, day),
            f"An allocation of {row['account']} ends on {day}",
            [_standing(row, today), outlook],
            {"days": min(near)},
            partial(_is_as_near, min(near)),
        )


def _is_as_near(days: int, earlier: Mapping[str, float]) -> bool:
    return earlier["days"] <= days


def _statements(site: Site, tables: Catalogue, contacts: Contacts) -> Iterator[Letter]:
    earliest = (local_time(time.time(), site.settings.timezone).date() - _STATEMENT_DAYS).isoformat()
    for part in tables.parts("closed_months"):
        head = json.loads(read_parts("closed_months", [part])["letterhead"][0].as_py())
        if not part.month or head["closed_on"] < earliest:
            continue
        charges, days = MonthlyCharges(site, part.month, tables), days_of(part.month)
        # A unit that is also an account gets the unit's statement, which includes the account's charges.
        for statement in {statement.name: statement for statement in charges.statements()}.values():
            total = shown_totals(statement.totals)
            text = f"The charges of {statement.name} for {part.month} are {total}. The statement is attached."
            for recipient in contacts.of(statement.name, days[0], days[-1]):
                yield Letter(
                    "statement",
                    recipient,
                    (statement.name, part.month),
                    f"Statement of {statement.name} for {part.month}: {total}",
                    [text],
                    attachment=(
                        f"{part.month}-{file_stem(statement.name)}.html",
                        partial(render, statement, "html"),
                    ),
                    month=part.month,
                )


def _advice(site: Site, tables: Catalogue, warn: Callable[[str], None]) -> Iterator[Letter]:
    settings, by_user = site.settings.mail, defaultdict(list)
    erased = load_erasures(site).pseudonyms
    for row in read_parts("request_advice", tables.parts("request_advice")).to_pylist():
        if row["user_name"] and row["user_name"] not in erased and row["saving"] and changes(row):
            by_user[row["user_name"]].append(row)
    people = load_names(site.settings.names).people
    now = max((facts["now"] or 0 for facts in tables.notes["clusters"].values()), default=0)
    for user, rows in sorted(by_user.items()):
        if sum(row["saving"] for row in rows) < settings.advice_core_hours:
            continue
        try:
            listed = people.get(user, (None, None))[1]
            recipient = listed or mail_address((settings.user_address or "").replace("{user}", user))
        except ValueError as error:
            warn(
                f"the user {user!r} gets no advice: {error}. Correct user_address under [mail], or give the "
                "user an address in the file of names"
            )
            continue
        paragraphs = [
            f"Some recurring jobs of {user} ask for more than they use. Smaller requests start sooner."
        ]
        for row in sorted(rows, key=lambda row: -row["saving"])[:_ADVISED]:
            work = (
                f"For jobs like {row['last_job_id']} ({row['name_pattern'] or 'no name'}) on {row['cluster']}"
            )
            paragraphs.append(f"{work}, ask for {'; '.join(changes(row))}. {reasons(row)}")
            paragraphs += [f"    {row['flags']}"] if row["flags"] else []
        topic = (user, month_of(now, site.settings.timezone))
        yield Letter("advice", recipient, topic, f"The jobs of {user} could ask for less", paragraphs)
