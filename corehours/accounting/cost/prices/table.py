"""The price table: one row for each instance type, with prices by the instance-hour."""

import csv
import datetime as dt
import difflib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from corehours.core.errors import InputError
from corehours.core.files import output_text
from corehours.readers.tables.sheet import Sheet, column_name, read_whole_sheet

BUILT_IN = Path(__file__).with_name("built_in.csv")
OLD_AFTER_DAYS = 365
HOURS_PER_YEAR = 8760
PLAN_COLUMNS = tuple(
    f"{kind}_{years}yr_{payment}_upfront"
    for kind in ("reserved", "ec2_sp", "compute_sp")
    for years in (1, 3)
    for payment in ("no", "partial", "all")
)
HARDWARE_COLUMNS = (
    *("instance_type", "family", "vcpus", "physical_cores", "memory_gib", "gpus", "gpu_model"),
    *("architecture", "clock_ghz", "hypervisor", "fast_network"),
)
_COLUMNS = (*HARDWARE_COLUMNS, "on_demand", "spot", *PLAN_COLUMNS)
_ARCHITECTURES = {
    **dict.fromkeys(("", "x86_64", "x86-64", "x86", "x64", "amd64", "i386", "x86_64_mac"), "x86_64"),
    **dict.fromkeys(("arm64", "arm", "aarch64", "arm64_mac"), "arm64"),
}
_TRUTHS = {"": None, "true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


@dataclass(frozen=True)
class InstanceType:
    instance_type: str
    family: str
    vcpus: float
    physical_cores: float
    memory_gib: float
    gpus: float = 0
    gpu_model: str = ""
    architecture: str = "x86_64"
    clock_ghz: float | None = None
    # Empty for bare metal, and None where the table does not say.
    hypervisor: str | None = None
    fast_network: bool | None = None
    on_demand: float | None = None
    spot: float | None = None
    # Hourly rates under commitments, by their names in PLAN_COLUMNS.
    plans: Mapping[str, float] = field(default_factory=dict)

    def cell(self, column: str) -> Any:
        return self.plans.get(column) if column in PLAN_COLUMNS else getattr(self, column)


@dataclass(frozen=True)
class PriceTable:
    # In order of name.
    types: tuple[InstanceType, ...]
    source: str
    date: dt.date | None = None
    currency: str = "USD"
    # What looks like a mistake in its file.
    doubts: tuple[str, ...] = ()

    @property
    def columns(self) -> list[str]:
        """Those that hold something."""
        return [name for name in _COLUMNS if any(row.cell(name) is not None for row in self.types)]

    def describe(self) -> str:
        return f"{self.source} ({self.currency}, {f'dated {self.date}' if self.date else 'undated'})"

    def warnings(self) -> list[str]:
        return list(filter(None, (self.age_warning(), *self.doubts)))

    def age_warning(self) -> str | None:
        if self.date is None:
            return f"{self.source} has no date and may be old; `corehours prices import --date` adds one"
        if (dt.datetime.now(dt.UTC).date() - self.date).days > OLD_AFTER_DAYS:
            return (
                f"the prices of {self.date} are over a year old; `corehours prices update` fetches new ones"
            )
        return None


def family_of(instance_type: str) -> str:
    return instance_type.partition(".")[0]


def plan_column(kind: str, years: int | str, payment: str) -> str:
    """`payment` as vendors write it, such as All Upfront."""
    return f"{kind}_{years}yr_{column_name(payment).removesuffix('upfront').rstrip('_')}_upfront"


def architecture_of(text: str) -> str | None:
    return _ARCHITECTURES.get(text.lower())


def load_prices(path: Path) -> PriceTable:
    """Raises InputError, which names the file and the line."""
    try:
        status = path.stat()
        return _remembered(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", file=str(path)) from None


@lru_cache(16)
def _remembered(path: Path, *_version: int) -> PriceTable:
    return read_table(path)


def read_table(path: Path, needs_prices: bool = True) -> PriceTable:
    try:
        if ".json" in path.suffixes and ".csv" not in path.suffixes:
            raise InputError("a price table is a CSV file; `corehours prices import` makes one from JSON")
        sheet = read_whole_sheet(path, "instance_type")
        sheet.require("vcpus", "memory_gib", *(["on_demand"] if needs_prices else []))
        first_lines: dict[str, int] = {}
        types = []
        for line, cells in sheet.rows:
            name = cells["instance_type"]
            if first_lines.setdefault(name, line) != line:
                raise InputError(f"{name} is repeated; it is also on line {first_lines[name]}", line)
            types.append(_instance_type(sheet, cells, line))
        if not types:
            raise InputError("there is no instance type below the header", sheet.header_line)
        doubts = tuple(f"{path.name}: {doubt}" for doubt in _doubts(sheet, types))
        notes = {"source": path.name, "doubts": doubts, **_notes(sheet.above_header)}
        return PriceTable(tuple(sorted(types, key=lambda row: row.instance_type)), **notes)
    except InputError as error:
        raise error.in_file(str(path)) from None


def _doubts(sheet: Sheet, types: list[InstanceType]) -> Iterator[str]:
    absent = [name for name in _COLUMNS if name not in sheet.columns]
    for column in sheet.columns:
        if column and column not in _COLUMNS:
            holds = [name for name in absent if f"_{column}_" in f"_{name}_" or f"_{name}_" in f"_{column}_"]
            if meant := difflib.get_close_matches(column, absent, 1, 0.8) or holds:
                yield f"the column {column} is ignored; did you mean {meant[0]}?"
    for column in ("spot", *PLAN_COLUMNS):
        pairs = [(row.cell(column), row.on_demand) for row in types if row.cell(column) and row.on_demand]
        if pairs and all(rate > on_demand for rate, on_demand in pairs):
            yield f"{column} is dearer than on_demand throughout; it should be the price of one hour"


def _notes(lines: list[str]) -> dict[str, Any]:
    notes: dict[str, Any] = {}
    for number, line in enumerate(lines, 1):
        # A spreadsheet quotes such a line and pads it with empty cells.
        if found := re.fullmatch(r'"?#\s*(source|date|currency)\s*:\s*(.+?)[",;\s]*', line, re.IGNORECASE):
            key, value = found[1].lower(), found[2]
            try:
                notes[key] = dt.date.fromisoformat(value) if key == "date" else value
            except ValueError:
                raise InputError(f"the date is {value!r}; write it as YYYY-MM-DD", number) from None
    return notes


def _instance_type(sheet: Sheet, cells: dict[str, str], line: int) -> InstanceType:
    def number(column: str) -> float | None:
        return sheet.number(cells.get(column, ""), column, line)

    def size(column: str) -> float:
        if value := number(column):
            return value
        raise InputError(f"{column} is empty or 0", line)

    name, network = cells["instance_type"], cells.get("fast_network", "").lower()
    architecture = architecture_of(cells.get("architecture", ""))
    if not name:
        raise InputError("instance_type is empty", line)
    if architecture is None:
        raise InputError(f"architecture is {cells['architecture']!r}; write x86_64 or arm64", line)
    if network not in _TRUTHS:
        raise InputError(f"fast_network is {network!r}; write true or false", line)
    if (number("physical_cores") or 0) > size("vcpus"):
        raise InputError(f"physical_cores is {cells['physical_cores']}, more than vcpus", line)
    # Vendors write 0 for what they do not sell, and nothing is free.
    return InstanceType(
        instance_type=name,
        family=cells.get("family") or family_of(name),
        vcpus=size("vcpus"),
        physical_cores=number("physical_cores") or assumed_cores(size("vcpus"), architecture),
        memory_gib=size("memory_gib"),
        gpus=number("gpus") or 0,
        gpu_model=cells.get("gpu_model", ""),
        architecture=architecture,
        clock_ghz=number("clock_ghz"),
        hypervisor=cells["hypervisor"].lower() if "hypervisor" in cells else None,
        fast_network=_TRUTHS[network],
        on_demand=number("on_demand") or None,
        spot=number("spot") or None,
        plans={column: rate for column in PLAN_COLUMNS if (rate := number(column))},
    )


def assumed_cores(vcpus: float, architecture: str) -> float:
    return vcpus if architecture == "arm64" else max(1, vcpus // 2)


def write_table(table: PriceTable, path: Path) -> None:
    """Replaces the file in one step."""
    columns = table.columns
    with output_text(path, ".csv") as file:
        for key in ("source", "date", "currency"):
            if value := getattr(table, key):
                file.write(f"# {key}: {' '.join(str(value).split())}\n")
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(columns)
        writer.writerows([_written(row.cell(name)) for name in columns] for row in table.types)


def _written(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.10g}" if isinstance(value, float) else value
