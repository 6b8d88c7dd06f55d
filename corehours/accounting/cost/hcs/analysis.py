"""Produces the simulator's output files, from jobs or from the output of an earlier analysis."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.accounting.cost.commitments import short_history_warning
from corehours.accounting.cost.fleet import Fleet
from corehours.accounting.cost.hcs import files
from corehours.accounting.cost.hcs.job_csv import write_hcs_csv
from corehours.accounting.cost.hcs.plans import Plans, plans_for
from corehours.accounting.cost.hcs.tallies import JOBS, Bins, Hours, by_hour, by_size
from corehours.accounting.cost.hcs.workbook import write_workbook
from corehours.accounting.cost.hcs_config import HcsConfig
from corehours.accounting.cost.needs import FILTERED, PRICED, STATUSES, UNFIT
from corehours.accounting.cost.prices.gathering import Gathered
from corehours.accounting.cost.prices.importing import gather
from corehours.accounting.cost.prices.table import BUILT_IN, PriceTable, load_prices
from corehours.accounting.cost.quotes import Quotes, quote
from corehours.accounting.cost.rules import hcs_rules
from corehours.core.columns import floats_of
from corehours.core.errors import ConfigError, CorehoursError, InputError
from corehours.core.progress import Progress
from corehours.core.words import counted

_SIMULATOR_PRICES = Path("instance_type_info.json")
_BUILT_IN_REGION = "us-east-1"


def prices_for(given: Path | None, config: HcsConfig, progress: Progress) -> PriceTable:
    """Loads the given table, or else the simulator's file in this folder, or else the built-in list."""
    path = given or (_SIMULATOR_PRICES if _SIMULATOR_PRICES.exists() else BUILT_IN)
    region = config.instance_mapping.region_name
    try:
        prices = gather([path], Gathered(region)) if ".json" in path.suffixes else load_prices(path)
    except InputError as error:
        raise ConfigError(str(error)) from None
    progress.say(f"Prices: {prices.describe()}")
    if path == BUILT_IN:
        elsewhere = "" if region == _BUILT_IN_REGION else f", and none is for {region}"
        progress.say(
            f"Warning: the built-in list has few instance types{elsewhere}; give a table with --prices"
        )
    for warning in prices.warnings():
        progress.say(f"Warning: {warning}")
    return prices


