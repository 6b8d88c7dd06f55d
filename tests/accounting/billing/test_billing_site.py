"""Whole sites: the Slurm and PBS captures, and the command `close`."""

import csv
import io
import json
import re
from collections import Counter
from datetime import datetime
from decimal import Decimal
from fractions import Fraction
from itertools import pairwise

import pyarrow.parquet as pq
import pytest

from tests.support.billing import RATE, ZONE, Centre, at, cents, run
from tests.support.files import DATA, DEMO_CAPTURES
from tests.support.jobs import DAY, JANUARY, Job, write_jobs
from tests.support.pbs import CEDAR, CORE_SECONDS, LOGS
from tests.support.sites import build, command, csv_site, make_site, one, query

PRICES = {"core_hour": Fraction("41.7"), "gpu_hour": Fraction("333"), "node_hour": Fraction("7.01")}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    config = f"""
        timezone = "{ZONE}"
        clusters.alder = {{scheduler = "slurm", files = ["{DEMO_CAPTURES / "alder"}"]}}
        clusters.cedar = {{scheduler = "pbs", files = ["{CEDAR / "accounting"}"]}}
        billing.reservation_accounts = {{"alder/tapeout" = "payer", tapeout = "other"}}
        budgets = [{{account = "rtl", from = "2025-11", to = "2025-11", core_hours = 1}}]
        rates = [
            {{from = 2025-01-01, core_hour = 41.7, gpu_hour = 333}},
            {{from = 2025-01-01, cluster = "alder", node_hour = 7.01, charge_idle_reservations = true}},
        ]
    """
    folder = make_site(tmp_path_factory.mktemp("captures"), config)
    build(folder)
    return folder


def usage_lines(site, months):
    texts = (
        command("statement", "--month", month, "--format", "csv", "--site", site).out for month in months
    )
    rows = (row for text in texts for row in csv.DictReader(io.StringIO(text)) if row["kind"] == "usage")
    return {(r["month"], r["account"], r["user_name"], r["resource"]): Decimal(r["amount"]) for r in rows}


def priced(seconds):
    return {key: cents(total * PRICES[key[-1]] / 3600) for key, total in seconds.items() if total}


def test_slurm_statements_equal_the_expected_jobs(site):
    seconds = Counter()
    for job in csv.DictReader((DATA / "slurm/expected_jobs.csv").open()):
        if job["start_time"] and job["finish_time"]:
            for resource, size in zip(PRICES, ("num_cores", "gpus", "num_hosts"), strict=True):
                key = "2025-11", job["account"], job["user"], resource
                seconds[key] += int(job[size] or 0) * int(job["run_seconds"])
    assert sum(total for key, total in seconds.items() if key[-1] == "core_hour") == 7492
    assert usage_lines(site, ["2025-11"]) == priced(seconds)


def test_pbs_statements_equal_the_accounting_log(site):
    edges = ["2026-10", "2026-11", "2026-12", "2027-01", "2027-02", "2027-03", "2027-04"]
    seconds = Counter()
    for line in (line for log in LOGS for line in log.read_text().splitlines()):
        _, kind, job, text = line.split(";", 3)
        values = dict(re.findall(r'([\w.]+)=("[^"]*"|\S+)', text))
        if kind not in "ER" or "[]" in job or "resources_used.walltime" not in values:
            continue
        hours, minutes, rest = map(int, values["resources_used.walltime"].split(":"))
        wall, start, end = hours * 3600 + minutes * 60 + rest, int(values["start"]), int(values["end"])
        # Job 106 gave up cores half way.
        cores = 12 * 3583 + 4 * 3617 if job.startswith("106.") else int(values["Resource_List.ncpus"]) * wall
        gpus = int(values.get("Resource_List.ngpus", 0)) * wall
        account = values["project"].strip('"').replace("_pbs_project_default", "")
        for month, following in pairwise(edges):
            inside = int(min(end, at(f"{following}-01")) - max(start, at(f"{month}-01")))
            for resource, total in (("core_hour", cores), ("gpu_hour", gpus)) if inside > 0 else ():
                seconds[month, account, values["user"], resource] += total * Fraction(inside, end - start)
    assert sum(total for key, total in seconds.items() if key[-1] == "core_hour") == CORE_SECONDS
    assert usage_lines(site, {key[0] for key in seconds}) == priced(seconds)


def test_idle_reserved_time_goes_to_its_payer_where_the_rates_say_so(site):
    idle = "SELECT sum(resource_seconds) FROM job_charges WHERE reservation = ? AND resource = 'core_hour'"
    # sreport's figure.
    assert one(site, idle, "nightly") == 1760
    hours = "SELECT sum(idle_core_hours) FROM reservation_occurrences WHERE name = ? AND cluster = 'alder'"
    held = one(site, hours, "tapeout")
    assert float(one(site, idle + " AND account = 'payer'", "tapeout")) == pytest.approx(held * 3600)
    assert query(site, "SELECT DISTINCT cluster FROM charges WHERE kind = 'idle_reservation'") == [("alder",)]


NEVER_NULL = """BilledCost EffectiveCost ListCost ContractedCost BillingCurrency BillingAccountId
    BillingPeriodStart BillingPeriodEnd ChargePeriodStart ChargePeriodEnd ChargeCategory InvoiceIssuerName
    ProviderName PublisherName ServiceCategory ServiceName""".split()  # noqa: SIM905
NULLABLE = ["BillingAccountName", "ChargeClass", "ChargeDescription", "PricingQuantity", "PricingUnit"]


