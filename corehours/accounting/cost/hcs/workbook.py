"""Writes the ten sheets of hourly_stats.xlsx. Formulas apply the commitments typed into the first."""

from pathlib import Path
from typing import Any

import numpy as np
from xlsxwriter.utility import xl_col_to_name

from corehours.accounting.cost.hcs.files import BIN_MEASURES
from corehours.accounting.cost.hcs.plans import Plans
from corehours.accounting.cost.hcs.tallies import Bins, Hours
from corehours.accounting.cost.hcs_config import HcsConfig
from corehours.accounting.cost.prices.table import PriceTable
from corehours.core.excel import Book, Formula, new_book, put_row, series_of

_PER_FAMILY = ("CHr", "ESP CHr", "CSP CHr", "CSP Cost", "OD CHr", "OD Cost")
_PER_HOUR = ("CSP Cost", "OD Cost", "Total CHr", "Total OD CHr", "Total Cost")
_RATE_TITLES = (
    *("Instance Family", "OD Rate", "ESP Rate", "ESP Discount", "ESP Core*Hr Commit"),
    *("CSP Rate", "CSP Discount", "CSP Max Core*Hr Commit"),
)
_BIN_SHEETS = {"JobCounts": "Job Counts", "JobDurations": "Total Duration", "JobWaitTimes": "Total Wait Time"}
_BIN_TOTALS = ("Total job count", "Total duration", "Total wait time")
_FIRST_HOUR, _LAST_HOUR = "CostSummary!$B$2", "CostSummary!$B$3"
# The row of CostSummary, from 1, with the first family's commitment.
_FIRST_COMMITMENT = 6


def write_workbook(
    path: Path, hours: Hours, bins: Bins | None, plans: Plans, config: HcsConfig, prices: PriceTable
) -> None:
    with new_book(path) as book:
        costs = _CostSheets(book, hours, plans)
        costs.summary(book.sheet("CostSummary", 38, 22))
        _bin_sheets(book, bins)
        costs.families(book.sheet("InstanceFamilySummary", 16, 16))
        _config_sheet(book.sheet("Config", 36, 30), config, prices)
        costs.rates(book.sheet("InstanceFamilyRates", 16, 22, book.rate))
        hourly = book.sheet("Hourly", 14, columns=len(costs.titles))
        costs.hourly(hourly)
        costs.charts(book.sheet("Core Hours Chart"), hourly)


def _sum(cells: list[str]) -> str:
    return "+".join(cells) or "0"