@dataclass(frozen=True)
class Analysis:
    config: HcsConfig
    prices: PriceTable
    folder: Path
    # Both ends are included. They are epoch seconds, or infinite if not given.
    window: tuple[float, float]
    progress: Progress

    def of_jobs(self, runs: pa.Table, output_csv: Path | None = None) -> None:
        fleet = Fleet(hcs_rules(self.config), self.prices)
        ends_before = floats_of(runs, "finish_time") < self.window[0]
        is_outside = ends_before | (floats_of(runs, "submit_time") > self.window[1])
        if is_outside.any():
            self.progress.say(f"Left out {counted(is_outside.sum(), 'job')} outside the window.")
            runs = runs.filter(~is_outside)
        quotes = quote(runs, fleet)
        self.folder.mkdir(parents=True, exist_ok=True)
        if output_csv:
            written = write_hcs_csv(runs.filter(quotes.status != FILTERED), output_csv)
            for reason, count in written.left_out.items():
                self.progress.say(f"{output_csv} leaves out {counted(count, 'job')}: {reason}")
            for change, count in written.changed.items():
                self.progress.say(f"{output_csv} differs in {counted(count, 'job')}: {change}")
        self._account_for(runs, quotes)
        jobs = _priced_jobs(runs, quotes, fleet)
        if not jobs.num_rows:
            raise CorehoursError(
                "no job was priced, so there is no cost to report; check the window, --queues and --projects"
            )
        self._warn_of_choices(runs, quotes, fleet)
        hours, bins = by_hour(jobs, self.window), by_size(jobs, self.config.instance_mapping)
        files.write_hourly_files(self.folder, jobs)
        files.write_summary(self.folder, bins)
        self._finish(hours, bins)

    def of_hourly_files(self) -> None:
        jobs = files.read_hourly_files(self.folder)
        self._finish(by_hour(jobs, self.window), by_size(jobs, self.config.instance_mapping))

    def of_hourly_stats(self, path: Path) -> None:
        self._finish(files.read_hourly_stats(path, self.prices.currency, self.progress.say), None)

    def _account_for(self, runs: pa.Table, quotes: Quotes) -> None:
        needs, left_out = quotes.needs, quotes.status != PRICED
        core_hours = floats_of(runs, "num_cores") * needs.seconds / 3600
        self.progress.say(f"Priced {(~left_out).sum():,} of {counted(runs.num_rows, 'job')}.")
        for status in np.unique(quotes.status[left_out]):
            rows = quotes.status == status
            what = "fit no instance type" if status == UNFIT else (f"have the status {STATUSES[status]}")
            self.progress.say(
                f"Warning: {rows.sum():,} jobs with {np.nansum(core_hours[rows]):,.1f} core-hours {what} "
                "and are missing from every total; unpriced_jobs.csv lists them"
            )
        unpriced = runs.filter(left_out)
        columns = {
            "job_id": _job_ids(unpriced),
            "status": pa.array(STATUSES).take(quotes.status[left_out]),
            **{name: unpriced[name] for name in ("num_hosts", "num_cores", "max_mem_gb")},
            "core_hours": pa.array(core_hours[left_out], from_pandas=True),
        }
        listed = zip(*(column.to_pylist() for column in columns.values()), strict=True)
        files.write_rows(self.folder / "unpriced_jobs.csv", [list(columns), *listed])

    def _warn_of_choices(self, runs: pa.Table, quotes: Quotes, fleet: Fleet) -> None:
        is_priced = quotes.status == PRICED
        is_arm = np.array([row.architecture == "arm64" for row in fleet.types])[quotes.type] & is_priced
        families = ", ".join(sorted({fleet.types[kind].family for kind in np.unique(quotes.type[is_arm])}))
        lacks_memory = (quotes.needs.memory == 0) & np.isnan(floats_of(runs, "max_mem_gb"))
        remarks = {
            f"are priced on Arm instances ({families}), which cannot run x86 programs": is_arm,
            "had GPUs, which these rules ignore": is_priced & (floats_of(runs, "num_gpus") > 0),
            "give no memory and are sized by cores alone": is_priced & lacks_memory,
        }
        for remark, rows in remarks.items():
            if rows.any():
                share = quotes.cost[rows].sum() / (quotes.cost[is_priced].sum() or 1)
                self.progress.say(f"Warning: {rows.sum():,} jobs, with {share:.1%} of the cost, {remark}")

    def _finish(self, hours: Hours, bins: Bins | None) -> None:
        plans = plans_for(hours, self.prices, self.config.consumption_model_mapping)
        files.write_hourly_stats(self.folder, hours)
        write_workbook(self.folder / "hourly_stats.xlsx", hours, bins, plans, self.config, self.prices)
        on_demand, spot, since = hours.on_demand.sum(), hours.spot.sum(), ""
        if hours.first_hour is not None:
            since = f" from {datetime.fromtimestamp(hours.first_hour * 3600, UTC):%Y-%m-%dT%H:%MZ}"
        self.progress.say(
            f"Cost of {counted(len(hours), 'hour')}{since}: {on_demand + spot:,.2f} {self.prices.currency} "
            f"({on_demand:,.2f} on demand, {spot:,.2f} spot)."
        )
        self._advise(hours, plans)
        self.progress.say(f"The files are in {self.folder}.")

    def _advise(self, hours: Hours, plans: Plans) -> None:
        model = self.config.consumption_model_mapping
        is_missing = np.isnan(plans.offers.family + plans.offers.compute)
        if is_missing.any():
            families = ", ".join(np.array(hours.families)[is_missing])
            self.progress.say(
                f"Warning: the price table lacks savings-plan rates for {families}; `corehours prices "
                "update` downloads them"
            )
        if plans.best.total:
            self.progress.say(
                f"With the cheapest savings plans, which the workbook lists: {plans.best_cost:,.2f}."
            )
            years = max(model.ec2_savings_plan_duration, model.compute_savings_plan_duration)
            if warning := short_history_warning(len(hours), years):
                self.progress.say(f"Warning: {warning}")


def _job_ids(runs: pa.Table) -> pa.ChunkedArray:
    return pc.coalesce(
        pc.binary_join_element_wise(runs["job_id"], runs["task_id"].cast(pa.string()), "_"), runs["job_id"]
    )


def _priced_jobs(runs: pa.Table, quotes: Quotes, fleet: Fleet) -> pa.Table:
    needs, eligible = quotes.needs, floats_of(runs, "eligible_time")
    waits = needs.start - np.where(np.isnan(eligible), floats_of(runs, "submit_time"), eligible)
    kind = np.maximum(quotes.type, 0)
    columns = [
        *(needs.start, _job_ids(runs), quotes.instances.astype(np.int64), needs.seconds / 60, needs.memory),
        waits / 60,
        pa.array([row.instance_type for row in fleet.types]).take(kind),
        pa.array([row.family for row in fleet.types]).take(kind),
        *(quotes.is_spot, quotes.rate),
    ]
    return pa.table(columns, schema=JOBS).filter(quotes.status == PRICED)
