"""Fetches a vendor's public price files. Nothing else in corehours's cost model uses the network."""

import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from time import sleep
from typing import Any
from urllib.parse import quote, urlencode, urljoin, urlsplit

import ijson
import requests

from corehours.accounting.cost.prices.gathering import Gathered
from corehours.accounting.cost.prices.importing import gather
from corehours.accounting.cost.prices.json_files import check_nesting, json_items
from corehours.accounting.cost.prices.table import PriceTable, load_prices
from corehours.core.errors import ConfigError, CorehoursError, InputError
from corehours.core.progress import Progress

ADDRESSES = {"aws": "https://pricing.us-east-1.amazonaws.com", "azure": "https://prices.azure.com"}
_ATTEMPTS = 4
_FIRST_PAUSE_SECONDS = 1.0
_LONGEST_PAUSE_SECONDS = 120
_TIMEOUT_SECONDS = 60
_AZURE_PAUSE = "x-ms-ratelimit-retailPrices-retry-after"
_OLD_SPOT = "; spot prices of "
_AWS_REGION = re.compile(r"\b[a-z]{2}(?:-gov)?-[a-z]+-\d\b")


class _TemporaryFailure(Exception):
    """A failure that may not happen again."""

    def __init__(self, cause: str, pause: int | None = None) -> None:
        super().__init__(cause)
        self.pause = pause


def _pause_asked(reply: requests.Response) -> int | None:
    # Azure sends its own header with every reply, so that one means something only with a refusal.
    names = ["Retry-After", _AZURE_PAUSE] if reply.status_code == 429 else ["Retry-After"]
    pauses = [int(text) for name in names if (text := reply.headers.get(name, "").strip()).isdecimal()]
    return min(max(pauses), _LONGEST_PAUSE_SECONDS) if pauses else None