class _CostSheets:
    """Writes the sheets about cost. Each formula's stored result is its value with no commitments."""

    def __init__(self, book: Book, hours: Hours, plans: Plans) -> None:
        self.book, self.hours, self.plans, self.names = book, hours, plans, hours.families
        self.core_hours = hours.on_demand / plans.core_rates
        self.titles = [
            *("Relative Hour", "Total Spot Costs"),
            *(f"{family} {title}" for family in self.names for title in _PER_FAMILY),
            *_PER_HOUR,
        ]
        self.letters = {title: xl_col_to_name(index) for index, title in enumerate(self.titles)}
        self.all_esp = f"CostSummary!$B${_FIRST_COMMITMENT + len(self.names)}"
        self.csp = f"CostSummary!$B${_FIRST_COMMITMENT + len(self.names) + 2}"

    def chosen_hours(self, title: str) -> str:
        column = f"Hourly!${self.letters[title]}$2:${self.letters[title]}${len(self.hours) + 1}"
        return f"INDEX({column},{_FIRST_HOUR}+1):INDEX({column},{_LAST_HOUR}+1)"

    def summary(self, sheet: Any) -> None:
        book, hours, best = self.book, self.hours, self.plans.best
        for row, (label, hour) in enumerate((("First", 0), ("Last", len(hours) - 1)), 1):
            put_row(sheet, row, [f"{label} hour to analyze"])
            put_row(sheet, row, [hour], book.entry, 1)
        put_row(sheet, 4, ["EC2 Savings Plan (ESP) Hourly Commits:", None, "Cheapest mix"], book.bold)
        after = _FIRST_COMMITMENT - 1 + len(self.names)
        entries = [*zip(range(_FIRST_COMMITMENT - 1, after), self.names, best.family, strict=True)]
        for row, label, amount in [*entries, (after + 2, "CSP Hourly Commit", best.compute)]:
            put_row(sheet, row, [label, None, amount])
            put_row(sheet, row, [0], book.entry, 1)
        esp = Formula(f"SUM(B{_FIRST_COMMITMENT}:B{after})", 0) if self.names else 0
        put_row(sheet, after, ["Total", esp, best.family.sum()])

        count, spot, on_demand = f"({_LAST_HOUR}-{_FIRST_HOUR}+1)", hours.spot.sum(), hours.on_demand.sum()
        committed = best.family.sum() * len(hours), best.compute * len(hours)
        rows: list[list[Any]] = [
            ["Total Spot", Formula(f"SUM({self.chosen_hours('Total Spot Costs')})", spot), spot],
            [
                "Total OD",
                Formula(f"SUM({self.chosen_hours('OD Cost')})", on_demand),
                self.plans.best_cost - spot - sum(committed),
            ],
            ["Total ESP", Formula(f"{count}*{self.all_esp}", 0), committed[0]],
            ["Total CSP", Formula(f"{count}*{self.csp}", 0), committed[1]],
            ["Total", Formula(f"SUM(B{after + 5}:B{after + 8})", spot + on_demand), self.plans.best_cost],
            [],
            ["Total OnDemand Instance Hours", hours.on_demand_instance_hours],
            ["Total Spot Instance Hours", hours.spot_instance_hours],
            ["Total Instance Hours", hours.instance_hours.sum()],
            [],
            ["Type into the yellow cells. Column C has the commitments with the least cost over all hours."],
        ]
        for row, cells in enumerate(rows, after + 4):
            put_row(sheet, row, cells)

    def families(self, sheet: Any) -> None:
        functions: dict[str, Any] = {
            "Min": ("MIN", np.min),
            "Avg": ("AVERAGE", np.mean),
            "Max": ("MAX", np.max),
        }
        measures = (("Core Hours", "CHr", self.core_hours), ("OD Cost", "OD Cost", self.hours.on_demand))
        columns = [
            (f"{word} {measure}", title, function, calculate(values, axis=0))
            for measure, title, values in measures
            for word, (function, calculate) in functions.items()
        ]
        put_row(sheet, 0, ["Instance Family", *(heading for heading, *_ in columns)], self.book.heading)
        put_row(sheet, len(self.names) + 1, ["Total"], self.book.bold)
        for index, family in enumerate(self.names):
            put_row(sheet, index + 1, [family])
            for column, (_, title, function, values) in enumerate(columns, 1):
                formula = f"{function}({self.chosen_hours(f'{family} {title}')})"
                put_row(sheet, index + 1, [Formula(formula, values[index])], None, column)
        for column, (*_, values) in enumerate(columns if self.names else (), 1):
            cells = f"{xl_col_to_name(column)}2:{xl_col_to_name(column)}{len(self.names) + 1}"
            put_row(sheet, len(self.names) + 1, [Formula(f"SUM({cells})", values.sum())], None, column)

    def rates(self, sheet: Any) -> None:
        put_row(sheet, 0, _RATE_TITLES, self.book.heading)
        offers = self.plans.offers
        for index, (family, rate) in enumerate(zip(self.names, self.plans.core_rates, strict=True)):
            row, line, esp = index + 1, index + 2, f"CostSummary!$B${_FIRST_COMMITMENT + index}"
            put_row(sheet, row, [family, rate])
            plans = (2, offers.family[index], esp), (5, offers.compute[index], self.csp)
            for column, ratio, money in plans:
                own = f"{xl_col_to_name(column)}{line}"
                if np.isnan(ratio):
                    put_row(sheet, row, ["no rate", None, 0], None, column)
                else:
                    put_row(sheet, row, [rate * ratio, None, Formula(f"{money}/{own}", 0)], None, column)
                    put_row(sheet, row, [Formula(f"1-{own}/B{line}", 1 - ratio)], self.book.share, column + 1)

    def hourly_formulas(self) -> dict[str, str]:
        """Returns each column's formula by its title, with # in place of the row number."""
        cell = {title: f"{letter}#" for title, letter in self.letters.items()}
        order = [self.names[index] for index in self.plans.offers.compute_order]
        formulas = {}
        for line, family in enumerate(self.names, 2):
            used, esp, csp, _, on_demand, _ = (cell[f"{family} {title}"] for title in _PER_FAMILY)
            od_rate, esp_commit, csp_rate = (f"InstanceFamilyRates!${letter}${line}" for letter in "BEF")
            formulas[f"{family} ESP CHr"] = f"MIN({used},{esp_commit})"
            if family in order:
                spent = "".join(f"-{cell[f'{other} CSP Cost']}" for other in order[: order.index(family)])
                formulas[f"{family} CSP CHr"] = f"MAX(0,MIN({used}-{esp},({self.csp}{spent})/{csp_rate}))"
                formulas[f"{family} CSP Cost"] = f"{csp}*{csp_rate}"
            formulas[f"{family} OD CHr"] = f"{used}-{esp}-{csp}"
            formulas[f"{family} OD Cost"] = f"{on_demand}*{od_rate}"
        for total, part in zip(_PER_HOUR, ("CSP Cost", "OD Cost", "CHr", "OD CHr"), strict=False):
            formulas[total] = _sum([cell[f"{family} {part}"] for family in self.names])
        formulas["Total Cost"] = _sum([cell["Total Spot Costs"], self.all_esp, self.csp, cell["OD Cost"]])
        return formulas

    def hourly(self, sheet: Any) -> None:
        hours, used, none = self.hours, self.core_hours, np.zeros(len(self.hours))
        columns = [np.arange(len(hours)), hours.spot]
        for index in range(len(self.names)):
            columns += [used[:, index], none, none, none, used[:, index], hours.on_demand[:, index]]
        cost = hours.on_demand.sum(axis=1)
        columns += [none, cost, used.sum(axis=1), used.sum(axis=1), cost + hours.spot]
        put_row(sheet, 0, self.titles, self.book.heading)
        sheet.freeze_panes(1, 1)
        formulas = self.hourly_formulas()
        for column, (title, values) in enumerate(zip(self.titles, columns, strict=True)):
            formula = formulas.get(title)
            # In an hour in which a family is unused, no commitment can change its cells, so they are numbers.
            is_live = (
                used[:, (column - 2) // len(_PER_FAMILY)] > 0 if title not in _PER_HOUR and formula else None
            )
            for row, value in enumerate(values.tolist(), 1):
                if formula and (is_live is None or is_live[row - 1]):
                    sheet.write_formula(row, column, formula.replace("#", str(row + 1)), None, value)
                else:
                    sheet.write_number(row, column, value)

    def charts(self, sheet: Any, hourly: Any) -> None:
        series = {f: series_of(hourly, self.titles.index(f"{f} CHr"), 1, len(self.hours)) for f in self.names}
        if not series:
            return put_row(sheet, 0, ["No job ran on demand."])
        charts = {"Core Hours by Instance Family": list(series.values())}
        charts |= {f"{family} Core Hours": [one] for family, one in series.items()}
        for place, (title, shown) in enumerate(charts.items()):
            sheet.insert_chart(
                place * 20, 0, self.book.chart("area", title, "Relative Hour", "Core Hours", shown, "stacked")
            )


def _bin_sheets(book: Book, bins: Bins | None) -> None:
    stats, *single = [book.sheet(name, 20, 16, book.whole) for name in ("JobStats", *_BIN_SHEETS)]
    if bins is None:
        for sheet in (stats, *single):
            put_row(sheet, 0, ["hourly_stats.csv says nothing of single jobs."])
        return
    times = [f"{label} Minutes" for label in bins.time_labels]
    put_row(stats, 0, ["Memory Size (GB)", *(c for time in times for c in (time, None, None))], book.bold)
    put_row(stats, 1, [None, *BIN_MEASURES * len(times)], book.heading)
    end = _bin_rows(stats, bins, bins.sums.transpose(1, 2, 0).reshape(len(bins.memory_labels), -1))
    for index, (sheet, title, sums) in enumerate(zip(single, _BIN_SHEETS.values(), bins.sums, strict=True)):
        put_row(stats, end + 2 + index, [_BIN_TOTALS[index], sums.sum()])
        put_row(sheet, 0, [title], book.bold)
        put_row(sheet, 1, ["Memory Size (GB)", *times], book.heading)
        _bin_rows(sheet, bins, sums)
        put_row(sheet, end + 2, [_BIN_TOTALS[index], sums.sum()])
        series = [series_of(sheet, column + 1, 2, end - 1) for column in range(len(times))]
        unit = "Minutes" if index else "Jobs"
        chart = book.chart(
            "column", f"{title} by Duration and Memory Size", "Memory Range", unit, series, "stacked"
        )
        sheet.insert_chart(end + 4, 0, chart)


def _bin_rows(sheet: Any, bins: Bins, cells: np.ndarray) -> int:
    """Returns the row of the totals."""
    for row, (label, values) in enumerate(zip(bins.memory_labels, cells.tolist(), strict=True), 2):
        put_row(sheet, row, [f"{label} GB", *values])
    put_row(sheet, len(cells) + 2, ["Total", *cells.sum(axis=0)])
    return len(cells) + 2


def _config_sheet(sheet: Any, config: HcsConfig, prices: PriceTable) -> None:
    model = config.consumption_model_mapping
    esp = f"EC2 SP {model.ec2_savings_plan_duration}yr {model.ec2_savings_plan_payment_option}"
    csp = f"Compute SP {model.compute_savings_plan_duration}yr {model.compute_savings_plan_payment_option}"
    rows = {
        "Region": config.instance_mapping.region_name,
        "Minimum CPU Speed (GHz)": model.minimum_cpu_speed,
        "Maximum minutes for spot": model.maximum_minutes_for_spot,
        "EC2 Savings Plan (ESP) Term": esp,
        "Compute Savings Plan (CSP) Term": csp,
        "Prices": prices.describe(),
    }
    for row, cells in enumerate(rows.items()):
        put_row(sheet, row, cells)