def focus(site, path, *arguments):
    """The rows, checked against the rules of FOCUS 1.2."""
    outcome = command("export", "focus", "--out", path, "--site", site, *arguments)
    assert outcome.code == 0, outcome.err
    rows = list(csv.DictReader(path.open()))
    is_custom = [name.startswith("x_") for name in rows[0]]
    assert is_custom == sorted(is_custom) and set(NULLABLE) <= set(rows[0])
    for row in rows:
        assert all(row[name] for name in NEVER_NULL) and re.fullmatch("[A-Z]{3}", row["BillingCurrency"])
        assert all(re.fullmatch(r"-?\d+\.\d+", row[name]) for name in NEVER_NULL[:4])
        times = [row[name] for name in ("BillingPeriodStart", "ChargePeriodStart", "ChargePeriodEnd")]
        assert all(datetime.strptime(time, "%Y-%m-%dT%H:%M:%S%z") and time[-1] == "Z" for time in times)
        assert row["ChargeClass"] == "Correction" or times == sorted(times)
        if row["ChargeCategory"] == "Usage":
            tags = json.loads(row["Tags"])
            assert tags["corehours/cluster"] == tags["cluster"] == row["x_Cluster"]
            cost = Fraction(row["PricingQuantity"]) * Fraction(row["ListUnitPrice"])
            assert cost == Fraction(row["ListCost"]) and row["PricingUnit"].endswith("Hours")
        else:
            assert row["ChargeCategory"] in ("Credit", "Adjustment") and not row["ConsumedQuantity"]
    return rows


def invoices(rows):
    sums = Counter()
    for row in rows:
        sums[row["InvoiceId"]] += Fraction(row["BilledCost"])
    return dict(sums)


def test_focus_rows_add_up_to_each_statement(site, tmp_path):
    sql = (
        "SELECT month || '-' || coalesce(account, '(none)'), coalesce(sum(amount), 0) FROM charges GROUP BY 1"
    )
    rows = focus(site, tmp_path / "a.csv")
    assert invoices(rows) == {name: Fraction(total) for name, total in query(site, sql)}
    assert command("export", "focus", "--out", tmp_path / "a.parquet", "--site", site).code == 0
    assert pq.read_metadata(tmp_path / "a.parquet").num_rows == len(rows)


def test_focus_is_not_written_under_the_name_of_another_format(site, tmp_path):
    outcome = command("export", "focus", "--out", tmp_path / "a.xlsx", "--site", site)
    assert outcome.code == 2 and ".csv or .parquet" in outcome.err and not (tmp_path / "a.xlsx").exists()


def test_focus_of_simulated_costs(site, tmp_path):
    rows = focus(site, tmp_path / "a.csv", "--scenario", "default")
    assert {row["x_IsEstimate"] for row in rows} == {"true"}
    assert float(invoices(rows)[""]) == pytest.approx(one(site, "SELECT sum(cost) FROM job_costs"))
    bought = set(query(site, "SELECT instance_type, purchase FROM job_costs WHERE cost IS NOT NULL"))
    assert {(row["SkuId"], row["SkuPriceId"].split("@")[0]) for row in rows} == {
        (kind, f"{kind}:{purchase}") for kind, purchase in bought
    }


def test_focus_of_service_units_corrections_and_credits(tmp_path):
    centre = Centre(tmp_path / "site", runs=[run(1)], top='billing.currency = "SU"')
    centre.close("2026-01")
    centre.adjust("refund,1,,,,Outage", "credit,,lab,10,2026-02,Goodwill")
    centre.build()
    assert "--unit-value" in centre.command("export", "focus", "--out", tmp_path / "a.csv").err
    rows = focus(centre.folder, tmp_path / "a.csv", "--unit-value", "0.5EUR")
    names = ("ChargeCategory", "ChargeClass", "BilledCost", "BillingCurrency", "PricingCurrencyEffectiveCost")
    assert [tuple(row[name] for name in names) for row in rows] == [
        ("Usage", "", "1.5", "EUR", "3.0"),
        ("Credit", "", "-5.0", "EUR", "-10.0"),
        ("Credit", "Correction", "-1.5", "EUR", "-3.0"),
    ]


@pytest.mark.deep
def test_a_closed_month_outlasts_a_purge_and_a_full_run(tmp_path):
    site = csv_site(tmp_path, more=RATE)
    first = write_jobs(site / "in/a.csv", Job(1, cores=100))
    write_jobs(site / "in/b.csv", Job(2, JANUARY + 20 * DAY, cores=1000))
    build(site)
    refused = command("close", "2026-01", "--site", site)
    assert refused.code == 2 and "has not ended" in refused.err and "--force" in refused.err
    assert "Closed 2026-01: 33.00 USD" in command("close", "2026-01", "--force", "--site", site).err
    sent = command("statement", "--account", "ann-lab", "--month", "2026-01", "--jobs", "--site", site).out
    assert "Final, closed on" in sent

    assert command("forget", first, "--purge", "--site", site).code == 0
    charges = "SELECT month, corrects_month, amount::DOUBLE FROM charges WHERE rate > 0 ORDER BY month"
    assert query(site, charges) == [("2026-01", None, 33), ("2026-02", "2026-01", -3)]
    build(site, full=True)
    assert query(site, charges) == [("2026-01", None, 33), ("2026-02", "2026-01", -3)]
    assert (
        command("statement", "--account", "ann-lab", "--month", "2026-01", "--jobs", "--site", site).out
        == sent
    )
