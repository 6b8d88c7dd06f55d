"""The search for jobs, and each job's page."""

from typing import Any

from flask import Blueprint, abort, request, url_for
from flask.typing import ResponseReturnValue

from corehours.accounting.billing.layout import job_label
from corehours.accounting.metrics.filters import parse_filters
from corehours.accounting.metrics.jobs import JOB_COLUMNS, list_jobs
from corehours.accounting.metrics.query import Question, ask
from corehours.accounting.metrics.viewer import ViewerTables
from corehours.core import words
from corehours.core.database import literal
from corehours.core.errors import ConfigError
from corehours.outputs.portal.page import (
    Block,
    Cell,
    FormField,
    PortalPage,
    as_sentence,
    csv_response,
    period_arguments,
    period_inputs,
    show,
    this_page,
)
from corehours.outputs.portal.visit import chosen_filters, number_argument, visit
from corehours.outputs.report.job import JobDetails, job_details
from corehours.outputs.report.job_text import describe_job
from corehours.store.catalogue import Part

routes = Blueprint("jobs", __name__)
_PER_PAGE = 50
# These are filed under the run's month.
_OF_RUNS = ("job_runs", "job_resources", "job_energy", "job_costs", "job_billing")
# Where a record came from is the centre's business, and a file's name may be someone's.
FOR_STAFF = ("source_file", "source_line")


def require_known_filters(tables: ViewerTables) -> None:
    """A mistyped value would pass for one with no jobs. The metrics check values when they are asked."""
    texts = chosen_filters()
    for text, one in zip(texts, parse_filters(texts, tables), strict=True):
        metric = "license_hours" if one.dimension.name == "license" else "runs"
        ask(tables, Question([metric], where=[text]))


def filter_controls(page: PortalPage) -> None:
    """Keeps the filters through the form, and shows each with a way to remove it."""
    filters = chosen_filters()
    gone = dict.fromkeys(("cluster", "account", "user", "queue", "state", "page"))
    page.inputs += [FormField("where", "", text, "hidden") for text in filters]
    page.chips = [
        (text, this_page(where=[one for one in filters if one != text], **gone)) for text in filters
    ]


@routes.get("/jobs")
def search() -> ResponseReturnValue:
    own, text = visit(), request.args.get("q", "")
    tables = own.tables()
    days = own.chosen_days(120 if text else 30, tables)
    if "csv" in request.args:
        most = own.settings.portal.max_rows
        if len(runs := list_jobs(tables, chosen_filters(), days, text, most + 1)) > most:
            abort(422, f"There are more than {most:,} such jobs. Choose a shorter period.")
        if not runs:
            require_known_filters(tables)
        return csv_response("jobs", JOB_COLUMNS, [list(run.values()) for run in runs])
    number = number_argument("page", 1, 1, own.settings.portal.max_rows // _PER_PAGE + 1)
    runs = list_jobs(tables, chosen_filters(), days, text, _PER_PAGE + 1, (number - 1) * _PER_PAGE)
    page = PortalPage(
        "Jobs",
        "The latest come first.",
        [FormField("q", "Job number or name", text, "search"), *period_inputs(days)],
    )
    filter_controls(page)
    links = [("Later jobs", this_page(page=number - 1))] if number > 1 else []
    links += [("Earlier jobs", this_page(page=number + 1))] if len(runs) > _PER_PAGE else []
    recorded = own.published.recorded
    if not runs and recorded and (days[0] > recorded[0] or days[1] < recorded[1]):
        links.append(
            ("Look in all the records", this_page(month=None, page=None, **period_arguments(recorded)))
        )
    columns = ("Job", "Name", "User", "Account", "Cluster", "State", "Started", "Waited", "Ran", "Cores")
    empty = "No job matches. A job shows here after the night that follows its submission."
    try:
        if not runs:
            require_known_filters(tables)
    except ConfigError as error:
        empty = f"No job matches, because {as_sentence(error)}"
    page.blocks = [
        Block("Jobs found", columns=columns, rows=list(map(_row, runs[:_PER_PAGE])), empty=empty, links=links)
    ]
    return show(page)


def _row(run: dict[str, Any]) -> list[Any]:
    waited, ran = (
        Cell(run[name], text="" if run[name] is None else words.duration(run[name]))
        for name in ("wait_seconds", "run_seconds")
    )
    return [
        Cell(job_label(run), url_for("jobs.job", run_id=run["run_id"], month=run["month"])),
        run["job_name"],
        Cell(run["user_name"], text=visit().published.names.label(run["user_name"])),
        *(
            run["account"],
            run["cluster"],
            run["state"].replace("_", " "),
            run["start_time"],
            waited,
            ran,
            run["num_cores"],
        ),
    ]


def details_of(run_id: str) -> JobDetails:
    """Someone else's job is as unknown as one that does not exist. The month in a link only saves time."""
    own = visit()
    hinted = [request.args["month"]] if request.args.get("month") else []
    found = hinted or [
        month
        for (month,) in own.tables().rows(f"SELECT month FROM job_runs WHERE run_id = {literal(run_id)}")
    ]

    runs = (part for part in own.published.catalogue.parts("job_runs") if part.month in found)
    last_end = max((part.bounds.get("counted_until", (0, 0))[1] for part in runs), default=0)

    def keeps(part: Part) -> bool:
        if part.table == "job_charges":
            return (part.month or "") >= min(found) and part.bounds.get("start_time", (0, 0))[0] <= last_end
        return part.table not in _OF_RUNS or part.month in found

    catalogue = own.published.catalogue.narrowed(keeps) if found else abort(404)
    details = job_details(own.tables(catalogue=catalogue), run_id, None)
    if details is None or [run["run_id"] for run in details.records["job_runs"]] != [run_id]:
        abort(404)
    if not own.identity.is_staff:
        for records in details.records.values():
            for record in records:
                record.update({name: None for name in FOR_STAFF if name in record})
    return details


@routes.get("/jobs/<run_id>")
def job(run_id: str) -> ResponseReturnValue:
    details = details_of(run_id)
    (run,) = details.records["job_runs"]
    page = PortalPage(f"Job {job_label(run)}", run["job_name"] or "")
    if run["state"] == "pending":
        page.intro = (
            "It was waiting when the records ended. Your own page shows whether fair share holds it back."
        )
    page.blocks = [Block(heading, facts=lines) for heading, lines in describe_job(details)]
    return show(page)
