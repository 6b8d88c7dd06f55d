"""A site of five runs whose costs are worked out on paper."""

import shutil

import openpyxl
import pytest
from pytest import approx

from tests.support.costs import PRICES
from tests.support.files import DEMO_CAPTURES
from tests.support.rows import pick
from tests.support.sites import build, command, make_site, one_cluster, query

# On c.small at 1 an hour, over the month's end: job 1 for 48 h and job 3 for 1 h.
# On c.large at 4: job 2 for 12 h.
JOBS = """\
job_id,num_cores,max_mem_gb,num_hosts,submit_time,start_time,finish_time,account,user_name,queue
1,1,1,1,2025-03-31T00:00:00,2025-03-31T00:00:00,2025-04-02T00:00:00,physics,ann,long
2,8,1,1,2025-03-31T00:00:00,2025-03-31T06:00:00,2025-03-31T18:00:00,=1+1,bob,long
3,1,1,1,2025-03-31T00:00:00,2025-03-31T23:30:00,2025-04-01T00:30:00,physics,bob,short
4,1,9000,1,2025-04-01T00:00:00,2025-04-01T02:00:00,2025-04-01T05:00:00,physics,ann,long
5,1,1,1,2025-04-01T12:00:00,,,physics,ann,long
"""
COMMON = 'prices = "prices.csv"\nboot_seconds = 0\nidle_seconds = 0\n'
SCENARIOS = f"""cores = 4
[scenarios.plain]
{COMMON}commitment_years = 3
on_premises_core_hour = 0.4
[scenarios.packed]
{COMMON}packing = true
fixed_monthly = {{storage = 930}}
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = make_site(tmp_path_factory.mktemp("cost"), one_cluster("csv", "jobs.csv", more=SCENARIOS))
    (folder / "jobs.csv").write_text(JOBS)
    (folder / "prices.csv").write_text("# source: paper\n# date: 2020-01-31\n" + PRICES)
    build(folder)
    return folder


def cost(site, *options):
    return command("cost", "--site", site, "--format", "json", *options).json


def changed_copy(site, folder, old, new):
    config = shutil.copytree(site, folder / "copy") / "corehours.toml"
    config.write_text(config.read_text().replace(old, new))
    return config.parent


def test_scenarios_side_by_side(site):
    plain, packed = cost(site)
    expected = {
        "days": 2,
        "total_cost": 97,
        "annual_cost": 97 * 365 / 2,
        "runs": 5,
        "unpriced_runs": 2,
        "unpriced_core_hours": 3,
        "peak_instances": 2,
        "peak_cores": 10,
        "peak_vcpus": 20,
        "cost_with_commitments": 97 - 24,
        "price_source": "paper",
        "price_date": "2020-01-31",
    }
    assert {name: plain[name] for name in expected} == approx(expected)
    # Job 3 shares job 1's instance. Storage costs 30 a day in March and 31 in April.
    assert pick([packed], "total_cost", "cost_without_packing", "peak_cores") == [
        approx((96 + 61, 97 + 61, 10))
    ]


def test_the_page_has_months_assumptions_and_warnings(site):
    outcome = command("cost", "--site", site)
    assert ["2025-03", "72.5000"] in [line.split()[:2] for line in outcome.out.splitlines()]
    assert "prices: paper (USD, dated 2020-01-31)" in outcome.out
    for warning in ("over a year old", "3.0 core-hours are unpriced", "too short to justify a 3-year"):
        assert warning in outcome.err
    assert "may be too low" not in outcome.err


@pytest.mark.parametrize("by", ["month", "account", "user,month", "queue,cluster", "status", "group,family"])
def test_parts_add_up(site, by):
    rows = cost(site, "--by", by)
    for scenario, total in (("plain", 97), ("packed", 157)):
        own = [row for row in rows if row["scenario"] == scenario]
        assert sum(row["cost"] or 0 for row in own) == approx(total)
        assert sum(row["runs"] for row in own) == 5
        assert sum(row["core_hours"] or 0 for row in own) == approx(48 + 96 + 1 + 3)


def test_a_run_reaches_into_the_next_month(site):
    by_month = "SELECT month, sum(cost) FROM cost_hourly WHERE scenario = 'plain' GROUP BY ALL ORDER BY ALL"
    expected = [("2025-03", approx(72.5)), ("2025-04", approx(24.5))]
    assert query(site, by_month) == expected
    assert pick(cost(site, "--scenario", "plain", "--by", "month"), "month", "cost") == expected


def test_packed_instances_cost_what_their_runs_do(site):
    assert query(
        site, "SELECT cluster, month, instance_type, runs, cost FROM packed_instances ORDER BY ALL"
    ) == [
        ("c", "2025-03", "c.large", 1, 48),
        ("c", "2025-03", "c.small", 2, 48),
    ]


def test_a_window_is_clipped_to_the_second(site):
    window = "--from", "2025-03-31T17:30:00", "--to", "2025-04-01T00:15:36"
    rows = cost(site, "--scenario", "plain", "--by", "user", *window)
    assert pick(rows, "user_name", "runs", "cost") == [("ann", 1, approx(6.76)), ("bob", 2, approx(2.76))]
    assert cost(site, "--from", "2025-04", "--to", "2025-04-01")[0]["total_cost"] == approx(24.5)


def test_commitments(site):
    plan, total = cost(site, "--scenario", "plain", "--show", "commitments")
    assert (plan["plan"], plan["family"], total["plan"]) == ("reserved_instances", "c", "total")
    names = "hourly_commitment", "coverage", "utilization", "break_even_utilization", "break_even_months"
    assert pick([plan], *names, "cost_over_term") == [approx((0.5, 48 / 97, 1, 0.5, 18, 0.5 * 3 * 8760))]
    said = command("cost", "--site", site, "--scenario", "plain", "--show", "commitments").err
    assert "an hour, which is 13,140 over the term. That covers 49%" in said
    # One c.small, which has 4 vCPUs.
    assert "reserved instances for c, 3 years, all upfront: 0.50 an hour, or about 4 vCPUs" in said


def test_peaks_for_quota_requests(site):
    rows = cost(site, "--show", "peaks", "--from", "2025-03-31T20:00")
    assert pick(rows, "scenario", "family", "peak_instances", "peak_vcpus") == [
        ("plain", None, 2, 8),
        ("plain", "c", 2, 8),
        ("packed", None, 1, 4),
        ("packed", "c", 1, 4),
    ]


def test_own_machines(site):
    rows = cost(site, "--scenario", "plain", "--keep-cores", 2)
    # With one core kept, 8 of 9 cores go out for 12 h at 5 an hour, and 0.5 of 1.5 for 2 h at 1.5.
    assert pick(rows, "cores", "note", "total_cost") == [
        (0, "all in the cloud", approx(97)),
        (1, "cheapest", approx(19.2 + 60 * 8 / 9 + 1)),
        (2, None, approx(38.4 + 60 * 7 / 9)),
        (4, "today", approx(76.8 + 60 * 5 / 9)),
        (9, "none in the cloud", approx(172.8)),
    ]


def test_explain(site):
    steps = dict(pick(cost(site, "--scenario", "plain", "--explain", 2), "step", "detail"))
    assert "1 x c.large (8 cores, 16 GiB) at 4; 1 x r.large" in steps["on demand"]
    assert steps["cost"] == "12.0000 x 4 = 48.0000 USD"
    assert "none of the scenario's instance types" in command("cost", "--site", site, "--explain", 4).out


def test_the_workbook_has_charts_and_keeps_text_as_text(site, tmp_path):
    cost(site, "--xlsx", tmp_path / "cost.xlsx")
    book = openpyxl.load_workbook(tmp_path / "cost.xlsx")
    assert list(book["By month"].values)[1][:2] == ("2025-03", approx(72.5))
    assert {cell.value: cell.data_type for cell in book["By account"]["A"]}["=1+1"] == "s"
    assert [row[0] for row in book["By cluster"].values] == ["cluster", "c", "(fixed items)"]
    assert "(none)" in [row[0] for row in book["By family"].values]
    assert all(book[name]._charts for name in ("Summary", "By month", "Own machines"))


@pytest.mark.parametrize(
    ("options", "code", "message"),
    [
        (["--by", "colour"], 2, "choose among cluster"),
        (["--scenario", "x"], 2, "it has: plain, packed"),
        (["--from", "2030-01"], 1, "no job ran in that period"),
        (["--explain", "77"], 1, "there is no job '77'"),
        (["--scenario", "packed", "--show", "own-machines"], 2, "set on_premises_core_hour"),
        (["--by", "user", "--show", "peaks"], 2, "only one of"),
    ],
)
def test_mistakes(site, options, code, message):
    outcome = command("cost", "--site", site, *options)
    assert outcome.code == code and message in outcome.err


def test_changing_a_scenario_rebuilds_it_alone(site, tmp_path):
    copy = changed_copy(site, tmp_path, "commitment_years = 3", 'queues = ["none"]\nfixed_monthly = {a = 9}')
    assert "scenario plain is new or has changed" in command("cost", "--site", copy).err
    built = build(copy).built
    assert {name: {key.variant for key in keys} for name, keys in built.items() if keys} == {
        "job_costs": {"plain"},
        "cost_hourly": {"plain"},
    }
    outcome = command("cost", "--site", copy, "--format", "json")
    assert outcome.json[0]["total_cost"] is None and "no run is priced" in outcome.err
    # With nothing priced, neither the fixed items nor one idle core may pass for the cost.
    assert cost(copy, "--scenario", "plain", "--show", "own-machines") == []
    assert {row["cost"] for row in cost(copy, "--scenario", "plain", "--by", "month")} == {None}


def test_settings_of_the_report_rebuild_nothing(site, tmp_path):
    assert not any(build(changed_copy(site, tmp_path, "storage = 930", "storage = 1")).built.values())


def test_idle_reserved_time_is_priced(tmp_path):
    scenario = "[scenarios.own]\non_premises_core_hour = 0.5"
    make_site(
        tmp_path, one_cluster("pbs", DEMO_CAPTURES / "cedar", timezone="America/New_York", more=scenario)
    )
    build(tmp_path)
    [(idle,)] = query(tmp_path, "SELECT sum(idle_core_hours) FROM reservation_hourly")
    [summary], rows = cost(tmp_path), cost(tmp_path, "--show", "reservations")
    assert idle > 0 and sum(row["own_cost"] for row in rows) == approx(idle / 2)
    assert summary["idle_reserved_own_cost"] == approx(idle / 2)
    [(occurrences, table)] = query(tmp_path, "SELECT count(cost), sum(cost) FROM reservation_costs")
    assert [(occurrences,)] == query(
        tmp_path, "SELECT count(*) FROM reservation_occurrences WHERE status = 'held'"
    )
    assert summary["idle_reserved_cloud_cost"] == approx(table)
    assert sum(row["cloud_cost"] for row in rows) == approx(table)


def test_missing_history_and_mixed_currencies_are_named(tmp_path):
    more = (
        '[clusters.d]\nscheduler = "csv"\nfiles = ["d.csv"]\n[scenarios.a]\n[scenarios.b]\nprices = "b.csv"'
    )
    make_site(tmp_path, one_cluster("csv", "c.csv", more=more))
    (tmp_path / "b.csv").write_text("# currency: EUR\n" + PRICES)
    header, *lines = JOBS.splitlines()
    (tmp_path / "c.csv").write_text(f"{header}\n{lines[0]}\n{lines[1].replace('-03-31', '-03-03')}\n")
    (tmp_path / "d.csv").write_text(f"{header}\n{lines[0]}\n")
    build(tmp_path)
    warnings = command("cost", "--site", tmp_path, "--by", "cluster").err
    assert "the scenarios are in USD and EUR" in warnings
    assert "only part of the 29.8 days (d 2.0)" in warnings
    assert "no run started on c in 28 of the 30 days, the longest after 2025-03-03" in warnings
    assert "too low" not in command("cost", "--site", tmp_path, "--by", "cluster", "--from", "2025-03-31").err
