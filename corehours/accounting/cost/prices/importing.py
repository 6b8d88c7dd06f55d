"""Recognises price files by their content, and merges them into one table."""

from collections.abc import Callable, Sequence
from pathlib import Path

import ijson

from corehours.accounting.cost.prices import aws, azure
from corehours.accounting.cost.prices.gathering import Gathered
from corehours.accounting.cost.prices.json_files import check_nesting, json_items
from corehours.accounting.cost.prices.table import PriceTable, read_prices
from corehours.core.errors import InputError
from corehours.readers.text import open_utf8

_HEAD_BYTES = 2**16
Reader = Callable[[Path, Gathered], None]


def _read_plain(path: Path, gathered: Gathered) -> None:
    gathered.add_table(read_prices(path))


def _reader_for(path: Path) -> Reader:
    with open_utf8(path) as stream:
        head = stream.read(_HEAD_BYTES).decode(errors="ignore").lstrip()
    if not head.startswith(("{", "[")):
        return aws.read_offer_csv if head.lstrip('"').startswith(("FormatVersion", "SKU")) else _read_plain
    check_nesting(path)
    signs: dict[tuple[str, ...], Reader] = {
        ('"Items"',): azure.read_page,
        ('SavingsPlans"', '"savingsPlan"'): aws.read_savings_plans,
        ('"MemoryInMiB"', '"instance_families"'): aws.read_simulator_json,
        ('"products"', '"terms"'): aws.read_offer_json,
    }
    for words, reader in signs.items():
        if any(word in head for word in words):
            return reader
    raise InputError(
        "this JSON is not a known price file; give AWS's price list or savings plans, Azure's retail "
        "prices or instance_type_info.json"
    )


def gather(paths: Sequence[Path], gathered: Gathered) -> PriceTable:
    """A later file's price replaces an earlier one's."""
    next_pages = []
    for path in paths:
        try:
            reader, before = _reader_for(path), gathered.rates_seen
            reader(path, gathered)
            if reader is azure.read_page:
                next_pages.append(next(json_items(path, "NextPageLink"), None))
            elif gathered.rates_seen == before:
                raise InputError(_no_prices(gathered))
        except InputError as error:
            raise error.in_file(str(path)) from None
        except ijson.JSONError as error:
            cause = f"not valid JSON, or cut short: {str(error).splitlines()[0]}; download the file again"
            raise InputError(cause, file=str(path)) from None
        except KeyError as error:
            raise InputError(f"an entry has no {error}; download the file again", file=str(path)) from None
        except (TypeError, ValueError, AttributeError, IndexError, ArithmeticError) as error:
            raise InputError(
                f"an entry is not in the vendor's format: {error}; download the file again", file=str(path)
            ) from None
    if next_pages and all(next_pages):
        gathered.warnings.append(
            "every page has a NextPageLink, so the last page of Azure's reply is missing; download that "
            "page too"
        )
    try:
        if not gathered.rates_seen:
            raise InputError(_no_prices(gathered))
        return gathered.table()
    except InputError as error:
        raise error.in_file(str(paths[0])) from None


def _no_prices(gathered: Gathered) -> str:
    if gathered.region and (others := sorted(gathered.regions - {gathered.region})):
        return f"it has no prices for {gathered.region}, only for {', '.join(others)}"
    if gathered.not_yet_sold:
        return f"all its prices take effect after {gathered.day}"
    return "it has no price of a Linux instance"


def with_sizes(sizes: Path | None, region: str | None) -> Gathered:
    """Starts with the hardware listed in `sizes`, which a vendor's price list does not override."""
    if sizes is None:
        return Gathered(region)
    table = read_prices(sizes, needs_prices=False)
    return Gathered(
        region, hardware={row.instance_type: row for row in table.types}, warnings=[*table.doubts]
    )
