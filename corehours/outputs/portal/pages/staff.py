"""The pages that only staff see."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Any
from urllib.parse import unquote

from flask import Blueprint, abort, request, url_for
from flask.typing import ResponseReturnValue

from corehours.accounting.cost.rules import currency_of
from corehours.accounting.metrics.periods import Days
from corehours.accounting.reservations.summary import WASTE_TABLES, waste_of_reservations
from corehours.core import words
from corehours.core.database import literal
from corehours.core.months import day_start
from corehours.core.periods import parse_day
from corehours.outputs.operations.status import status_lines
from corehours.outputs.portal import blocks
from corehours.outputs.portal.page import (
    Block,
    Cell,
    FormField,
    PortalPage,
    period_arguments,
    period_inputs,
    show,
    this_page,
)
from corehours.outputs.portal.visit import visit

routes = Blueprint("staff", __name__)
_NO_USAGE = "Nothing was used in these days. Try a longer period."


@routes.before_request
def _only_staff() -> None:
    if not visit().identity.is_staff:
        abort(404)


def _page(title: str, days: Days, *inputs: FormField) -> PortalPage:
    return PortalPage(title, f"{words.days(*days)}.", [*inputs, *period_inputs(days)])


def _cluster_choice(known: list[str]) -> tuple[str, FormField]:
    name = request.args.get("cluster") or next(iter(known), "")
    if name not in known and known:
        abort(404)
    return name, FormField("cluster", "Cluster", name, options={"": [(one, one) for one in known]})


@routes.get("/clusters")
def clusters() -> ResponseReturnValue:
    own, tables = visit(), visit().tables()
    days = own.chosen_days(30, tables)
    page = _page("Clusters", days)
    page.figures = blocks.headline(tables, "core_hours,gpu_hours,active_users,runs,wait_p50_hours", days)
    answer = own.figures(
        tables, "core_hours,core_percent_used,gpu_hours,runs,wait_p50_hours", "cluster", days
    )
    listed = blocks.table_block(
        "Each cluster",
        answer,
        lambda row: url_for("staff.queues", cluster=row[0], **period_arguments(days)),
        empty=_NO_USAGE,
    )
    quiet = [name for name in own.published.clusters if name not in {row[0] for row in answer.rows}]
    listed.links = [(name, url_for("staff.queues", cluster=name)) for name in quiet]
    listed.links_label = "With no usage in these days:"
    page.blocks = [blocks.over_time("Core-hours", tables, "core_hours", "cluster", days), listed]
    return show(page)


@routes.get("/queues")
def queues() -> ResponseReturnValue:
    own = visit()
    name, choice = _cluster_choice(own.published.clusters)
    tables = own.tables()
    days = own.chosen_days(30, tables, name)
    page, where = _page(f"Queues of {name}", days, choice), {"cluster": name}
    page.figures = blocks.headline(
        tables, "core_hours,core_percent_used,runs,wait_p50_hours", days, where=where
    )
    waits = "runs,wait_p50_hours,wait_p90_hours"
    page.blocks = [blocks.over_time("Core-hours", tables, "core_hours", "queue", days, where=where)]
    for title, by in (("Each queue", "queue"), ("By the job's cores", "jobsize")):
        answer = own.figures(tables, f"core_hours,{waits}", by, days, where=where)
        link = partial(_accounts_link, days, name, by)
        page.blocks.append(blocks.table_block(title, answer, link, empty=_NO_USAGE))
    return show(page)


def _accounts_link(days: Days, cluster: str, by: str, row: Sequence[Any]) -> str:
    return blocks.explore_link(days, "account", None, cluster=cluster, **{by: row[0]})


@routes.get("/resources")
def resources() -> ResponseReturnValue:
    own, tables = visit(), visit().tables()
    days = own.chosen_days(30, tables)
    page = _page("GPUs and licences", days)
    kinds = (
        ("GPU", "gpu_hours", "gpu_capacity_hours,gpu_percent_used", "gpu_model"),
        ("Licence", "license_hours", "license_percent_used,license_hours_at_limit", "license"),
    )
    for noun, hours, more, by in kinds:
        answer = own.figures(tables, f"{hours},{more}", by, days)
        empty = f"The records show no {'GPUs' if noun == 'GPU' else 'licences'} in these days."
        page.blocks.append(
            blocks.table_block(f"{noun}s", answer, partial(_holders_link, days, hours, by), empty=empty)
        )
        if answer.rows:
            page.blocks.append(blocks.over_time(f"{noun}-hours", tables, hours, by, days))
    return show(page)


def _holders_link(days: Days, metric: str, by: str, row: Sequence[Any]) -> str:
    return blocks.explore_link(days, "account", metric, **{by: row[0]})


@routes.get("/reservations")
def reservations() -> ResponseReturnValue:
    own = visit()
    held_on = [
        part.cluster or "" for part in reversed(own.published.catalogue.parts("reservation_occurrences"))
    ]
    name, choice = _cluster_choice(list(dict.fromkeys(held_on)))
    tables = own.tables()
    days = own.chosen_days(30, tables, name)
    page = _page("Reservations", days, *([choice] if held_on else []))
    low, high = (day_start(day, tables.zone) for day in days)
    spans = defaultdict(list)
    for *key, start, end in tables.rows(f"""
        SELECT reservation_id, generation, greatest(epoch(start_time), {low}), least(epoch(end_time), {high})
        FROM reservation_occurrences WHERE cluster = {literal(name)} AND status IN ('held', 'planned')
            AND epoch(start_time) < {high} AND epoch(end_time) > {low} ORDER BY start_time LIMIT 20000
    """):
        spans[tuple(key)].append(
            (100 * (start - low) / (high - low), max(100 * (end - start) / (high - low), 0.5))
        )
    rows = [
        [row["name"] or row["reservation_id"], row["kind"].replace("_", " "), row["owner"]]
        + [Cell(len(bars := spans[row["reservation_id"], row["generation"]]), bars=bars)]
        + [row[f"{use}_core_hours"] for use in ("reserved", "used", "idle")]
        for row in waste_of_reservations(tables.using(*WASTE_TABLES), days, tables.zone, name).to_pylist()
    ]
    columns = ("Reservation", "Kind", "Owner", "Times held, and when", "Reserved core-hours", "Used", "Idle")
    empty = "No reservation was held in these days." if held_on else "No reservations have been collected."
    page.blocks = [
        Block(
            "Timeline",
            ["Each track runs from the first day to the last."] if rows else [],
            columns=columns,
            rows=rows,
            empty=empty,
            has_wide_bars=True,
        )
    ]
    return show(page)


@routes.get("/shares")
def shares() -> ResponseReturnValue:
    own = visit()
    months = {part.cluster or "": part.month for part in own.published.catalogue.parts("fairshare_daily")}
    name, choice = _cluster_choice([name for name in own.published.clusters if name in months])
    tables, node = own.tables(), request.args.get("node") or "/"
    of_cluster = f"FROM fairshare_daily WHERE cluster = {literal(name)}"
    ((latest,),) = tables.rows(f"SELECT max(date) {of_cluster} AND month = {literal(months.get(name))}")
    day = parse_day(request.args["day"], "day") if request.args.get("day") else latest or own.published.today
    found = tables.records(f"""
        {of_cluster} AND month = '{day:%Y-%m}' AND date = DATE '{day}'
            AND starts_with(path, {literal(node.rstrip("/") + "/")}) AND path != '/'
        ORDER BY actual_share DESC NULLS LAST, path
    """)
    parents = {row["path"].rpartition("/")[0] for row in found}
    rows = [
        [
            Cell(row["path"], _node_link(row, parents), unquote(row["path"].rpartition("/")[2])),
            row["shares"],
            *(_share(row[name]) for name in ("entitled_share", "actual_share")),
            row["factor"],
        ]
        for row in found
        if row["path"].rpartition("/")[0] == node.rstrip("/")
    ]
    inputs = [
        choice,
        FormField("day", "At the end of", str(day), "date"),
        FormField("node", "", node, "hidden"),
    ]
    page = PortalPage("Share tree", "Usage is decayed as the scheduler decays it.", inputs)
    columns = ("Node", "Shares", "Entitled", "Recent usage", "Factor")
    block = Block(
        f"Under {unquote(node)}",
        columns=columns,
        rows=rows,
        empty="The records have nothing here on that day.",
    )
    block.links = [("Up", this_page(node=node.rpartition("/")[0] or "/"))] if node != "/" else []
    block.paragraphs = ["No shares are known, so equal ones are assumed."] * any(
        row["is_assumed"] for row in found
    )
    page.blocks = [block]
    return show(page)


def _share(value: float | None) -> Cell:
    return Cell(value, text=words.percent(value), bars=[(0, 100 * (value or 0))])


def _node_link(row: dict[str, Any], parents: set[str]) -> str | None:
    if row["path"] in parents:
        return this_page(node=row["path"])
    name = unquote(row["path"].rpartition("/")[2])
    return url_for("personal.user", name=name) if row["kind"] == "user" and "@" not in name else None


@routes.get("/cost")
def cost() -> ResponseReturnValue:
    own, tables = visit(), visit().tables()
    days = own.chosen_days(30, tables)
    known = sorted({part.variant for part in own.published.catalogue.parts("job_costs")})
    if not known:
        return show(PortalPage("Cloud cost", "No job has been priced yet."))
    name = request.args.get("scenario") or known[0]
    if name not in known:
        abort(404)
    choice = FormField("scenario", "Scenario", name, options={"": [(one, one) for one in known]})
    page, where = _page("Cloud cost", days, choice), {"scenario": name}
    page.intro += (
        f" These are estimates in {currency_of(own.published.site, name)} for the instances alone, before "
    )
    page.intro += "commitments and fixed items."
    metrics = "cloud_cost,cloud_instance_hours,cloud_unpriced_runs"
    by_account = own.figures(tables, metrics, "account", days, where=where, top=20)
    page.blocks = [
        blocks.table_block("Each scenario", own.figures(tables, metrics, "scenario", days), empty=_NO_USAGE),
        blocks.over_time("Cost", tables, "cloud_cost", "family", days, where=where),
        blocks.table_block(
            "The dearest accounts", by_account, lambda row: blocks.account_link(row[0]), empty=_NO_USAGE
        ),
    ]
    return show(page)


@routes.get("/users")
def users() -> ResponseReturnValue:
    own, tables = visit(), visit().tables()
    days = own.chosen_days(30, tables)
    text, names = request.args.get("q", "").strip(), own.published.names
    page = _page("Users", days, FormField("q", "Name", text, "search"))
    answer = own.figures(tables, "core_hours,gpu_hours", "user", days)
    answer.rows = [row for row in answer.rows if text.lower() in names.label(row[0]).lower()]
    block = blocks.table_block(
        "Usage",
        answer,
        lambda row: row[0] and url_for("personal.user", name=row[0]),
        empty="Nobody of that name used anything in these days.",
    )
    block.links = [(f"Open the page of {text}", url_for("personal.user", name=text))] if text else []
    page.blocks = [block]
    return show(page)


@routes.get("/health")
def health() -> ResponseReturnValue:
    lines = sorted(status_lines(visit().published.site), key=lambda line: line.status != "problem")
    problems = sum(line.status == "problem" for line in lines)
    intro = f"There {'is' if problems == 1 else 'are'} {words.counted(problems, 'problem')}."
    page = PortalPage("Health of the data", intro if problems else "No check has found a problem.")
    rows = [[*line[:-1], line[-1].replace("`", "")] for line in lines]
    page.blocks = [Block("Checks", columns=("Status", "Cluster", "Subject", "Detail"), rows=rows)]
    return show(page)
