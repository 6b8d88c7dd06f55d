"""Stray times, renamed clusters, and what `close` makes of every health check."""

import time

import pytest

from corehours.core.site import Site
from corehours.outputs.operations.health import examine, obstacles_to_closing
from corehours.store.catalogue import load_published
from tests.support.jobs import DAY, HOUR, JANUARY, Job, iso, write_jobs
from tests.support.sites import build, command, csv_site, make_site, one, query

RATES = "[[rates]]\nfrom = 2026-01-01\ncore_hour = 1\n"
MARCH = JANUARY + 59 * DAY


def problems(site):
    return {
        found.check: found.message
        for found in examine(Site(site), load_published(Site(site)))
        if found.is_problem
    }


def test_a_stray_job_is_kept_moves_nothing_and_is_a_problem_until_it_is_known(tmp_path):
    far = int(time.time()) + 9000 * DAY
    write_jobs(tmp_path / "in" / "a.csv", Job(1), Job(2, JANUARY + 12 * DAY), Job(3, far))
    site = csv_site(tmp_path, more=f"cores = 8\n{RATES}")
    build(site)
    assert one(site, "SELECT count(*) FROM job_runs") == 3
    for table in ("utilization_hourly", "fairshare_daily"):
        assert query(site, f"SELECT DISTINCT month FROM {table}") == [("2026-01",)]
    assert f"in/a.csv has a time on {iso(far + HOUR)[:10]}" in problems(site)["no_time_is_stray"]
    write_jobs(site / "in" / "b.csv", Job(4, MARCH))
    build(site)
    assert command("status", "--site", site).code == 1 and obstacles_to_closing(Site(site), "2026-01")
    assert (
        problems(csv_site(site, more=f"cores = 8\nknown_stray_dates = [{iso(far + HOUR)[:10]}]\n{RATES}"))
        == {}
    )


def test_an_old_fault_stands_in_the_way_of_its_own_month_only(tmp_path):
    broken = [f"{n},ann,x,many,4,1,,,\n" for n in range(100, 112)]
    write_jobs(tmp_path / "in" / "january.csv", Job(1), Job(2, cores=100_000))
    write_jobs(tmp_path / "in" / "february.csv", Job(3, JANUARY + 40 * DAY), *broken)
    site = csv_site(tmp_path, more=f"cores = 8\n{RATES}")
    build(site)
    write_jobs(site / "in" / "later.csv", Job(4, MARCH), Job(5, MARCH + 40 * DAY))
    build(site)
    assert problems(site) == {}
    (overuse,), (rejections,), march = (obstacles_to_closing(Site(site), f"2026-0{n}") for n in (1, 2, 3))
    assert (
        "above capacity" in overuse
        and "12 of the 13 records of in/february.csv" in rejections
        and march == []
    )
    outcome = command("close", "2026-01", "--site", site)
    assert outcome.code == 2 and "above capacity" in outcome.err and "--force" in outcome.err


def cluster(name, more=""):
    return f'[clusters.{name}]\nscheduler = "csv"\nfiles = ["in"]\n{more}\n'


@pytest.mark.deep
def test_a_renamed_cluster_keeps_its_history_its_ids_and_its_closed_months(tmp_path):
    budget = '[[budgets]]\naccount = "ann-lab"\nfrom = "2026-01"\nto = "2026-12"\namount = 99\n'
    rest = f'[billing]\nadjustments = "adjust.csv"\n{RATES}{budget}'
    (tmp_path / "adjust.csv").write_text("action,cluster,job,reason\nrefund,alder,2,outage\n")
    site = make_site(tmp_path, f'{cluster("alder")}{rest}cluster = "alder"')
    rotated = write_jobs(site / "in" / "old.csv", Job(1), Job(2))
    write_jobs(site / "in" / "log", Job(3, JANUARY + 40 * DAY))
    assert command("close", "2026-01", "--site", site).code == 0
    rotated.unlink()
    statement = ("statement", "--month", "2026-01", "--account", "ann-lab", "--site", site)
    closed, ids = command(*statement).out, query(site, "SELECT run_id FROM job_runs ORDER BY job_id")

    build(make_site(site, cluster("alder", "retired = true") + cluster("birch") + rest))
    assert "alder and birch have 1 run in common" in problems(site)["no_run_is_in_two_clusters"]
    assert obstacles_to_closing(Site(site), "2026-02")

    write_jobs(site / "in" / "log", Job(3, JANUARY + 40 * DAY), Job(4, JANUARY + 41 * DAY))
    build(make_site(site, f'{cluster("birch", "former_names = " + str(["alder"]))}{rest}cluster = "birch"'))
    assert query(site, "SELECT DISTINCT cluster FROM job_runs") == [("birch",)] and problems(site) == {}
    assert query(site, "SELECT run_id FROM job_runs ORDER BY job_id")[:3] == ids
    billed = query(
        site, "SELECT month, cluster, is_correction, sum(amount) FROM charges GROUP BY ALL ORDER BY ALL"
    )
    assert billed == [("2026-01", "alder", False, 2), ("2026-02", "birch", False, 4)]
    assert command(*statement).out == closed and one(site, "SELECT used FROM budgets") == 6


@pytest.mark.parametrize(
    ("others", "cause"),
    [(cluster("alder"), "alder still has a section"), (cluster("cedar", 'former_names = ["alder"]'), "too")],
)
def test_a_former_name_belongs_to_one_cluster(tmp_path, others, cause):
    outcome = command(
        "run", "--site", make_site(tmp_path, cluster("birch", 'former_names = ["alder"]') + others)
    )
    assert outcome.code == 2 and cause in outcome.err
