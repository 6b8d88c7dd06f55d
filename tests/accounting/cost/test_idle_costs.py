"""Synthetic reservations whose idle time is priced on paper.

In the price table a core costs 0.5 an hour on c.large, and 0.75 on r.large, which has more memory. c.small
has 2 cores for 1 an hour. g.t4 has 1 GPU and 4 cores for 5, and p.a100 has 4 GPUs and 16 cores for 40.
"""

import shutil
import tarfile

import pytest
from pytest import approx

from corehours.accounting.cost.idle_costs import price_occurrences
from corehours.core.site import Site
from corehours.store.catalogue import Catalogue, published_file, staged_file
from tests.support import pbs
from tests.support.costs import PRICES
from tests.support.files import ROOT
from tests.support.sites import build, command, contents, make_site, one, one_cluster, query

NO_OVERHEADS = "boot_seconds = 0\nidle_seconds = 0\nspot_time_limit_minutes = 0\n"
SCENARIOS = f"""
[scenarios.full]
prices = "full.csv"
on_premises_core_hour = 0.25
{NO_OVERHEADS}
[scenarios.half]
prices = "half.csv"
discount = 0.5
{NO_OVERHEADS}"""
NODES = """\
### 1764547200 scontrol show node -o
NodeName=cn01 CPUTot=16 Gres=(null) RealMemory=64000 State=IDLE CfgTRES=cpu=16
NodeName=gpu01 CPUTot=32 Gres=gpu:4 RealMemory=64000 State=IDLE CfgTRES=cpu=32,gres/gpu=4
"""
RESERVATIONS = [
    "early|2025-12-10T00:00:00|2025-12-10T01:00:00|cn01|cpu=16|",
    "span|2026-01-31T22:00:00|2026-02-01T03:00:00|cn01|cpu=16|",
    "gpus|2026-02-03T00:00:00|2026-02-03T02:00:00|gpu01|cpu=32|",
    "loose|2026-02-04T00:00:00|2026-02-04T01:00:00|other01|cpu=4|",
    "repair|2026-02-05T00:00:00|2026-02-05T01:00:00|gpu01|cpu=32|MAINT",
    "quiet|2026-03-05T00:00:00|2026-03-05T01:00:00|cn01|cpu=16|",
    "planned|2026-04-05T00:00:00|2026-04-05T01:00:00|cn01|cpu=16|",
]
# January's run takes an r.large, so a core-hour costs 0.75. February's has a c.small for one core: 1.
JANUARY_RUN = "1|ann|COMPLETED|2026-01-31T22:00:00|2026-01-31T23:00:00|8|60G|cn01|span"
FEBRUARY_RUN = "2|ann|COMPLETED|2026-02-02T00:00:00|2026-02-02T02:00:00|1|1G|cn01|"
MARCH_10 = 1_773_100_800


def write_history(site, rows=RESERVATIONS, taken=MARCH_10):
    lines = [f"### {taken} sacctmgr -P show reservation", "Name|TimeStart|TimeEnd|NodeName|TRES|Flags", *rows]
    (site / "in" / f"history-{taken}").write_text("\n".join(lines) + "\n")


def write_runs(site, name, *rows):
    header = "JobID|User|State|Start|End|NCPUS|ReqMem|NodeList|Reservation"
    (site / "in" / name).write_text("\n".join([header, *rows]) + "\n")


def empty_site(folder, scheduler="slurm", scenarios=SCENARIOS, zone="UTC"):
    make_site(folder, one_cluster(scheduler, "in", timezone=zone, more=scenarios))
    (folder / "in").mkdir()
    for name in ("full.csv", "half.csv"):
        (folder / name).write_text(PRICES)
    if scheduler == "slurm":
        (folder / "in" / "nodes").write_text(NODES)
    return folder


def slurm_site(folder, rows=RESERVATIONS, **settings):
    write_history(empty_site(folder, **settings), rows)
    write_runs(folder, "runs", JANUARY_RUN, FEBRUARY_RUN)
    build(folder)
    return folder


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return slurm_site(tmp_path_factory.mktemp("idle"))


