"""The annual report: all clusters together, with each figure beside that of the year before."""

from collections.abc import Callable, Sequence
from datetime import date, timedelta
from pathlib import Path

from corehours.accounting.metrics.definitions import METRICS
from corehours.accounting.metrics.dimensions import BUILT_IN
from corehours.accounting.metrics.periods import earlier_days, recorded_days
from corehours.accounting.metrics.query import CHANGE, PREVIOUS, Question, ask
from corehours.accounting.metrics.units import UNMAPPED
from corehours.accounting.metrics.viewer import Viewer, ViewerTables
from corehours.core import words
from corehours.core.errors import ConfigError
from corehours.core.months import add_months, first_day
from corehours.core.periods import NamedPeriod
from corehours.core.site import Site
from corehours.outputs.report import plots
from corehours.outputs.report.model import Figure, Plot, ReportSection, Row, Scope, Table
from corehours.outputs.report.rendering import Page, chosen_sections, waiting_cautions, write_pages

_RANKED, _LISTED = 12, 30


class _Year:
    def __init__(self, scope: Scope, name: str, name_before: str, has_before: bool) -> None:
        self.scope, self.name, self.name_before, self.has_before = scope, name, name_before, has_before

    def ask(self, metrics: str, by: str = "") -> list[Row]:
        return self.scope.ask(metrics, by, compare="year")

    def series(self, rows: Sequence[Row], metric: str) -> dict[str, list[float | None]]:
        found = {self.name: [row[metric] for row in rows]}
        return found | (
            {self.name_before: [row[metric + PREVIOUS] for row in rows]} if self.has_before else {}
        )

    def stated(self, row: Row, metric: str, noun: str) -> str:
        """Such as `1,200 core-hours (up 20% on 2025)`."""
        noun = noun.removesuffix("s") if row[metric] == 1 else noun
        text, change = f"{words.amount(row[metric])} {noun}", row[metric + CHANGE]
        if change is None:
            return text
        if change == 0:
            return f"{text} (as in {self.name_before})"
        # A rise of thousands of percent says less than the figure itself.
        if change >= 1000:
            return f"{text} (up from {words.amount(row[metric + PREVIOUS])} in {self.name_before})"
        direction = "up" if change > 0 else "down"
        return f"{text} ({direction} {words.percent(abs(change) / 100)} on {self.name_before})"

    def by_month(self, metric: str, title: str) -> Plot:
        found = {row["month"]: row for row in self.ask(metric, "month")}
        days = (self.scope.first + timedelta(offset) for offset in range(self.scope.days))
        starts = [day for day in days if day.day == 1]
        rows = [found.get(f"{day:%Y-%m}", dict.fromkeys((metric, metric + PREVIOUS))) for day in starts]
        months = [f"{day:%b}" for day in starts]
        return Plot(
            title, plots.columns(months, self.series(rows, metric), "Month", METRICS[metric].title), 3
        )

    def ranking(self, rows: Sequence[Row], names: Sequence[str], metric: str, title: str) -> Plot:
        figure = plots.ranking(names[:_RANKED], self.series(rows[:_RANKED], metric), METRICS[metric].title)
        return Plot(title, figure, 3)

    def table(
        self, title: str, heading: str, rows: Sequence[Row], names: Sequence[str], metrics: str
    ) -> Table:
        headings, cells = [heading], [[name] for name in names[:_LISTED]]
        for metric in metrics.split(","):
            suffixes = ["", PREVIOUS] if self.has_before else [""]
            headings += [
                METRICS[metric].title + " (%)" * (METRICS[metric].unit == "%"),
                f"in {self.name_before}",
            ][: len(suffixes)]
            for own, row in zip(cells, rows, strict=False):
                own += [words.amount(row[metric + suffix]) for suffix in suffixes]
        if len(rows) > _LISTED:
            title += f", the largest {_LISTED} of {len(rows):,}"
        return Table(title, headings, cells, is_open=True)


def _usage(year: _Year) -> ReportSection:
    (whole,), clusters = year.ask("core_hours,runs"), year.ask("core_hours,runs", "cluster")
    names = [row["cluster"] for row in clusters]
    return ReportSection(
        "Usage",
        figures=[
            Figure(words.amount(whole["core_hours"]).replace(" million", " M"), "core-hours"),
            Figure(words.amount(whole["runs"]).replace(" million", " M"), "runs started"),
        ],
        findings=[
            f"Jobs used {year.stated(whole, 'core_hours', 'core-hours')} in "
            f"{year.stated(whole, 'runs', 'runs')}."
        ],
        plots=[
            year.by_month("core_hours", "Core-hours by month"),
            year.ranking(clusters, names, "core_hours", "By cluster"),
        ],
        tables=[year.table("By cluster", "Cluster", clusters, names, "core_hours,runs")],
    )


