"""Replies of Azure's retail prices API. They give no sizes."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from corehours.accounting.cost.prices.gathering import Gathered
from corehours.accounting.cost.prices.json_files import json_items
from corehours.accounting.cost.prices.table import HOURS_PER_YEAR, plan_column

# Other products that carry the name of a size. Azure shortens long names, as in "NCCadsv5 Srs Win".
_OTHER_PRODUCTS = re.compile(r"Windows|\bWin\b|Cloud ?Services|Dedicated ?Host", re.IGNORECASE)


def read_page(path: Path, gathered: Gathered) -> None:
    gathered.add_source("Azure's retail prices")
    for item in json_items(path, "Items.item"):
        name = item.get("armSkuName")
        is_machine = name and item.get("serviceName", "Virtual Machines") == "Virtual Machines"
        if not is_machine or _OTHER_PRODUCTS.search(item["productName"]) or "Low Priority" in item["skuName"]:
            continue
        if not gathered.wants(item.get("armRegionName")):
            continue
        start, end = (item.get(f"effective{edge}Date") or "" for edge in ("Start", "End"))
        if start[:10] > str(gathered.day):
            gathered.not_yet_sold.add(name)
            continue
        gathered.currencies.add(item.get("currencyCode", "USD"))
        if (size := gathered.hardware.get(name)) and size.family == name:
            # Standard_D4s_v5 is of the family Ds_v5.
            family = re.sub(r"^(?:Standard_)?([A-Za-z]+)\d+(-\d+)?", r"\1", name)
            gathered.hardware[name] = replace(size, family=family)
        # A price that has ended serves only where there is no other, as in a reply that was saved long ago.
        rank = not end or end[:10] >= str(gathered.day), start, item.get("isPrimaryMeterRegion", True)
        for column, rate in _rates(item):
            _offer(gathered, name, column, rate, rank, item["productName"])


def _offer(gathered: Gathered, name: str, column: str, rate: float, rank: Any, product: str) -> None:
    best, rival = gathered.offers.get((name, column), (rank, product))
    taken = gathered.rates[name].get(column, rate)
    if rank == best and rival != product and rate and rate != taken:
        # Nothing tells which of the two is plain Linux, except that a licence costs extra.
        if column == "on_demand":
            gathered.warnings.append(f"{name} is sold as {rival!r} and as {product!r}; the cheaper is taken")
        if rate > taken:
            return
    if rank >= best:
        gathered.offers[name, column] = rank, product
        gathered.add_rate(name, column, rate)


def _rates(item: Mapping[str, Any]) -> Iterator[tuple[str, float]]:
    if item["type"] == "Reservation":
        years = int(item["reservationTerm"].split()[0])
        yield from _either_payment("reserved", years, item["retailPrice"] / (years * HOURS_PER_YEAR))
    elif item["type"] == "Consumption" and item.get("unitOfMeasure", "1 Hour") in ("1 Hour", "1/Hour"):
        if "Spot" in item["skuName"]:
            yield "spot", item["retailPrice"]
            return
        yield "on_demand", item["retailPrice"]
        for plan in item.get("savingsPlan") or ():
            yield from _either_payment("compute_sp", int(plan["term"].split()[0]), plan["retailPrice"])


def _either_payment(kind: str, years: int, rate: float) -> Iterator[tuple[str, float]]:
    """Azure has one price, whether it is paid at once or by the month."""
    return ((plan_column(kind, years, payment), rate) for payment in ("all", "no"))