@pytest.fixture
def copy(site, tmp_path):
    return shutil.copytree(site, tmp_path / "copy")


def row(site, name, columns, scenario="full"):
    sql = f"SELECT {columns} FROM reservation_costs WHERE name = ? AND scenario = ?"
    [found] = query(site, sql, name, scenario)
    return found


def cost(site, *options):
    return command("cost", "--site", site, "--format", "json", "--scenario", "full", *options)


def listed(site, *options):
    return {
        entry["name"]: entry["cloud_cost"] for entry in cost(site, "--show", "reservations", *options).json
    }


def rebuilt(site):
    return {(key.month, key.variant) for key in build(site).built["reservation_costs"]}


@pytest.mark.parametrize(("scenario", "share"), [("full", 1), ("half", 0.5)])
def test_each_held_occurrence_has_a_row_in_each_scenario(site, scenario, share):
    sql = "SELECT name, month, status, cost FROM reservation_costs WHERE scenario = ? ORDER BY start_time"
    assert query(site, sql, scenario) == [
        ("early", "2025-12", "unknown_use", None),
        ("span", "2026-01", "priced", approx(66 * share)),
        ("gpus", "2026-02", "priced", approx(72 * share)),
        ("loose", "2026-02", "unknown_gpus", None),
        ("repair", "2026-02", "maintenance", 0),
        ("quiet", "2026-03", "priced", approx(8 * share)),
    ]


def test_across_a_months_end_each_hour_has_its_own_months_rate(site):
    # In January 2 x 16 - 8 core-hours are idle, and in February 3 x 16.
    expected = (24 + 48, (24 * 0.75 + 48 * 1) / 72, None, None)
    columns = "idle_core_hours, core_hour_rate, core_instance_type, gpu_hour_rate"
    assert row(site, "span", columns) == approx(expected)


def test_hours_in_a_month_that_has_no_rates_yet_are_not_free(site):
    place = Site.locate(site)
    tables = Catalogue.load(place, published_file(place))
    january = [part for part in tables.parts() if part.month == "2026-01" and part.variant != "half"]
    occurrences = [part for part in january if part.table == "reservation_occurrences"]
    rates = [part for part in january if part.table == "reservation_rates"]
    outputs = price_occurrences(occurrences, tables.parts("reservation_hourly"), rates, "full")
    [span] = outputs["reservation_costs"].to_pylist()
    assert (span["status"], span["cost"], span["known_cost"]) == ("month_not_built", None, 24 * 0.75)


def test_idle_gpus_are_priced_and_their_cores_are_not_paid_for_twice(site):
    # No run had a GPU. 8 hours of g.t4 bring 32 of the 64 core-hours, and the others cost 1 each.
    columns = "idle_core_hours, idle_gpu_hours, core_hours_with_gpus, gpu_instance_type, gpu_hour_rate, cost"
    assert row(site, "gpus", columns) == approx((64, 8, 32, "g.t4", 5, 8 * 5 + 32))


def test_a_month_without_runs_takes_the_cheapest_core(site):
    assert row(site, "quiet", "core_instance_type, core_hour_rate") == ("c.large", 0.5)


def test_what_is_known_of_an_occurrence_is_priced_apart(site):
    assert row(site, "loose", "idle_core_hours, idle_gpu_hours, cost, known_cost") == (4, None, None, 4)
    assert row(site, "early", "idle_core_hours, cost, known_cost") == (None, None, None)


def test_an_occurrence_that_began_before_the_job_records_or_has_no_size_has_no_cost(tmp_path):
    rows = [
        "older|2025-12-31T22:00:00|2026-01-01T01:00:00|cn01|cpu=16|",
        "unsized|2026-02-06T00:00:00|2026-02-06T01:00:00|other01||",
    ]
    site = slurm_site(tmp_path, rows)
    assert row(site, "older", "status, cost, known_cost") == ("unknown_use", None, 16 * 0.75)
    assert row(site, "unsized", "status, cost, known_cost") == ("unknown_size", None, None)