def _departments(year: _Year) -> ReportSection:
    scope, metrics = year.scope, "core_hours,active_users,gpu_hours"
    has_units = scope.tables.has_rows("organisation")
    by = "department" if has_units else "account"
    rows = year.ask(metrics, by)
    # A report on one department has more to say about its accounts.
    if scope.account is not None or (scope.unit and len(rows) < 2):
        by = "account" if scope.account is None else "user_name"
        rows = year.ask(metrics, by)
    label = words.name if by == "department" else scope.names.label
    noun, names = by.removesuffix("_name"), [label(row[by]) for row in rows]
    result = ReportSection(
        f"{noun.capitalize()}s",
        note="" if has_units or scope.account else "For departments, set `organisation` in corehours.toml.",
        plots=[year.ranking(rows, names, "core_hours", f"The largest {noun}s")],
        tables=[year.table(f"By {noun}", noun.capitalize(), rows, names, metrics)],
    )
    if by != "user_name":
        result.plots.append(year.ranking(rows, names, "active_users", "Their active users"))
    named = [place for place, row in enumerate(rows) if row[by] not in (None, UNMAPPED)]
    if named and len(rows) > 1:
        used = year.stated(rows[named[0]], "core_hours", "core-hours")
        result.findings = [f"The largest, {names[named[0]]}, used {used}."]
    return result


def _users(year: _Year) -> ReportSection:
    (whole,) = year.ask("active_users,new_users")
    result = ReportSection(
        "Users",
        figures=[Figure(words.amount(whole["active_users"]), "active users")],
        note="A user is new on the first day on which the records have any usage of theirs.",
        plots=[
            year.by_month("active_users", "Active users by month"),
            year.by_month("new_users", "New users by month"),
        ],
    )
    if whole["active_users"] is not None:
        result.findings.append(f"There were {year.stated(whole, 'active_users', 'active users')}.")
    if None in (whole["active_users"], whole["new_users"]):
        result.cautions.append("Some users cannot be counted, because retention took names off old records.")
    elif year.has_before:
        result.figures.append(Figure(words.amount(whole["new_users"]), "new users"))
        result.findings.append(f"That includes {year.stated(whole, 'new_users', 'new ones')}.")
    result.note += " In the first months of the records, that includes people who were there before."
    return result


def _sizes(year: _Year) -> ReportSection:
    rows = year.ask("core_hours,runs", "jobsize")
    names = [words.name(row["jobsize"]) for row in rows]
    result = ReportSection(
        "Job sizes", tables=[year.table("By size", "Cores", rows, names, "runs,core_hours")]
    )
    for metric, title in (("runs", "Runs by size"), ("core_hours", "Core-hours by size")):
        figure = plots.columns(names, year.series(rows, metric), "Cores", METRICS[metric].title)
        result.plots.append(Plot(title, figure, 3))
        if total := sum(row[metric] or 0 for row in rows):
            most = max(rows, key=lambda row: row[metric] or 0)
            size = f"{words.name(most['jobsize'])} core{'s' * (most['jobsize'] != '1')}"
            share = words.percent(most[metric] / total)
            result.findings.append(f"Jobs of {size} made up {share} of the {metric.replace('_', '-')}.")
    return result


def _waits(year: _Year) -> ReportSection | None:
    (whole,) = year.ask("wait_p50_hours,wait_p90_hours")
    if whole["wait_p50_hours"] is None:
        return None

    def waits(suffix: str) -> str:
        median, slow = (words.duration(round(whole[f"wait_p{n}_hours{suffix}"] * 3600)) for n in (50, 90))
        return f"half of the runs started within {median}, and nine in ten within {slow}."

    findings = [f"In {year.name}, {waits('')}"]
    if whole["wait_p50_hours" + PREVIOUS] is not None:
        findings.append(f"In {year.name_before}, {waits(PREVIOUS)}")
    plotted = {
        "wait_p50_hours": "Median wait by month, in hours",
        "wait_p90_hours": "90th percentile, in hours",
    }
    return ReportSection("Waits", findings=findings, plots=[year.by_month(*item) for item in plotted.items()])


