"""Warnings about a site's rates, budgets and adjustments."""

import difflib
from collections.abc import Iterable, Iterator
from datetime import timedelta

from corehours.accounting.billing.adjustments import NAMES_RUN, job_adjustments, load_adjustments
from corehours.accounting.billing.lines import Line
from corehours.accounting.billing.money import shown
from corehours.accounting.organisation.spellings import Spellings
from corehours.core.amounts import UNSIZED_GPU_PARTS
from corehours.core.database import connect
from corehours.core.errors import InputError
from corehours.core.settings.base import ANY_NAME
from corehours.core.settings.billing import SELECTORS
from corehours.core.settings.site import Settings
from corehours.core.words import counted, listed
from corehours.store.catalogue import Catalogue
from corehours.store.erasures import NOBODY, Erasures
from corehours.store.parquet import attach_parts, read_parts

# Runs of one job number that were submitted further apart than this are different jobs.
_SAME_JOB = timedelta(days=60)


def rate_warnings(settings: Settings, tables: Catalogue, erasures: Erasures = NOBODY) -> Iterator[str]:
    """Warns of a condition that matches no run. If it is misspelt, its runs pay the general price."""
    accounts = Spellings(tables.parts("usage_daily"))
    for column in SELECTORS:
        wanted = {
            entry: value
            for entry, rate in enumerate(settings.rates, 1)
            if (value := rate.selection[SELECTORS.index(column)])
        }
        if column == "cluster" or not wanted:  # The settings themselves refuse an unknown cluster.
            continue
        values = read_parts("job_runs", tables.parts("job_runs"), [column])[column].unique().drop_null()
        known = {value.lower() if column == "gpu_model" else value for value in values.to_pylist()}
        if column == "account":
            known |= _accounts(tables)
        if column == "gpu_model":
            held = (row for row in _held(tables) if row["resource"] in ("gpu", *UNSIZED_GPU_PARTS))
            known |= {word.lower() for row in held for word in (row["name"], row["scheduler_name"]) if word}
        for entry, value in wanted.items():
            if (erased := erasures.person(value)) and erased.pseudonym in known:
                yield (
                    f"rates[{entry}]: its {column} was erased and is now {erased.pseudonym}; write that "
                    "there, or its runs lose this rate"
                )
            elif value not in known and not (column == "account" and accounts.of(value)):
                yield f"rates[{entry}]: no job has had the {column} {value!r}{_hint(value, known)}"
    yield from _names_never_held(settings, tables)


def billing_warnings(settings: Settings, tables: Catalogue) -> Iterator[str]:
    """Warns where Slurm's billing or usage factor had to be done without."""
    if not tables.parts("job_billing"):
        return
    with connect() as connection:
        attach_parts(connection, "job_billing", tables.parts("job_billing"))
        found = connection.execute("""
            SELECT cluster, count(*) FILTER (billing IS NULL AND run_seconds > 0),
                list(DISTINCT qos ORDER BY qos) FILTER (usage_factor_is_assumed AND billing > 0)
            FROM job_billing GROUP BY cluster ORDER BY cluster
        """).fetchall()
    for cluster, unknown, assumed in found:
        if cluster not in settings.clusters or settings.clusters[cluster].scheduler != "slurm":
            continue
        if unknown:
            yield (
                f"{cluster}: the billing of {counted(unknown, 'run')} is unknown; add AllocTRES to the "
                "dumps, or add the output of `scontrol show partition`, which has the weights"
            )
        if assumed:
            yield (
                f"{cluster}: a usage factor of 1 is assumed for the QOS {listed(assumed)}; add the output of "
                "`sacctmgr -P show qos format=Name,UsageFactor`"
            )


def _names_never_held(settings: Settings, tables: Catalogue) -> Iterator[str]:
    features = {entry: budget.license for entry, budget in enumerate(settings.budgets, 1) if budget.license}
    if not features and not any(rate.license_hour or rate.resource_hour for rate in settings.rates):
        return
    held = _held(tables)
    licences = {row["name"] for row in held if row["resource"] == "license"}
    resources = {row["resource"] for row in held}
    for entry, rate in enumerate(settings.rates, 1):
        for name in rate.license_hour or ():
            if name == ANY_NAME and not licences:
                yield (
                    f"rates[{entry}]: no job has held a licence, so license_hour charges nothing; check "
                    "that the scheduler records licences"
                )
            elif name not in (ANY_NAME, *licences):
                yield f"rates[{entry}]: no job has held the licence {name!r}{_hint(name, licences)}"
        for name in sorted(set(rate.resource_hour or ()) - resources):
            hint = " of unknown size" if name in UNSIZED_GPU_PARTS else ""
            yield (
                f"rates[{entry}]: no job has held any {name!r}{hint}, so nothing is charged for it; check "
                "the name"
            )
    for entry, name in features.items():
        if name not in licences:
            yield f"budgets[{entry}]: no job has held the licence {name!r}{_hint(name, licences)}"


