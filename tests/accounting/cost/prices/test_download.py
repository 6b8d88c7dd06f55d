"""Updates from a server of our own on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import unquote, urlsplit

import pytest

from corehours.accounting.cost.prices import download
from corehours.accounting.cost.prices.table import load_prices
from tests.support import vendors
from tests.support.sites import command

OLD = """# date: 2024-05-06
instance_type,vcpus,memory_gib,fast_network,on_demand,spot
c6i.xlarge,4,8,true,0.3,0.06
"""


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = urlsplit(self.path).path
        self.server.asked.append(unquote(self.path))
        faults = self.server.faults.get(path)
        fault = faults.pop(0) if faults else None
        body = (
            b""
            if fault == "empty"
            else b"<html>"
            if fault == "html"
            else json.dumps(self.server.pages[path]).encode()
        )
        self.send_response(fault if isinstance(fault, int) else 200)
        if path in ("/api/retail/prices", "/page2"):
            self.send_header("x-ms-ratelimit-retailprices-retry-after", "60")
        elif fault == 429:
            self.send_header("Retry-After", "7")
        if fault != "cut silently":
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if str(fault).startswith("cut") else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.faults, server.asked, server.pauses = (
            f"http://127.0.0.1:{server.server_port}",
            {},
            [],
            [],
        )
        first, second = vendors.azure_pages(f"{server.url}/page2")
        server.pages = {
            "/offers/v1.0/aws/AmazonEC2/current/region_index.json": {
                "regions": {"eu-west-1": {"currentVersionUrl": "/offer"}}
            },
            "/savingsPlan/v1.0/aws/AWSComputeSavingsPlan/current/region_index.json": {
                "regions": [{"regionCode": "eu-west-1", "versionUrl": "/plans"}]
            },
            "/offer": vendors.aws_offer(),
            "/plans": vendors.aws_savings_plans(),
            "/api/retail/prices": first,
            "/page2": second,
        }
        monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")
        monkeypatch.setattr(download, "ADDRESSES", {})
        monkeypatch.setattr(download, "sleep", server.pauses.append)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def table(tmp_path):
    (tmp_path / "prices.csv").write_text(OLD)
    return tmp_path / "prices.csv"


def update(server, table, vendor="aws", region="eu-west-1"):
    if vendor == "azure":
        table.with_name("sizes.csv").write_text(vendors.SIZES)
    sizes = ["--sizes", table.with_name("sizes.csv")] if vendor == "azure" else []
    return command(
        "prices", "update", vendor, "--region", region, "--out", table, "--url", server.url, *sizes
    )


def test_aws_outlasts_passing_faults_and_keeps_what_only_the_old_table_knows(server, table):
    server.faults = {"/offer": [429, "cut", "empty"], "/plans": [503]}
    assert update(server, table).code == 0
    assert server.pauses == [7, 2, 4, 1]
    prices = load_prices(table)
    row = prices.types[0]
    assert (row.on_demand, row.plans["compute_sp_1yr_no_upfront"], row.spot, row.fast_network) == (
        0.2,
        0.14,
        0.06,
        True,
    )
    update(server, table)
    assert load_prices(table).describe().endswith("spot prices of 2024-05-06 (USD, dated 2026-03-04)")


def test_azure_is_paged_with_the_pause_that_it_asks_for(server, table):
    server.faults = {"/page2": [503, 429, 429]}
    assert update(server, table, "azure", "eastus").code == 0
    assert server.pauses == [1, 60, 60]
    assert "$filter=serviceName eq 'Virtual Machines' and armRegionName eq 'eastus'" in server.asked[0]
    assert [(row.instance_type, row.on_demand) for row in load_prices(table).types] == [
        ("Standard_D4s_v5", 0.2),
        ("Standard_F8s_v2", 0.4),
    ]


@pytest.mark.parametrize(
    ("faults", "message"),
    [
        ([429] * 4, "429 Too Many Requests, 4 times"),
        (["cut"] * 4, "was cut"),
        (["empty"] * 4, "the reply was empty"),
        (["cut silently"], "cut short"),
        (["html"], "not valid JSON"),
        ([404], "404 Not Found"),
    ],
)
@pytest.mark.parametrize(
    ("vendor", "region", "path"), [("aws", "eu-west-1", "/plans"), ("azure", "eastus", "/page2")]
)
def test_a_failed_update_leaves_the_old_table(server, table, vendor, region, path, faults, message):
    server.faults = {path: list(faults)}
    outcome = update(server, table, vendor, region)
    assert outcome.code == 1 and message in outcome.err and server.url + path in outcome.err
    assert table.read_text() == OLD


@pytest.mark.parametrize(
    ("link", "message"),
    [
        (None, "no price of a Linux"),
        ("/page2", "the same page again"),
        ("http://localhost:{}/page2", "another host"),
    ],
)
def test_replies_with_no_items_or_a_wrong_link(server, table, link, message):
    page = {"Items": [], "NextPageLink": link and link.format(server.server_port)}
    server.pages |= {"/api/retail/prices": page, "/page2": page}
    assert message in update(server, table, "azure", "eastus").err
    assert table.read_text() == OLD


def test_a_deeply_nested_reply_is_refused(server, table):
    server.pages["/page2"] = {"Items": [], "NextPageLink": json.loads("[" * 200 + "]" * 200)}
    assert "/page2, line 1: the JSON is nested more than 64" in update(server, table, "azure", "eastus").err


def test_an_unknown_region(server, table):
    assert "no region mars-1; it lists: eu-west-1" in update(server, table, region="mars-1").err


def test_spot_prices_of_another_region_are_not_kept(server, table):
    table.write_text("# source: AWS's EC2 price list for ap-south-1\n" + OLD)
    assert "another region" in update(server, table).err
    assert [row.spot for row in load_prices(table).types if row.spot] == []