def _gpus(year: _Year) -> ReportSection | None:
    (whole,) = year.ask("gpu_hours")
    if not (whole["gpu_hours"] or whole["gpu_hours" + PREVIOUS]):
        return None
    metrics = "gpu_hours" if year.scope.unit or year.scope.account else "gpu_hours,gpu_percent_used"
    rows = year.ask(metrics, "gpu_model")
    if all(row.get("gpu_percent_used") is None for row in rows):
        metrics = "gpu_hours"
    names = [row["gpu_model"] or "Unknown model" for row in rows]
    return ReportSection(
        "GPUs",
        figures=[Figure(words.amount(whole["gpu_hours"]).replace(" million", " M"), "GPU-hours")],
        findings=[f"Jobs used {year.stated(whole, 'gpu_hours', 'GPU-hours')}."],
        plots=[
            year.by_month("gpu_hours", "GPU-hours by month"),
            year.ranking(rows, names, "gpu_hours", "By model"),
        ],
        tables=[year.table("By model", "Model", rows, names, metrics)],
    )


def _energy(year: _Year) -> ReportSection | None:
    (whole,) = year.ask("energy_kwh,estimated_kwh,co2e_kg,kwh_without_carbon")
    if not whole["energy_kwh"]:
        return None
    estimated = whole["estimated_kwh"] / whole["energy_kwh"]
    result = ReportSection(
        "Energy",
        figures=[
            Figure(
                words.amount(whole["energy_kwh"]).replace(" million", " M"),
                "kWh" + ", estimated" * bool(estimated),
            )
        ],
        findings=[f"Runs took {'an estimated ' * bool(estimated)}{year.stated(whole, 'energy_kwh', 'kWh')}."],
        note=f"{words.percent(estimated)} of the energy is estimated. Idle nodes are not counted.",
        plots=[year.by_month("energy_kwh", "Energy by month, in kWh")],
    )
    if whole["co2e_kg"] is not None:
        bound = "at least " if whole["kwh_without_carbon"] else ""
        result.findings.append(f"That caused {bound}{year.stated(whole, 'co2e_kg', 'kg of CO2e')}.")
        result.plots.append(year.by_month("co2e_kg", "Carbon by month, in kg of CO2e"))
    return result


_SECTIONS: dict[str, Callable[[_Year], ReportSection | None]] = {
    "usage": _usage,
    "departments": _departments,
    "users": _users,
    "sizes": _sizes,
    "waits": _waits,
    "gpus": _gpus,
    "energy": _energy,
}


def write_annual_report(
    site: Site,
    out: Path,
    period: NamedPeriod,
    cluster: str | None,
    unit: str | None,
    account: str | None,
    sections: Sequence[str] | None,
) -> None:
    chosen = chosen_sections(sections, list(_SECTIONS))
    first, end = first_day(period.first), first_day(add_months(period.last, 1))
    with ViewerTables(site, Viewer.of(None if account is None else [account])) as tables:
        given = {"cluster": cluster, "unit": unit}
        where = {BUILT_IN + name: value for name, value in given.items() if value is not None}
        ((hours,),) = ask(tables, Question(["core_hours"], (), where, (first, end))).rows
        if not hours or not (recorded := recorded_days(tables.catalogue)):
            raise ConfigError(
                f"there is no usage in {period.name}; `corehours usage --by year` shows what there is"
            )
        scope = Scope(tables, cluster, first, min(end, recorded[1]), account, unit)
        before = earlier_days((scope.first, scope.end), "year")[0]
        name_before = f"{period.name[:-4]}{int(period.name[-4:]) - 1}"
        year = _Year(scope, period.name, name_before, recorded[0] < before[1])
        filled = [section for name in chosen if (section := _SECTIONS[name](year))]
        clusters = {
            name: facts
            for name, facts in tables.catalogue.notes["clusters"].items()
            if cluster in (None, name)
        }
    cautions = [f"The data of {name} is synthetic." for name, facts in clusters.items() if facts["synthetic"]]
    cautions += [*waiting_cautions(site), *_coverage(year, end, recorded[0], before)]
    heading = ", ".join(filter(None, (unit or account, cluster))) or "All clusters"
    facts = f"It covers {words.listed(list(clusters), 10)}."
    page = Page(
        f"{heading} in {period.name}", "All", words.days(scope.first, scope.end), facts, cautions, filled
    )
    write_pages(out, [page], tables.catalogue, title=f"Annual report {period.name}")


def _coverage(year: _Year, end: date, recorded_from: date, before: tuple[date, date]) -> list[str]:
    cautions = []
    if year.scope.end < end:
        cautions.append(f"The records end on {words.day(year.scope.end - timedelta(1))}.")
        cautions[0] += f" The figures for {year.name_before} are for the same days." * year.has_before
    if not year.has_before:
        cautions.append(
            f"The records begin on {words.day(recorded_from)}, so there is no year to compare with."
        )
    elif (recorded_from - before[0]).days > 1:
        cautions.append(
            f"The records begin on {words.day(recorded_from)}, so {year.name_before} is not whole."
        )
    return cautions
