"""Warnings about a site's rates, budgets and adjustments."""

import difflib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

import pyarrow as pa

from corehours.accounting.billing.adjustments import NAMES_RUN, job_adjustments, load_adjustments
from corehours.accounting.billing.lines import Line
from corehours.accounting.billing.money import shown
from corehours.accounting.organisation.spellings import Spellings
from corehours.accounting.resources.checks import names_held
from corehours.core.amounts import UNSIZED_GPU_PARTS
from corehours.core.errors import InputError
from corehours.core.settings.base import ANY_NAME
from corehours.core.settings.billing import SELECTORS
from corehours.core.settings.site import Settings
from corehours.core.words import counted, listed
from corehours.engine.remembered import distinct_values, remembered_rows, rows_of_each_month
from corehours.store.catalogue import Catalogue, parts_by_month
from corehours.store.erasures import NOBODY, Erasures

# Runs of one job number that were submitted further apart than this are different jobs.
_SAME_JOB_SECONDS = 60 * 86400
_BILLING_GAPS = """
    SELECT cluster, count(*) FILTER (billing IS NULL AND run_seconds > 0),
        list(DISTINCT qos ORDER BY qos) FILTER (usage_factor_is_assumed AND billing > 0)
    FROM job_billing GROUP BY cluster
"""
_ADJUSTED_RUNS = f"""
    SELECT line, min(winner), user_name, epoch(min(submit_time)), epoch(max(submit_time))
    FROM (
        SELECT line, user_name, submit_time, min(line) OVER (PARTITION BY run_id) AS winner
        FROM job_runs AS runs JOIN adjustments ON {NAMES_RUN} WHERE start_time IS NOT NULL
    ) GROUP BY line, user_name
"""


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
        values = distinct_values(tables, "job_runs", column)
        known = {value.lower() if column == "gpu_model" else value for value in values}
        if column == "account":
            known |= _accounts(tables)
        if column == "gpu_model":
            held = (
                names for resource, *names in names_held(tables) if resource in ("gpu", *UNSIZED_GPU_PARTS)
            )
            known |= {name.lower() for names in held for name in names if name}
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
    unknown_runs: Counter[str] = Counter()
    assumed_for: dict[str, set[str]] = defaultdict(set)
    for cluster, runs, names in rows_of_each_month(_BILLING_GAPS, tables, "job_billing"):
        unknown_runs[cluster] += runs
        assumed_for[cluster].update(names or ())
    for cluster, unknown in sorted(unknown_runs.items()):
        if cluster not in settings.clusters or settings.clusters[cluster].scheduler != "slurm":
            continue
        if unknown:
            yield (
                f"{cluster}: the billing of {counted(unknown, 'run')} is unknown; add AllocTRES to the "
                "dumps, or add the output of `scontrol show partition`, which has the weights"
            )
        if assumed := sorted(assumed_for[cluster], key=str):
            yield (
                f"{cluster}: a usage factor of 1 is assumed for the QOS {listed(assumed)}; add the output of "
                "`sacctmgr -P show qos format=Name,UsageFactor`"
            )


def _names_never_held(settings: Settings, tables: Catalogue) -> Iterator[str]:
    features = {entry: budget.license for entry, budget in enumerate(settings.budgets, 1) if budget.license}
    if not features and not any(rate.license_hour or rate.resource_hour for rate in settings.rates):
        return
    held = names_held(tables)
    licences = {name for resource, name, _ in held if resource == "license"}
    resources = {resource for resource, *_ in held}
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


def _hint(value: str, known: set[str]) -> str:
    close = difflib.get_close_matches(value.lower(), sorted(known), 1)
    return f"; did you mean {close[0]}?" if close else "; check its spelling"


def _accounts(tables: Catalogue) -> set[str]:
    columns = (("usage_daily", "account"), ("share_trees", "name"), ("organisation", "account"))
    return {name for table, column in columns for name in distinct_values(tables, table, column)}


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


def _adjusted_runs(
    adjustments: pa.Table, tables: Catalogue
) -> dict[int, tuple[set[int], set[str], set[float]]]:
    """By line: the first lines that name its runs, and those runs' users and submit times."""
    found: dict[int, tuple[set[int], set[str], set[float]]] = defaultdict(lambda: (set(), set(), set()))
    for parts in parts_by_month(tables.parts("job_runs")).values():
        read = {"job_runs": parts, "adjustments": adjustments}
        for line, winner, user, *times in remembered_rows(_ADJUSTED_RUNS, read):
            winners, users, submits = found[line]
            winners.add(winner)
            users |= {user} - {None}
            submits |= set(times) - {None}
    return found


def adjustment_problems(settings: Settings, tables: Catalogue, erasures: Erasures = NOBODY) -> list[str]:
    """Lists the adjustments that cannot be read, and those that may not do what was meant."""
    adjustments = load_adjustments(settings, Spellings(tables.parts("usage_daily")))
    causes: dict[int, str] = {}
    if any(row.job for row in adjustments.rows):
        matches = _adjusted_runs(job_adjustments(adjustments.rows), tables)
        for row in (row for row in adjustments.rows if row.job):
            winners, users, submits = matches[row.line]
            if not winners:
                when = f" in {row.month}" if row.month else ""
                causes[row.line] = (
                    f"no job {row.job} started on {row.cluster}{when}; check the job's number, its cluster "
                    "and the month"
                )
            elif (winner := min(winners)) != row.line:
                causes[row.line] = (
                    f"job {row.job} is adjusted on line {winner} already, and that line takes precedence; "
                    "remove one of the two"
                )
            elif len(users) > 1 or (submits and max(submits) - min(submits) > _SAME_JOB_SECONDS):
                causes[row.line] = (
                    f"several jobs have the number {row.job}, and all of them are adjusted; give the month "
                    "in which the right one started"
                )
    if payees := [row for row in adjustments.rows if row.account]:
        known = _accounts(tables)
        for row in payees:
            if row.account and row.account not in known:
                causes[row.line] = _unknown_account(row.account, erasures)
    doubts = (InputError(causes[line], line, str(settings.billing.adjustments)) for line in sorted(causes))
    return [*(f"{problem} (left out)" for problem in adjustments.problems), *map(str, doubts)]
