"""The price table: one row for each instance type, with prices by the instance-hour."""

import csv
import datetime as dt
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from corehours.core.errors import InputError
from corehours.core.files import output_text
from corehours.readers.tables.currencies import codes_of, may_mean, sign_in
from corehours.readers.tables.header import Header
from corehours.readers.tables.reader import Row, TypedTable, read_table
from corehours.schemas import contract

BUILT_IN = Path(__file__).with_name("built_in.csv")
OLD_AFTER_DAYS = 365
HOURS_PER_YEAR = 8760
PLAN_COLUMNS = tuple(
    f"{kind}_{years}yr_{payment}_upfront"
    for kind in ("reserved", "ec2_sp", "compute_sp")
    for years in (1, 3)
    for payment in ("no", "partial", "all")
)
_BASE = contract("prices_csv")
_CONTRACT = replace(
    _BASE, fields=(*_BASE.fields, *(replace(_BASE.field("spot"), name=n) for n in PLAN_COLUMNS))
)
_COLUMNS = [name for name in _CONTRACT.names if name != "currency"]
# The currency changes what every price means, so its line counts without the # too.
_NOTE = r"#\s*(source|date)\s*:|#?\s*currency\s*[:=,;\t]"
_ARCHITECTURES = {
    **dict.fromkeys(("", "x86_64", "x86-64", "x86", "x64", "amd64", "i386", "x86_64_mac"), "x86_64"),
    **dict.fromkeys(("arm64", "arm", "aarch64", "arm64_mac"), "arm64"),
}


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
    # Warnings about what looks like a mistake in its file.
    doubts: tuple[str, ...] = ()

    @property
    def columns(self) -> list[str]:
        """The columns that have a value for at least one type."""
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
    """The column for a commitment. `payment` is spelt as vendors do, such as All Upfront."""
    return f"{kind}_{years}yr_{_snake_case(payment).removesuffix('upfront').rstrip('_')}_upfront"


def _snake_case(title: str) -> str:
    return re.sub(r"[\W_]+", "_", title.lower()).strip("_")


def architecture_of(text: str) -> str | None:
    return _ARCHITECTURES.get(text.lower())


def load_prices(path: Path) -> PriceTable:
    """Raises InputError, which names the file and the line."""
    try:
        status = path.stat()
        return _remembered(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    except OSError as error:
        raise InputError(
            f"cannot be read: {error.strerror}; check its path and its permissions", file=str(path)
        ) from None


@lru_cache(16)
def _remembered(path: Path, *_version: int) -> PriceTable:
    return read_prices(path)


def read_prices(path: Path, needs_prices: bool = True) -> PriceTable:
    try:
        if ".json" in path.suffixes and ".csv" not in path.suffixes:
            raise InputError("a price table is a CSV file; `corehours prices import` makes one from JSON")
        table = read_table(path, _CONTRACT, strict=True)
        if needs_prices and "on_demand" not in table.header.positions:
            raise InputError("the header lacks the required column on_demand; add it", table.header_line)
        types, problems = table.converted(lambda row: _instance_type(row, table.header))
        if problems:
            raise problems[0]
        if not types:
            raise InputError(
                "there is no instance type below the header; add a row for each type", table.header_line
            )
        notes = _notes(table)
        found = (*table.warnings, *map(InputError, _doubts(table, types, notes["currency"])))
        notes = {"source": path.name, "doubts": tuple(str(d.in_file(path.name)) for d in found), **notes}
        return PriceTable(tuple(sorted(types, key=lambda row: row.instance_type)), **notes)
    except InputError as error:
        raise error.in_file(str(path)) from None


def _doubts(table: TypedTable, types: list[InstanceType], currency: str) -> Iterator[str]:
    for line in table.above_header:
        if not line.lstrip('"').startswith("#") and (sign := sign_in(line)) and not may_mean(sign, currency):
            yield f"its title has {sign}, but the prices count as {currency}; add a line `# currency:`"
    for column in ("spot", *PLAN_COLUMNS):
        pairs = [(row.cell(column), row.on_demand) for row in types if row.cell(column) and row.on_demand]
        if pairs and all(rate > on_demand for rate, on_demand in pairs):
            yield (f"{column} is higher than on_demand in every row; it should be the price of one hour")


def _notes(table: TypedTable) -> dict[str, Any]:
    notes: dict[str, Any] = {}
    for number, line in enumerate(table.above_header, 1):
        # A spreadsheet quotes such a line and pads it with empty cells.
        if found := re.fullmatch(rf'"?(?:{_NOTE})[",;\s]*([^",;\s].*?)[",;\s]*', line, re.IGNORECASE):
            key, value = (found[1] or "currency").lower(), found[2]
            try:
                notes[key] = dt.date.fromisoformat(value) if key == "date" else value
            except ValueError:
                raise InputError(f"the date is {value!r}; write it as YYYY-MM-DD", number) from None
    return notes | {"currency": _currency(notes.get("currency"), table.signs)}


def _currency(stated: str | None, signs: Mapping[str, int]) -> str:
    """The currency that fits the line `# currency:` and every sign. Where USD fits, it is the default."""
    possible = codes_of(stated) if stated else None
    for sign, line in signs.items():
        if possible and possible.isdisjoint(codes_of(sign)):
            other = (
                f"the line `# currency:` says {stated}" if stated else f"another is in {next(iter(signs))}"
            )
            raise InputError(f"a price is in {sign}, but {other}; a table has one currency", line)
        possible = codes_of(sign) & (possible or codes_of(sign))
    if possible is None or "USD" in possible:
        return "USD"
    if len(possible) > 1 and not stated:
        cause = f"the prices may be in {' or '.join(sorted(possible))}"
        raise InputError(f"{cause}; say which in a first line `# currency: CODE`", min(signs.values()))
    return min(possible) if len(possible) == 1 else str(stated)


def _instance_type(row: Row, header: Header) -> InstanceType:
    values, texts = row.values, row.texts
    if (architecture := architecture_of(texts["architecture"])) is None:
        raise ValueError(f"architecture is {texts['architecture']!r}; write x86_64 or arm64")
    for column in ("vcpus", "memory_gib"):
        if not values[column]:
            raise ValueError(f"{column} is empty or 0; give a number above 0")
    if (values["physical_cores"] or 0) > values["vcpus"]:
        raise ValueError(f"physical_cores is {texts['physical_cores']}, more than vcpus; correct one of them")
    assumed_cores = values["vcpus"] if architecture == "arm64" else max(1, values["vcpus"] // 2)
    return InstanceType(
        instance_type=values["instance_type"],
        family=values["family"] or family_of(values["instance_type"]),
        vcpus=values["vcpus"],
        physical_cores=values["physical_cores"] or assumed_cores,
        memory_gib=values["memory_gib"],
        gpus=values["gpus"] or 0,
        gpu_model=texts["gpu_model"],
        architecture=architecture,
        clock_ghz=values["clock_ghz"],
        hypervisor=texts["hypervisor"].lower() if "hypervisor" in header.positions else None,
        fast_network=values["fast_network"],
        # Vendors write a price of 0 for what they do not sell.
        on_demand=values["on_demand"] or None,
        spot=values["spot"] or None,
        plans={column: values[column] for column in PLAN_COLUMNS if values[column]},
    )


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