def test_an_occurrence_that_has_only_just_begun_has_cost_nothing(tmp_path):
    site = slurm_site(tmp_path, ["new|2026-03-10T00:00:00|2026-03-11T00:00:00|cn01|cpu=16|"])
    assert row(site, "new", "status, idle_core_hours, cost, known_cost") == ("priced", 0, 0, 0)


def test_the_scenarios_rules_for_gpus_and_prices_hold(tmp_path):
    rules = {
        "none": 'instance_types = ["c."]',
        "ignored": 'match_gpus = "ignore"',
        "a100": 'gpu_models = {"*" = "A100"}',
        "fast": "speed_factor = 2\ndisk_per_instance_hour = 1",
    }
    scenarios = "".join(
        f'[scenarios.{name}]\nprices = "full.csv"\n{NO_OVERHEADS}{rule}\n' for name, rule in rules.items()
    )
    site, columns = slurm_site(tmp_path, scenarios=scenarios), "status, gpu_hour_rate, cost, known_cost"
    assert row(site, "gpus", columns, "none") == ("no_gpu_price", None, None, 64)
    assert row(site, "gpus", columns, "ignored") == ("priced", 0, 64, 64)
    assert row(site, "loose", columns, "ignored") == ("priced", None, 4, 4)
    assert row(site, "gpus", columns, "a100") == ("priced", 10, 8 * 10 + 32, 112)
    assert row(site, "quiet", "cost", "fast") == approx((16 * (4 + 1) / 2 / 8,))


def pbs_reservation(number, name, hours, cores, gpus):
    start, end = pbs.T, pbs.T + hours * 3600
    held = f"start={start} end={end} nodes=(n{number}:ncpus={cores}:ngpus={gpus})"
    return pbs.line(0, "B", f"R{number}.head", f"owner=ann@login name={name} queue=R{number} {held}")


def test_on_pbs_the_runs_with_gpus_price_idle_gpus_and_do_not_raise_the_price_of_cores(tmp_path):
    site = empty_site(tmp_path, "pbs")
    run = pbs.ended(0, 3600, cores=8, more="Resource_List.ngpus=1 resvID=R1.head")
    pbs.log(
        site / "in",
        pbs_reservation(1, "train", 2, cores=24, gpus=2),
        pbs_reservation(2, "cores", 3, cores=4, gpus=0),
        pbs_reservation(3, "gpu", 1, cores=0, gpus=1),
        pbs.line(3600, "E", text=run.replace("(n1:ncpus=8)", "(n1:ncpus=8:ngpus=1)")),
        pbs.line(4 * 3600, "Q", "8.head", pbs.queued(4 * 3600)),
    )
    build(site)
    # The run's 8 cores need a p.a100, so a GPU-hour costs 40 and brings 8 core-hours.
    columns = "idle_core_hours, idle_gpu_hours, core_hours_with_gpus, gpu_hour_rate, gpu_instance_type, cost"
    assert row(site, "train", columns) == approx((16 + 24, 1 + 2, 24, 40, None, 3 * 40 + 16 * 0.5))
    assert row(site, "train", "cost", "half") == approx((64,))
    assert listed(site) == approx({"train": 128, "cores": 12 * 0.5, "gpu": 40})


def test_the_command_shows_the_sum_of_the_table_and_says_what_it_lacks(site):
    outcome = cost(site)
    [summary] = outcome.json
    names = [f"idle_reserved_{name}" for name in ("core_hours", "gpu_hours", "own_cost", "cloud_cost")]
    assert [summary[name] for name in names] == approx([156, 8, 156 * 0.25, 150])
    assert one(site, "SELECT sum(known_cost) FROM reservation_costs WHERE scenario = 'full'") == approx(150)
    assert listed(site) == approx({"span": 66, "gpus": 72, "loose": 4, "quiet": 8})
    assert "incomplete for 2 reservation occurrences" in outcome.err


def test_a_period_that_cuts_an_occurrence_has_the_hours_within_it(site):
    assert listed(site, "--month", "2026-01") == approx({"span": 18})
    assert listed(site, "--month", "2026-02") == approx({"span": 48, "gpus": 72, "loose": 4})
    assert listed(site, "--from", "2026-02-01T01:00", "--to", "2026-02-02") == approx({"span": 32})
    january = cost(site, "--month", "2026-01")
    assert january.json[0]["cost_per_core_hour"] == 0.75 and "incomplete" not in january.err


