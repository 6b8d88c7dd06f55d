"""What several vendors' files say, gathered into one price table."""

import math
from collections import defaultdict
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime
from typing import Any

from corehours.accounting.cost.prices.table import PLAN_COLUMNS, InstanceType, PriceTable
from corehours.core.errors import InputError
from corehours.core.words import counted


@dataclass
class Gathered:
    # Only this region is kept, if one is asked for.
    region: str | None = None
    regions: set[str] = field(default_factory=set)
    hardware: dict[str, InstanceType] = field(default_factory=dict)
    # By instance type, then by column.
    rates: defaultdict[str, dict[str, float]] = field(default_factory=lambda: defaultdict(dict))
    sources: list[str] = field(default_factory=list)
    dates: list[date | None] = field(default_factory=list)
    currencies: set[str] = field(default_factory=set)
    warnings: list[str] = field(default_factory=list)
    # Where a vendor dates its prices, those in force on this day are taken.
    day: date = field(default_factory=lambda: datetime.now(UTC).date())
    # The types that have a price which takes effect after that day.
    not_yet_sold: set[str] = field(default_factory=set)
    # Where a vendor lists several offers for one rate, the rank and the product of the one that was taken.
    offers: dict[tuple[str, str], tuple[Any, str]] = field(default_factory=dict)
    rates_seen: int = 0

    def wants(self, region: str | None) -> bool:
        if region:
            self.regions.add(region)
        return not region or self.region in (None, region)

    def add_source(self, source: str, published: date | str | None = None) -> None:
        self.sources.append(source)
        self.dates.append(date.fromisoformat(published[:10]) if isinstance(published, str) else published)

    def add_rate(self, name: str, column: str, price: Any) -> None:
        rate = float(price or 0)
        if rate < 0 or not math.isfinite(rate):
            raise InputError(f"the {column} price of {name} is {price}; download the file again")
        if rate and column in ("on_demand", "spot", *PLAN_COLUMNS):
            self.rates[name][column] = rate
            self.rates_seen += 1

    def add_table(self, table: PriceTable) -> None:
        self.add_source(table.source, table.date)
        self.currencies.add(table.currency)
        self.warnings += table.doubts
        for row in table.types:
            self.hardware[row.instance_type] = row
            for column in ("on_demand", "spot", *row.plans):
                self.add_rate(row.instance_type, column, row.cell(column))

    def table(self) -> PriceTable:
        """The merged table, which gets the date of its oldest source."""
        if not self.region and len(self.regions) > 1:
            regions = ", ".join(sorted(self.regions))
            raise InputError(f"the prices are of several regions; choose with --region: {regions}")
        if len(self.currencies) > 1:
            raise InputError(
                f"the prices are in several currencies: {', '.join(sorted(self.currencies))}; import one "
                "currency at a time"
            )
        priced = {name for name, rates in self.rates.items() if "on_demand" in rates}
        if not priced:
            raise InputError("there is no on-demand price; give the price list or a price table as well")
        if sizeless := priced - set(self.hardware):
            cause = f"{len(sizeless):,} types have a price but no size, such as {min(sizeless)}"
            if sizeless == priced:
                raise InputError(f"{cause}; give --sizes a CSV with instance_type, vcpus and memory_gib")
            self.warnings.append(f"{cause}, and are left out; --sizes takes a CSV with their sizes")
        if later := self.not_yet_sold - priced:
            cause = f"{counted(len(later), 'type')} had no price yet on {self.day}, such as {min(later)}"
            self.warnings.append(f"{cause}; these are left out")
        types = []
        for name in sorted(priced - sizeless):
            plans = dict(self.rates[name])
            on_demand, spot = plans.pop("on_demand"), plans.pop("spot", None)
            types.append(replace(self.hardware[name], on_demand=on_demand, spot=spot, plans=plans))
        region = self.region or min(self.regions, default="")
        source = " and ".join(dict.fromkeys(self.sources)) + (f" for {region}" if self.regions else "")
        known = [day for day in self.dates if day]
        oldest = min(known) if len(known) == len(self.dates) else None
        return PriceTable(tuple(types), source, oldest, min(self.currencies, default="USD"))