def _held(tables: Catalogue) -> list[Line]:
    names = ["resource", "name", "scheduler_name"]
    rows = read_parts("job_resources", tables.parts("job_resources"), names)
    return list(rows.group_by(names).aggregate([]).to_pylist())


def _hint(value: str, known: set[str]) -> str:
    close = difflib.get_close_matches(value.lower(), sorted(known), 1)
    return f"; did you mean {close[0]}?" if close else "; check its spelling"


def _accounts(tables: Catalogue) -> set[str]:
    columns = (("usage_daily", "account"), ("share_trees", "name"), ("organisation", "account"))
    return {
        name
        for table, column in columns
        for name in read_parts(table, tables.parts(table), [column])[column].unique().drop_null().to_pylist()
    }


def _unknown_account(account: str, erasures: Erasures) -> str:
    if erased := erasures.person(account):
        return (
            f"its account was erased and is now {erased.pseudonym}; write that there in place of the old name"
        )
    return f"no job, share tree or organisation knows the account {account!r}; check its spelling"


def budget_name(row: Line) -> str:
    """Where a row of `budgets` was written."""
    return f"the award on line {row['award_line']}" if row.get("award_line") else f"budgets[{row['entry']}]"


def budget_warnings(rows: Iterable[Line], erasures: Erasures = NOBODY) -> Iterator[str]:
    """Warns about rows of `budgets` that are running out. A budget whose period is over is passed over."""
    for row in rows:
        name = budget_name(row)
        if row["status"] == "unknown_account":
            yield f"{name}: {_unknown_account(row['account'], erasures)}"
        elif row["status"] in ("at_risk", "low", "exhausted") and row["as_of"].date() <= row["last_date"]:
            used = (
                f"{shown(row['used'])} of {shown(row['budget'])} {row['unit']} ({row['used_percent']:.0f}%)"
            )
            verb = "ran out" if row["status"] == "exhausted" else "is likely to run out"
            outlook = f", and {verb} on {row['run_out_date']}" if row["run_out_date"] else ""
            yield (
                f"{name}: {row['account']} has used {used}{outlook}; its period ends on {row['last_date']}. "
                "Raise the amount if the account may use more"
            )
        if row.get("unknown_runs") and row["as_of"] and row["as_of"].date() <= row["last_date"]:
            runs = f"{counted(row['unknown_runs'], 'run')} whose records give no quantity"
            yield f"{name}: the {row['unit']} used by {row['account']} leave out {runs}. No action is needed"


def adjustment_problems(settings: Settings, tables: Catalogue, erasures: Erasures = NOBODY) -> list[str]:
    """Lists the adjustments that cannot be read, and those that may not do what was meant."""
    adjustments = load_adjustments(settings, Spellings(tables.parts("usage_daily")))
    causes: dict[int, str] = {}
    if any(row.job for row in adjustments.rows):
        with connect() as connection:
            attach_parts(connection, "job_runs", tables.parts("job_runs"), "runs")
            connection.register("adjustments", job_adjustments(adjustments.rows))
            found = connection.execute(f"""
                SELECT line, min(winner), count(DISTINCT user_name), max(submit_time) - min(submit_time)
                FROM (
                    SELECT line, user_name, submit_time, min(line) OVER (PARTITION BY run_id) AS winner
                    FROM runs JOIN adjustments ON {NAMES_RUN} WHERE start_time IS NOT NULL
                ) GROUP BY line
            """).fetchall()
        matches = {line: facts for line, *facts in found}
        for row in (row for row in adjustments.rows if row.job):
            winner, users, apart = matches.get(row.line, (None, 0, None))
            if winner is None:
                when = f" in {row.month}" if row.month else ""
                causes[row.line] = (
                    f"no job {row.job} started on {row.cluster}{when}; check the job's number, its cluster "
                    "and the month"
                )
            elif winner != row.line:
                causes[row.line] = (
                    f"job {row.job} is adjusted on line {winner} already, and that line takes precedence; "
                    "remove one of the two"
                )
            elif users > 1 or (apart and apart > _SAME_JOB):
                causes[row.line] = (
                    f"several jobs have the number {row.job}; give the month that it started in"
                )
    if payees := [row for row in adjustments.rows if row.account]:
        known = _accounts(tables)
        for row in payees:
            if row.account and row.account not in known:
                causes[row.line] = _unknown_account(row.account, erasures)
    doubts = (InputError(causes[line], line, str(settings.billing.adjustments)) for line in sorted(causes))
    return [*(f"{problem} (left out)" for problem in adjustments.problems), *map(str, doubts)]
