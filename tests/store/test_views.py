import duckdb
import pytest

from corehours.core.site import Site
from corehours.schemas import view_contracts
from corehours.store.views import open_published
from tests.support.questions import DROP, FORMULA, questions_site
from tests.support.sites import build, make_site, one, one_cluster, query


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = questions_site(tmp_path_factory.mktemp("views"))
    build(folder)
    return folder


def test_usage_follows_a_move_within_the_month_and_every_level_has_it_all(site):
    rows = query(site, "SELECT month, level, path, core_hours FROM usage_by_organisation ORDER BY ALL")
    assert rows == [
        ("2026-01", 1, "/arts", 20),
        ("2026-01", 1, "/science", 8),
        ("2026-01", 2, "/arts/physics", 20),
        ("2026-01", 2, "/science/physics", 8),
        ("2026-01", 3, "/arts/physics", 4),
        ("2026-01", 3, "/arts/physics/lasers", 16),
        ("2026-01", 3, "/science/physics", 8),
        *(("2026-02", level, "/(unmapped)", 3) for level in (1, 2, 3)),
    ]


def test_waits_from_submission_and_from_eligibility(site):
    columns = "runs, submit_p50_seconds, submit_p90_seconds, eligible_p50_seconds"
    (row,) = query(
        site, f"SELECT {columns} FROM wait_percentiles WHERE month = '2026-01' AND job_size = '2-8'"
    )
    assert row == pytest.approx((3, 200, 520, 100))


def test_not_measured_is_not_zero(site):
    columns = (
        "cpu_unmeasured_runs, cpu_efficiency, wasted_core_hours, memory_efficiency, time_limit_efficiency"
    )
    found = {
        user: rest for user, *rest in query(site, f"SELECT user_name, {columns} FROM efficiency_by_user")
    }
    assert found["ann"] == [1, 2 / 8, 6, 2 / 8, 1 / 4]
    assert found["bob"] == [1, None, None, None, 1 / 4]
    assert found[FORMULA] == [0, 2, 0, 2, 1 / 4]


def test_lost_hours_and_licences(site):
    assert query(site, "SELECT account, outcome, core_hours FROM lost_hours ORDER BY 3") == [
        (DROP, "failed", 2),
        ("physics", "failed", 4),
        ("lasers", "requeued", 16),
    ]
    licences = query(site, "SELECT license, runs, license_hours FROM license_use ORDER BY 1")
    assert licences == [("lint", 1, 1), ("vcs", 2, 3)]


def test_a_lost_slice_counts_as_its_fraction_of_a_gpu(tmp_path):
    header = (
        "job_id,num_cores,num_hosts,max_mem_gb,submit_time,start_time,finish_time,state,num_gpus,gpu_model"
    )
    job = "1,1,1,1,2026-01-05T00:00:00,2026-01-05T00:00:00,2026-01-05T07:00:00,failed,1,a100_3g.20gb"
    (tmp_path / "jobs.csv").write_text(f"{header}\n{job}\n")
    build(make_site(tmp_path, one_cluster("csv", "jobs.csv")))
    assert one(tmp_path, "SELECT gpu_hours FROM lost_hours") == pytest.approx(3)


def test_shares_and_costs_add_up(site):
    shares = query(site, "SELECT sum(delivered_share) FROM share_delivery GROUP BY month, depth")
    assert [total for (total,) in shares] == pytest.approx([1] * 4)
    total = one(site, "SELECT sum(cost) FROM cost_hourly")
    assert total > 0 and one(site, "SELECT sum(cost) FROM cost_by_account") == pytest.approx(total)


def test_the_file_has_every_view_as_its_contract_describes_it(site):
    with duckdb.connect(site / "warehouse" / "corehours.duckdb", read_only=True) as database:
        comments = dict(database.execute("SELECT view_name, comment FROM duckdb_views()").fetchall())
        for view in view_contracts():
            assert database.sql(f"FROM {view.name}").to_arrow_table().column_names == view.names
            assert comments[view.name] == view.description


def test_a_view_brings_what_it_reads(site):
    with open_published(Site.locate(site), only=["efficiency_by_user"]) as connection:
        names = [name for (name,) in connection.execute("SHOW TABLES").fetchall()]
    assert names == ["efficiency_by_user", "job_efficiency", "job_runs"]