def test_months_add_up_where_they_begin_within_a_clock_hour(tmp_path):
    site = slurm_site(tmp_path, RESERVATIONS[1:2], zone="Asia/Kolkata")
    assert row(site, "span", "cost") == approx((66,))
    assert sum(listed(site, "--month", month)["span"] for month in ("2026-01", "2026-02")) == approx(66)


def test_a_changed_price_file_rebuilds_its_scenario_alone(copy):
    assert rebuilt(copy) == set()
    (copy / "half.csv").write_text(PRICES.replace("x86_64,5,,", "x86_64,7,,"))
    assert {scenario for _, scenario in rebuilt(copy)} == {"half"}
    assert row(copy, "gpus", "cost", "half") == approx(((8 * 7 + 32) / 2,))


def test_a_late_run_rebuilds_the_occurrences_with_hours_in_its_month(copy):
    # With this c.small, February's 4 core-hours cost 3.
    write_runs(copy, "late", "3|ann|COMPLETED|2026-02-20T00:00:00|2026-02-20T01:00:00|2|1G|cn01|")
    assert rebuilt(copy) == {(month, name) for month in ("2026-01", "2026-02") for name in ("full", "half")}
    assert row(copy, "span", "cost") == approx((72 * 0.75,))


@pytest.mark.deep
def test_night_by_night_equals_one_full_run(site, tmp_path):
    empty_site(tmp_path)
    # The first history is taken an hour into February, while `span` is still held.
    write_history(tmp_path, taken=pbs.T + 3 * 3600)
    write_runs(tmp_path, "first", JANUARY_RUN)
    build(tmp_path)
    assert row(tmp_path, "span", "cost") == approx((24 * 0.75 + 16 * 0.5,))
    write_runs(tmp_path, "second", FEBRUARY_RUN)
    build(tmp_path)
    write_history(tmp_path)
    build(tmp_path)
    nightly = contents(tmp_path)
    assert nightly["reservation_costs"] == contents(site)["reservation_costs"]
    shutil.rmtree(tmp_path / "warehouse")
    build(tmp_path)
    assert contents(tmp_path) == nightly


def test_a_store_from_before_the_table_answers_the_command_and_gains_it_in_one_run(site, copy):
    place = Site.locate(copy)
    for path in (staged_file(place), published_file(place)):
        catalogue = Catalogue.load(place, path)
        del catalogue.outputs["reservation_rates"], catalogue.outputs["reservation_costs"]
        catalogue.save(place, path)
    assert one(copy, "SELECT count(*) FROM reservation_costs") == 0
    assert listed(copy) == listed(site)
    built = build(copy).built
    assert {step for step, keys in built.items() if keys} == {"reservation_rates", "reservation_costs"}
    assert contents(copy) == contents(site)


@pytest.mark.deep
def test_a_store_of_the_first_release_gains_the_table_in_one_run(tmp_path):
    with tarfile.open(ROOT / "tests/data/stores/0.1.0.tar.xz") as store:
        store.extraction_filter = getattr(tarfile, "data_filter", None)
        store.extractall(tmp_path / "site")
    site = tmp_path / "site"
    write_history(empty_site(tmp_path / "slurm"))
    write_runs(tmp_path / "slurm", "runs", JANUARY_RUN, FEBRUARY_RUN)
    (site / "full.csv").write_text(PRICES)
    with (site / "corehours.toml").open("a") as config:
        config.write('[clusters.s]\nscheduler = "slurm"\nfiles = ["../slurm/in"]\n')
        config.write(f'[scenarios.full]\nprices = "full.csv"\n{NO_OVERHEADS}')
    (site / "in").mkdir()
    assert command("run", "--site", site).code == 0
    # The runs of the store's own cluster have no say in the other's rates.
    assert one(site, "SELECT sum(cost) FROM reservation_costs") == approx(66 + 72 + 8)
