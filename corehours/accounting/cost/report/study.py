"""One scenario's published costs over a period."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa

from corehours.accounting.cost.prices.table import HOURS_PER_YEAR
from corehours.accounting.cost.rules import resolve, scenarios_of
from corehours.accounting.cost.steps import JOB_COSTS, job_tasks, rate_tasks
from corehours.accounting.metrics.dimensions import find_dimension
from corehours.accounting.metrics.query import Question, ask
from corehours.accounting.metrics.viewer import EVERYONE, ViewerTables
from corehours.core.errors import ConfigError, CorehoursError
from corehours.core.months import days_of, local_time, month_of, month_span, months_between
from corehours.core.site import Site
from corehours.core.spreading import day_edges
from corehours.engine.build import task_fingerprint
from corehours.schemas.arrow import conform
from corehours.store.catalogue import Catalogue
from corehours.store.views import open_published, require_published

Row = dict[str, Any]
FIXED = "(fixed items)"
_LATEST = 2**33
# The metric behind each column of a breakdown.
_MEASURES = {
    "runs": "cloud_runs",
    "core_hours": "cloud_core_hours",
    "unpriced_runs": "cloud_unpriced_runs",
    "unpriced_core_hours": "cloud_unpriced_core_hours",
    "instance_hours": "cloud_instance_hours",
    "cost": "cloud_cost",
}
_SCOPE = "scenario = $scenario AND cluster = coalesce($cluster, cluster)"


@dataclass(frozen=True)
class Demand:
    """Each array has an entry for each clock hour that lies wholly within the period."""

    hours: np.ndarray
    families: list[str]
    # The on-demand cost without disks, by hour and family. Only this can be replaced by commitments.
    on_demand: np.ndarray
    cost: np.ndarray
    core_hours: np.ndarray


class CostStudy:
    def __init__(
        self,
        site: Site,
        catalogue: Catalogue,
        connection: duckdb.DuckDBPyConnection,
        tables: ViewerTables,
        name: str,
        cluster: str | None,
        window: tuple[float, float],
    ) -> None:
        self.site, self.catalogue, self.connection = site, catalogue, connection
        self.tables = tables
        self.name, self.cluster, self.window = name, cluster, window
        self.zone = catalogue.notes["zone"]
        self.scenario = scenarios_of(site.settings)[name]
        self.rules, self.prices = resolve(self.scenario, name)
        self.parts = [
            p for p in catalogue.parts("job_costs") if p.variant == name and cluster in (None, p.cluster)
        ]
        self.warnings: list[str] = []

    def query(self, sql: str, **more: Any) -> pa.Table:
        """Runs SQL, in which `$scenario`, `$cluster`, `$start` and `$end` are filled in."""
        start, end = self.window
        known = {"scenario": self.name, "cluster": self.cluster, "start": start, "end": end}
        parameters = {name: value for name, value in known.items() if f"${name}" in sql}
        return self.connection.sql(sql, params=parameters | more).to_arrow_table()

    def is_stale(self) -> bool:
        built = self.catalogue.outputs.get(JOB_COSTS.name, {})
        tasks = job_tasks(self.site.settings, self.catalogue, self.name)
        return any(
            t.key not in built or built[t.key].fingerprint != task_fingerprint(JOB_COSTS, t) for t in tasks
        )

    @cached_property
    def cluster_spans(self) -> dict[str | None, tuple[float, float]]:
        """The whole hours from each cluster's first start to its last end, within the window."""
        by_cluster: dict[str | None, list[float]] = {}
        for part in self.parts:
            ends = (*part.bounds.get("start_time", ()), *part.bounds.get("end_time", ()))
            by_cluster.setdefault(part.cluster, []).extend(ends)
        spans = {}
        for cluster, first, last in ((name, min(t), max(t)) for name, t in by_cluster.items() if t):
            low = max(first // 3600 * 3600, self.window[0])
            high = min(max(math.ceil(last / 3600), first // 3600 + 1) * 3600, self.window[1])
            if low < high:
                spans[cluster] = low, high
        return spans

    @cached_property
    def spans(self) -> list[tuple[float, float]]:
        """The intervals in which any cluster has history. Together they are the study's period."""
        spans: list[tuple[float, float]] = []
        for low, high in sorted(self.cluster_spans.values()):
            if spans and low <= spans[-1][1]:
                spans[-1] = spans[-1][0], max(high, spans[-1][1])
            else:
                spans.append((low, high))
        return spans

    @property
    def hours(self) -> float:
        return sum(high - low for low, high in self.spans) / 3600

    def per_year(self, amount: float) -> float:
        return amount * HOURS_PER_YEAR / self.hours

    def _fixed_by_day(self) -> Iterator[tuple[date, float]]:
        """A month that is partly in the period pays that part of the fixed items."""
        monthly = sum(self.scenario.fixed_monthly.values())
        if not monthly:
            return
        for low, high in self.spans:
            for month in months_between(month_of(low, self.zone), month_of(high - 1e-3, self.zone)):
                edges = day_edges(month, self.zone)
                seconds = np.diff(np.clip(edges, low, high))
                costs = (monthly * seconds / (edges[-1] - edges[0])).tolist()
                yield from ((day, cost) for day, cost in zip(days_of(month), costs, strict=True) if cost)

    @property
    def fixed_cost(self) -> float:
        return math.fsum(cost for _, cost in self._fixed_by_day())

    def _sums(self, by: Sequence[str], measures: dict[str, str]) -> list[Row]:
        start, end = max(self.window[0], 0), min(self.window[1], _LATEST)
        days = local_time(start, self.zone).date(), local_time(end - 1e-3, self.zone).date() + timedelta(1)
        where = {"scenario": self.name} | ({"cluster": self.cluster} if self.cluster else {})
        question = Question(list(measures.values()), by, where, days, window=self.window, checks_values=False)
        return [dict(zip([*by, *measures], row, strict=True)) for row in ask(self.tables, question).rows]

    @cached_property
    def totals(self) -> Row:
        rows = self._sums(["purchase"], _MEASURES | {"cost_alone": "cloud_cost_alone"})
        known = {
            name: [row[name] for row in rows if row[name] is not None] for name in (*_MEASURES, "cost_alone")
        }
        totals: Row = {
            name: sum(own) if own or "runs" in name or "unpriced" in name else None
            for name, own in known.items()
        }
        by_purchase = {row["purchase"]: row["cost"] for row in rows}
        return totals | {f"{kind}_cost": by_purchase.get(kind) or 0.0 for kind in ("on_demand", "spot")}

    @property
    def is_priced(self) -> bool:
        """Whether any run is priced. If none is, there is no cost, not even for the fixed items."""
        return self.totals["cost"] is not None

    def breakdown(self, by: Sequence[str]) -> list[Row]:
        """Splits the cost by these dimensions. Fixed items get rows of their own, so that all add up."""
        dimensions = {
            one.name: one for one in (find_dimension(name, self.site, self.catalogue) for name in by)
        }
        by, times = list(dimensions), [name for name, one in dimensions.items() if one.is_time]
        rows, others = self._sums(by, _MEASURES), [name for name in by if name not in times]
        fixed: dict[tuple[Any, ...], float] = defaultdict(float)
        if self.is_priced:
            for day, cost in self._fixed_by_day():
                namers = (dimensions[name].of_day for name in times)
                own = (label(day, lambda: self.site.settings.fiscal_year_start) for label in namers if label)
                fixed[tuple(own)] += cost
        for labels, cost in fixed.items():
            key: Row = dict.fromkeys(by) | dict(zip(times, labels, strict=True))
            if others:
                key[others[0]] = FIXED
            row = next((row for row in rows if key.items() <= row.items()), None)
            if row is None:
                rows.append(row := key | dict.fromkeys(_MEASURES, 0))
            row["cost"] = (row["cost"] or 0) + cost
        if any(one.is_ordered for one in dimensions.values()):
            return sorted(rows, key=lambda row: [row[name] for name in times])
        return sorted(
            rows,
            key=lambda row: ([row[n] for n in times], -(row["cost"] or 0), [str(row[n] or "") for n in by]),
        )

    @cached_property
    def demand(self) -> Demand:
        hours = np.concatenate([np.arange(math.ceil(low / 3600), high // 3600) for low, high in self.spans])
        rows = self.query(f"""
            SELECT epoch(hour) / 3600 AS hour, family, purchase = 'on_demand' AS is_on_demand,
                sum(cost) AS cost, sum(instance_hours) AS instance_hours, sum(core_hours) AS core_hours
            FROM cost_hourly WHERE {_SCOPE} GROUP BY ALL ORDER BY ALL
        """)
        rows = rows.filter(np.isin(rows["hour"].to_numpy(), hours))
        hour, family, is_on_demand, cost, instance_hours, core_hours = (c.to_numpy() for c in rows.columns)
        place = np.searchsorted(hours, hour)
        families, column = np.unique(family[is_on_demand], return_inverse=True)
        on_demand = np.zeros((len(hours), len(families)))
        without_disks = np.maximum(cost - instance_hours * self.rules.disk_per_instance_hour, 0)
        on_demand[place[is_on_demand], column] = without_disks[is_on_demand]
        sums = (np.bincount(place, values, len(hours)) for values in (cost, core_hours))
        return Demand(hours * 3600, families.tolist(), on_demand, *sums)

    @cached_property
    def reservation_rates(self) -> pa.Table:
        """The rates of the months in the window. They are worked out here, as a store of 0.1.0 has none."""
        tables, (low, high) = [conform("reservation_rates", {})], self.window
        for task in rate_tasks(self.site.settings, self.catalogue, self.name, self.zone):
            start, end = month_span(task.arguments["month"], self.zone)
            # A month's first clock hour may begin before the month does.
            if self.cluster in (None, task.key.cluster) and start - 3600 < high and end > low:
                key = {"cluster": task.key.cluster, "month": task.key.month}
                rates = task.build(**task.arguments)["reservation_rates"]
                tables.append(conform("reservation_rates", key | rates))
        return pa.concat_tables(tables)

    def peaks(self, by: Sequence[str] = ()) -> list[Row]:
        """Finds the most instances, cores and vCPUs that run at once, counting boot and idle time."""
        sizes = [(row.instance_type, row.physical_cores, row.vcpus) for row in self.prices.types]
        self.connection.register(
            "sizes", pa.table(list(zip(*sizes, strict=True)), ["instance_type", "cores", "vcpus"])
        )
        if self.rules.packing:
            times = "1 AS instances, epoch(launch_time) AS began, epoch(end_time) AS ended"
            times += " FROM packed_instances"
        else:
            times = f"""instances, epoch(start_time) - {self.rules.boot_seconds} AS began,
                began + instance_hours / instances * 3600 AS ended FROM job_costs"""
        keys = "".join(f"{name}, " for name in by)
        rows = self.query(f"""
            WITH lifetimes AS (SELECT instance_type, family, purchase, {times} WHERE {_SCOPE}),
            changes AS (
                SELECT {keys} round(if(sign > 0, greatest(began, $start), ended), 1) AS time,
                    sum(sign * instances) AS instances, sum(sign * instances * cores) AS cores,
                    sum(sign * instances * vcpus) AS vcpus
                FROM lifetimes JOIN sizes USING (instance_type), (VALUES (1), (-1)) AS signs(sign)
                WHERE began < $end AND ended > $start GROUP BY ALL
            ), levels AS (
                SELECT {keys} sum(COLUMNS(['instances', 'cores', 'vcpus'])) OVER so_far FROM changes
                WINDOW so_far AS ({"PARTITION BY " + ", ".join(by) if by else ""} ORDER BY time)
            )
            SELECT {keys} max(instances)::BIGINT AS peak_instances, max(cores)::BIGINT AS peak_cores,
                max(vcpus)::BIGINT AS peak_vcpus
            FROM levels GROUP BY ALL ORDER BY ALL
        """)
        return list(rows.to_pylist())


@contextmanager
def open_studies(
    site: Site, names: Sequence[str], cluster: str | None, window: tuple[float, float]
) -> Iterator[list[CostStudy]]:
    """Opens the named scenarios, or all if none is named, on one version of the published tables."""
    known = scenarios_of(site.settings)
    if unknown := [name for name in names if name not in known]:
        raise ConfigError(f"{site.config_file} has no scenario {unknown[0]!r}; it has: {', '.join(known)}")
    if cluster:
        site.cluster(cluster)
    catalogue = require_published(site)
    with open_published(site, catalogue) as connection, ViewerTables(site, EVERYONE, catalogue) as tables:
        studies = [
            CostStudy(site, catalogue, connection, tables, n, cluster, window)
            for n in dict.fromkeys(names or known)
        ]
        # Old figures under new assumptions would mislead.
        if stale := [study.name for study in studies if study.is_stale()]:
            raise CorehoursError(
                f"scenario {', '.join(stale)} is new or has changed since the last run; "
                "`corehours run` prices it"
            )
        yield studies