@dataclass
class _Fetcher:
    session: requests.Session
    base: str
    folder: Path
    progress: Progress
    urls: dict[Path, str] = field(default_factory=dict)

    def fetch(self, link: str) -> Path:
        url = self.base + link if link.startswith("/") else urljoin(self.base + "/", link)
        if urlsplit(url).hostname != urlsplit(self.base).hostname:
            raise CorehoursError(
                f"{self.base} points to another host, which is not followed: {url}; check --url and your "
                "proxy"
            )
        if url in self.urls.values():
            raise CorehoursError(
                f"{self.base} points to the same page again: {url}; check --url and your proxy"
            )
        target = self.folder / f"{len(self.urls)}.json"
        self.urls[target] = url
        for attempt in count(1):
            try:
                self._save(url, target)
                break
            except _TemporaryFailure as failure:
                if attempt == _ATTEMPTS:
                    raise CorehoursError(
                        f"{url}: {failure}, {_ATTEMPTS} times in a row; check the network, or try again later"
                    ) from None
                pause = _FIRST_PAUSE_SECONDS * 2 ** (attempt - 1) if failure.pause is None else failure.pause
                self.progress.say(f"{url}: {failure}; trying again in {pause:g} s")
                sleep(pause)
        return target

    def _save(self, url: str, target: Path) -> None:
        try:
            with (
                self.session.get(url, stream=True, timeout=_TIMEOUT_SECONDS) as reply,
                target.open("wb") as file,
            ):
                answer = f"the server answered {reply.status_code} {reply.reason}"
                if reply.status_code == 429 or reply.status_code >= 500:
                    raise _TemporaryFailure(answer, _pause_asked(reply))
                if not reply.ok:
                    raise CorehoursError(f"{url}: {answer}; check --region and --url")
                for block in self.progress.track(reply.iter_content(2**20), "Downloading", None):
                    file.write(block)
        except requests.exceptions.SSLError as error:
            raise CorehoursError(
                f"{url}: no secure connection: {error}; check your proxy and its certificate"
            ) from None
        except requests.RequestException as error:
            raise _TemporaryFailure(f"the connection failed or was cut ({type(error).__name__})") from None
        if not target.stat().st_size:
            raise _TemporaryFailure("the reply was empty")
        with target.open("rb") as file:
            if not file.read(64).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{"):
                raise CorehoursError(f"{url}: the reply is not valid JSON; check --url and your proxy")

    def value(self, path: Path, key: str) -> Any:
        check_nesting(path)
        try:
            return next(json_items(path, key), None)
        except ijson.JSONError:
            raise InputError(
                "the reply is not valid JSON, or was cut short; try again later", file=str(path)
            ) from None


def _aws_files(fetcher: _Fetcher, region: str) -> Iterator[Path]:
    def links(index: str, key: str) -> dict[str, str]:
        path = fetcher.fetch(index)
        regions = fetcher.value(path, "regions") or ()
        try:
            if isinstance(regions, dict):
                return {code: entry[key] for code, entry in regions.items()}
            return {entry["regionCode"]: entry[key] for entry in regions}
        except (KeyError, TypeError):
            raise InputError(
                "the reply is no index of regions; check --url and your proxy", file=str(path)
            ) from None

    offers = links("/offers/v1.0/aws/AmazonEC2/current/region_index.json", "currentVersionUrl")
    if region not in offers:
        raise CorehoursError(f"AWS lists no region {region}; it lists: {', '.join(sorted(offers)) or 'none'}")
    yield fetcher.fetch(offers[region])
    plans = links("/savingsPlan/v1.0/aws/AWSComputeSavingsPlan/current/region_index.json", "versionUrl")
    if region in plans:
        yield fetcher.fetch(plans[region])
    else:
        fetcher.progress.say(f"Warning: AWS lists no savings plans for {region}")


def _azure_files(fetcher: _Fetcher, region: str) -> Iterator[Path]:
    wanted = f"serviceName eq 'Virtual Machines' and armRegionName eq '{region}'"
    # Only this version of the API gives savings plans.
    query = urlencode({"api-version": "2023-01-01-preview", "$filter": wanted}, quote_via=quote, safe="$")
    link = f"/api/retail/prices?{query}"
    while link:
        yield (page := fetcher.fetch(link))
        link = str(fetcher.value(page, "NextPageLink") or "")


def download(
    vendor: str, gathered: Gathered, old: Path, address: str | None, progress: Progress
) -> PriceTable:
    """Fetches the prices for `gathered.region`. Sizes and AWS's spot prices are kept from the table `old`."""
    base = (address or ADDRESSES[vendor]).rstrip("/")
    if not base.startswith(("http://", "https://")):
        raise ConfigError(f"--url is {address!r}; write an address that starts with https:// or http://")
    before = load_prices(old) if old.exists() else None
    gathered.warnings += before.doubts if before else ()
    gathered.hardware = {
        row.instance_type: row for row in (before.types if before else ())
    } | gathered.hardware
    if vendor == "azure" and not gathered.hardware:
        raise ConfigError(
            "Azure's prices come with no sizes; give --sizes a CSV with instance_type, vcpus and memory_gib"
        )
    with tempfile.TemporaryDirectory(prefix="corehours-prices-") as folder, requests.Session() as session:
        fetcher = _Fetcher(session, base, Path(folder), progress)
        try:
            files_of = _aws_files if vendor == "aws" else _azure_files
            table = gather(list(files_of(fetcher, gathered.region or "")), gathered)
        except InputError as error:
            raise error.in_file(fetcher.urls[Path(error.file or "")]) from None
    table = replace(table, date=table.date or datetime.now(UTC).date())
    if not before or vendor != "aws":
        return table
    others = set(_AWS_REGION.findall(before.source)) - {gathered.region}
    if others or before.currency != table.currency:
        gathered.warnings.append("the old table is of another region or currency, so no price of it is kept")
        return table
    return _with_old_spot(table, before)


def _with_old_spot(table: PriceTable, before: PriceTable) -> PriceTable:
    """Keeps the old spot prices, because AWS publishes none without credentials."""
    spot = {row.instance_type: row.spot for row in before.types}
    types = tuple(replace(row, spot=spot.get(row.instance_type)) for row in table.types)
    if not any(row.spot for row in types):
        return table
    dated = before.source.partition(_OLD_SPOT)[2] or before.date or "an earlier, undated table"
    return replace(table, types=types, source=f"{table.source}{_OLD_SPOT}{dated}")
