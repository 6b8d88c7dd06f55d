"""AWS's bulk price list for EC2 and its savings plans, and HPC Cost Simulator's instance_type_info.json."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from corehours.accounting.cost.prices import table
from corehours.accounting.cost.prices.gathering import Gathered
from corehours.accounting.cost.prices.json_files import json_items, json_pairs
from corehours.accounting.cost.prices.table import BUILT_IN, HOURS_PER_YEAR, InstanceType
from corehours.core.errors import InputError
from corehours.readers.text import open_utf8

# Plain Linux on shared hardware. Older lists lack some of these attributes.
_WANTED = {
    "operatingsystem": "Linux",
    "tenancy": "Shared",
    "preinstalledsw": "NA",
    "capacitystatus": "Used",
    "operation": "RunInstances",
    "marketoption": "OnDemand",
    "locationtype": "AWS Region",
}
# The price list gives neither cores nor hypervisors, so they are inferred from the family.
_ONE_THREAD_A_CORE = re.compile(r"hpc.*|[cmrx]([7-9]|\d\d)a[a-z]*|c1|m[123]|t[12]")
_XEN = re.compile(r"c[134]|cc2|cr1|d2|f1|g[23]s?|h1|hs1|i[23]|m[1-4]|p[23]|r[34]|t[12]|x1e?")
_CSV_COLUMNS = (
    "SKU",
    "TermType",
    "Unit",
    "PricePerUnit",
    "Instance Type",
    "vCPU",
    "Memory",
    "Operating System",
)
_PLAN_KINDS = {"ComputeSavingsPlans": "compute_sp", "EC2InstanceSavingsPlans": "ec2_sp"}
_SIMULATOR_PLAN = re.compile(r"(RI|EC2 SP|Compute SP) (\d)yr (?:standard )?((?:All|Partial|No) Upfront)")


def _key(name: str) -> str:
    """Gives one key for the JSON's name preInstalledSw and the CSV's Pre Installed S/W."""
    return re.sub(r"[^a-z0-9]", "", name.lower())


def _figure(text: str | None) -> float | None:
    found = re.search(r"\d[\d,]*(\.\d+)?", text or "")
    return float(found[0].replace(",", "")) if found else None


class _Offer:
    """Adds up the price dimensions of each term."""

    def __init__(self, gathered: Gathered) -> None:
        self.gathered = gathered
        self.names: dict[str, str] = {}
        self.sums: defaultdict[tuple[str, str], float] = defaultdict(float)
        self.gpu_models = {row.family: row.gpu_model for row in table.load_prices(BUILT_IN).types}

    def add_product(self, sku: str, attributes: Mapping[str, str]) -> None:
        name, vcpus = attributes.get("instancetype"), _figure(attributes.get("vcpu"))
        memory = _figure(attributes.get("memory"))
        is_wanted = all((attributes.get(key) or value) == value for key, value in _WANTED.items())
        if not (name and vcpus and memory and is_wanted):
            return
        if not self.gathered.wants(attributes.get("regioncode") or attributes.get("location")):
            return
        self.names[sku], family = name, table.family_of(name)
        is_arm = re.search("Graviton|Apple|Grace", attributes.get("physicalprocessor", ""))
        has_one_thread = is_arm or _ONE_THREAD_A_CORE.fullmatch(family)
        self.gathered.hardware.setdefault(
            name,
            InstanceType(
                instance_type=name,
                family=family,
                vcpus=vcpus,
                physical_cores=vcpus if has_one_thread else max(1, vcpus // 2),
                memory_gib=memory,
                # The list counts Inferentia and Trainium chips as GPUs.
                gpus=0 if family.startswith(("inf", "trn")) else _figure(attributes.get("gpu")) or 0,
                gpu_model=self.gpu_models.get(family, ""),
                architecture="arm64" if is_arm else "x86_64",
                clock_ghz=_figure(attributes.get("clockspeed")),
                hypervisor="" if "metal" in name else "xen" if _XEN.fullmatch(family) else "nitro",
            ),
        )

    def add_price(
        self, sku: str, kind: str, term: Mapping[str, str], unit: str, price: str, currency: str
    ) -> None:
        if float(price) < 0:
            raise InputError(f"a price of {self.names[sku]} is negative: {price}; download the file again")
        self.gathered.currencies.add(currency)
        if kind == "OnDemand":
            self.sums[sku, "on_demand"] += float(price)
        elif (term.get("offeringclass") or "standard") == "standard":
            years = int(term["leasecontractlength"][0])
            hours = years * HOURS_PER_YEAR if unit == "Quantity" else 1
            self.sums[sku, table.plan_column("reserved", years, term["purchaseoption"])] += (
                float(price) / hours
            )

    def finish(self, published: str | None) -> None:
        self.gathered.add_source("AWS's EC2 price list", published)
        for (sku, column), rate in self.sums.items():
            self.gathered.add_rate(self.names[sku], column, rate)


def _keyed(attributes: Mapping[str, str]) -> dict[str, str]:
    return {_key(name): value for name, value in attributes.items()}


def read_offer_json(path: Path, gathered: Gathered) -> None:
    offer = _Offer(gathered)
    for sku, product in json_pairs(path, "products"):
        if (attributes := product.get("attributes", {})).get("operatingSystem") == "Linux":
            offer.add_product(sku, _keyed(attributes))
    for kind in ("OnDemand", "Reserved"):
        for sku, terms in json_pairs(path, f"terms.{kind}"):
            if sku not in offer.names:
                continue
            for term in terms.values():
                attributes = _keyed(term.get("termAttributes", {}))
                for dimension in term["priceDimensions"].values():
                    for currency, price in dimension["pricePerUnit"].items():
                        offer.add_price(sku, kind, attributes, dimension["unit"], price, currency)
    offer.finish(next(json_items(path, "publicationDate"), None))


def _csv_rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    with io.TextIOWrapper(open_utf8(path), "utf-8", newline="") as file:
        reader = csv.reader(file, strict=True)
        try:
            yield from ((reader.line_num, row) for row in reader if any(row))
        except csv.Error as error:
            raise InputError(
                f"not valid CSV, or cut short: {error}; download the file again", reader.line_num
            ) from None


def read_offer_csv(path: Path, gathered: Gathered) -> None:
    offer, rows, notes, line = _Offer(gathered), _csv_rows(path), {}, 1
    columns: list[str] = []
    for line, cells in rows:  # noqa: B007
        if "SKU" in cells:
            columns = list(map(_key, cells))
            break
        notes[cells[0]] = cells[-1] if len(cells) < 2 else cells[1]
    if "discountedrate" in columns:
        raise InputError(
            "savings plans cannot be read from CSV; import the index.json that AWS publishes beside this "
            "file",
            line,
        )
    for title in _CSV_COLUMNS:
        if _key(title) not in columns:
            raise InputError(f"the header has no column {title}; download the file again", line)
    system = columns.index("operatingsystem")
    for line, cells in rows:
        if len(cells) != len(columns):
            raise InputError(
                f"the row has {len(cells)} cells, but the header has {len(columns)}; download the file again",
                line,
            )
        if cells[system] != "Linux":
            continue
        row = dict(zip(columns, cells, strict=True))
        if row["sku"] not in offer.names:
            offer.add_product(row["sku"], row)
        try:
            if row["sku"] in offer.names:
                price, currency = row["priceperunit"], row.get("currency", "USD")
                offer.add_price(row["sku"], row["termtype"], row, row["unit"], price, currency)
        except (InputError, ValueError) as error:
            raise InputError(str(error), line) from None
    offer.finish(notes.get("Publication Date"))


def read_savings_plans(path: Path, gathered: Gathered) -> None:
    columns = {}
    for product in json_items(path, "products.item"):
        if kind := _PLAN_KINDS.get(product.get("productFamily")):
            attributes = product["attributes"]
            columns[product["sku"]] = table.plan_column(
                kind, attributes["purchaseTerm"][0], attributes["purchaseOption"]
            )
    region = next(json_items(path, "regionCode"), None)
    for plan in json_items(path, "terms.savingsPlan.item"):
        if plan["sku"] not in columns:
            continue
        for rate in plan["rates"]:
            # A Local Zone's rate names that zone as its region, or has a second prefix in its usage type.
            place = rate.get("discountedRegionCode") or region
            if region and place not in (region, gathered.region):
                continue
            found = re.fullmatch(r"(?:\w+-)?BoxUsage:(.+)", rate["discountedUsageType"])
            is_linux = found and rate["discountedOperation"] == "RunInstances"
            if found and is_linux and gathered.wants(place):
                gathered.add_rate(found[1], columns[plan["sku"]], rate["discountedRate"]["price"])
    gathered.add_source("AWS's savings plans", next(json_items(path, "publicationDate"), None))


def read_simulator_json(path: Path, gathered: Gathered) -> None:
    gathered.add_source(path.name)
    for region, content in json_pairs(path, ""):
        if not gathered.wants(region):
            continue
        for name, entry in content.get("instance_types", content).items():
            gathered.hardware[name] = _simulator_type(name, entry)
            pricing = entry.get("pricing", {})
            gathered.add_rate(name, "on_demand", pricing.get("OnDemand"))
            gathered.add_rate(name, "spot", (pricing.get("spot") or {}).get("max"))
            for group in ("Reserved", "EC2SavingsPlan", "ComputeSavingsPlan"):
                for title, rate in (pricing.get(group) or {}).items():
                    if plan := _SIMULATOR_PLAN.fullmatch(title):
                        kind = "reserved" if plan[1] == "RI" else plan[1].lower().replace(" ", "_")
                        gathered.add_rate(name, table.plan_column(kind, plan[2], plan[3]), rate)


def _simulator_type(name: str, entry: Mapping[str, Any]) -> InstanceType:
    architecture = table.architecture_of(entry.get("architecture", "")) or "x86_64"
    cores = float(entry.get("CoreCount") or entry["DefaultCores"])
    threads = entry.get("DefaultThreadsPerCore") or entry.get("ThreadsPerCore") or 1
    return InstanceType(
        instance_type=name,
        family=table.family_of(name),
        vcpus=float(entry.get("DefaultVCpus") or cores * threads),
        physical_cores=cores,
        memory_gib=entry["MemoryInMiB"] / 1024,
        gpus=float(entry.get("GpuCount") or 0),
        gpu_model=f"{entry.get('GpuManufacturer', '')} {entry.get('GpuName', '')}".strip(),
        architecture=architecture,
        clock_ghz=float(entry.get("SustainedClockSpeedInGhz") or 0) or None,
        hypervisor=entry.get("Hypervisor") or "",
        fast_network=entry.get("EfaSupported"),
    )
