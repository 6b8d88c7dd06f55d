"""Chooses the report's pages, has the sections fill them, and writes the file."""

import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import duckdb
import jinja2
from markupsafe import Markup, escape

from corehours.core import words
from corehours.core.database import literal
from corehours.core.errors import ConfigError
from corehours.core.files import output_text
from corehours.core.months import describe_months, local_time
from corehours.core.periods import parse_days
from corehours.core.site import Site
from corehours.outputs.report.model import ReportSection, Scope
from corehours.outputs.report.sections import SECTIONS
from corehours.store.catalogue import staged_file
from corehours.store.json_files import read_json
from corehours.store.views import open_published, require_published

_FOLDER = Path(__file__).parent / "page"
# These periods are offered besides the whole history, if that is much longer.
_RECENT = {"Last 365 days": 365, "Last 30 days": 30}


@dataclass
class Page:
    cluster: str
    choice: str
    period: str
    facts: str
    cautions: list[str]
    sections: list[ReportSection]


def write_report(
    site: Site,
    out: Path,
    cluster: str | None = None,
    days: tuple[date, date] | None = None,
    account: str | None = None,
) -> None:
    """Without `days`, the report offers the whole history and its latest months."""
    catalogue = require_published(site)
    zone, clusters = catalogue.notes["zone"], catalogue.notes["clusters"]
    if cluster is not None and cluster not in clusters:
        raise ConfigError(f"the tables have no cluster {cluster!r}; they have: {', '.join(clusters)}")
    waiting = read_json(staged_file(site)).get("notes", {}).get("waiting", {})
    with ExitStack() as stack:

        def tables_of(name: str) -> duckdb.DuckDBPyConnection:
            connection = stack.enter_context(open_published(site, catalogue.for_cluster(name)))
            connection.execute(f"SET TimeZone = {literal(zone)}")
            return connection

        first, end = days or parse_days(None, None)
        wanted = [
            Scope(site, tables_of(name), zone, name, first, end, account)
            for name in clusters
            if cluster in (None, name)
        ]
        pages = [
            _page(scope, choice, clusters[scope.cluster], describe_months(waiting))
            for whole in _with_data(wanted, clusters, is_chosen=days is not None)
            for choice, scope in _periods(whole, is_chosen=days is not None)
        ]
    text = _render(pages, account, zone, local_time(catalogue.notes["time"], zone))
    with output_text(out, ".html") as file:
        file.write(text)


def _with_data(wanted: list[Scope], clusters: dict[str, Any], is_chosen: bool) -> list[Scope]:
    """Trims each scope to the days that have data, and sorts the busiest cluster first."""
    found = []
    for scope in wanted:
        first, last, hours = scope.row(f"""
            SELECT min(date), max(date), sum(core_hours) FILTER ({scope.in_account}) FROM (
                SELECT cluster, date, account, core_hours FROM usage_daily
                UNION ALL BY NAME SELECT cluster, date FROM reservation_hourly
                UNION ALL BY NAME SELECT cluster, hour::DATE AS date FROM utilization_hourly
            ) WHERE {scope.in_days}
        """)
        if first is None and not is_chosen:
            now = clusters[scope.cluster]["now"] or time.time()
            first = last = local_time(now, scope.zone).date()
        if first is not None and (hours is not None or scope.account is None):
            found.append((hours or 0, replace(scope, first=first, end=last + timedelta(days=1))))
    if wanted and not found:
        subject = "no data" if wanted[0].account is None else f"no usage of the account {wanted[0].account!r}"
        if is_chosen:
            subject += " in those days"
        raise ConfigError(
            f"there is {subject}; `corehours usage --by cluster,month,account` shows what there is"
        )
    return [scope for _, scope in sorted(found, key=lambda pair: -pair[0])]


def _periods(whole: Scope, is_chosen: bool) -> Iterator[tuple[str, Scope]]:
    """Yields the periods that the reader can choose from. The report opens on the first."""
    if is_chosen:
        yield "All", whole
        return
    # Snapshots can cover far more time than the job records, which would dilute every figure.
    first, last = whole.row(f"SELECT min(date), max(date) FROM usage_daily WHERE {whole.in_days}")
    if first and (last - first).days + 1 < whole.days / 2:
        yield "Days with jobs", replace(whole, first=first, end=last + timedelta(days=1))
    yield "All", whole
    for choice, length in _RECENT.items():
        if whole.days > 1.5 * length:
            yield choice, replace(whole, first=whole.end - timedelta(days=length))


def _page(scope: Scope, choice: str, facts: dict[str, Any], waiting: str) -> Page:
    sections = [section for module in SECTIONS if (section := module.section(scope))]
    cautions = ["This cluster's data is synthetic."] if facts["synthetic"] else []
    if waiting:
        cautions.append(f"Some months wait to be rebuilt, and may be out of date or absent: {waiting}.")
    cautions += [caution for section in sections for caution in section.cautions]
    now = facts["now"] and local_time(facts["now"], scope.zone)
    reach = f"Its records reach {words.day(now)}, {now:%H:%M}." if now else "No records have been read."
    return Page(scope.cluster, choice, words.days(scope.first, scope.end), reach, cautions, sections)


def _render(pages: list[Page], account: str | None, zone: str, built: datetime) -> str:
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters["with_code"] = _with_code
    plotly: Any = find_spec("plotly")
    files = {
        "plotly": Path(plotly.origin).parent / "package_data" / "plotly.min.js",
        "style": _FOLDER / "report.css",
        "script": _FOLDER / "report.js",
    }
    return environment.from_string((_FOLDER / "report.html").read_text(encoding="utf-8")).render(
        {name: Markup(path.read_text(encoding="utf-8")) for name, path in files.items()},
        pages=pages,
        account=account,
        zone=zone,
        built=f"{words.day(built)}, {built:%H:%M}",
    )


def _with_code(text: str) -> Markup:
    pieces = enumerate(text.split("`"))
    return Markup().join(
        Markup("<code>{}</code>").format(piece) if n % 2 else escape(piece) for n, piece in pieces
    )
