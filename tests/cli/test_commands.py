import subprocess
import sys
import tomllib

import pytest

import corehours
from tests.support.files import DEMO_CAPTURES, shared
from tests.support.jobs import DAY, JANUARY, Job, write_jobs
from tests.support.processes import ENVIRONMENT
from tests.support.sites import build, command, csv_site, make_site, one_cluster, query


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = csv_site(tmp_path_factory.mktemp("commands"))
    write_jobs(
        folder / "in" / "a.csv",
        Job(1),
        Job(2, JANUARY + 30 * DAY, 2 * DAY, 1, "=cmd()"),
        Job(3, user="\x1b[2J"),
    )
    build(folder)
    return folder


def test_help_imports_nothing_slow():
    code = "import sys, corehours.cli; corehours.cli.application(); print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", code], env=ENVIRONMENT, capture_output=True, text=True, check=True
    )
    assert {"dagster", "pyarrow", "duckdb", "pandas", "numpy", "pydantic"}.isdisjoint(done.stdout.split())


def test_usage_by_any_dimensions_and_period(site):
    rows = command(
        "usage", "--by", "month, user", "--from", "2026-01-31", "--site", site, "--format", "json"
    ).json
    assert [(row["month"], row["user_name"], row["core_hours"]) for row in rows] == [
        ("2026-01", "=cmd()", 24),
        ("2026-02", "=cmd()", 24),
    ]
    (total,) = command("usage", "--by", "cluster", "--to", "2026-01", "--site", site, "--format", "json").json
    assert total["core_hours"] == 28


def test_users_text_stays_text(site):
    assert "\n'=cmd()," in command("usage", "--by", "user", "--site", site, "--format", "csv").out
    assert "\x1b" not in command("usage", "--by", "user", "--site", site).out


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["usage", "--by", "colour"], "choose among cluster, account"),
        (["usage", "--from", "March"], "write a month as YYYY-MM"),
        (["usage", "--cluster", "x"], "no cluster 'x'; it has: c"),
        (["run", "--from", "2026-13"], "--from is '2026-13'"),
        (["run", "--from", "2026-03", "--to", "2026-01"], "is after"),
        (["sql", "SELECT * FROM job_run"], "job_runs"),
        (["sql", " "], "the query is empty"),
    ],
)
def test_a_wrong_call_exits_2_and_says_what_to_do(site, arguments, expected):
    outcome = command(*arguments, "--site", site)
    assert (outcome.code, outcome.out) == (2, "") and expected in outcome.err


def test_sql_gives_json_and_cannot_change_the_site(site):
    assert command("sql", "DROP VIEW job_runs", "--site", site).code == 0
    sql = "SELECT sum(num_cores) AS cores, min(start_time) AS first, 'nan'::DOUBLE AS odd FROM job_runs"
    assert command("sql", sql, "--site", site, "--format", "json").json == [
        {"cores": 5, "first": "2026-01-11T00:00:00Z", "odd": None}
    ]


def test_the_python_interface(site, monkeypatch):
    monkeypatch.setenv("COREHOURS_SITE", str(site))
    assert corehours.query("SELECT job_id FROM job_runs WHERE user_name = ?", ["ann"]).to_pylist() == [
        {"job_id": "1"}
    ]
    with corehours.connect(site) as connection:
        assert connection.execute("SELECT count(*) FROM job_runs").fetchone() == (3,)
    assert corehours.read_jobs(site / "in" / "a.csv")["num_cores"].to_pylist() == [2, 2, 1]
    with pytest.raises(corehours.CorehoursError, match=r"nowhere\.csv: cannot be read"):
        corehours.read_jobs("nowhere.csv")


def test_init_tells_schedulers_apart_and_says_what_it_cannot_know(tmp_path):
    outcome = command("init", DEMO_CAPTURES, "--site", tmp_path)
    assert outcome.code == 0 and "time zone" in outcome.err
    clusters = tomllib.loads((tmp_path / "corehours.toml").read_text())["clusters"]
    folders = {"slurm": "alder", "gridengine": "birch", "pbs": "cedar", "htcondor": "larch"}
    assert {name: cluster["files"] for name, cluster in clusters.items()} == {
        name: [str(DEMO_CAPTURES / folder)] for name, folder in folders.items()
    }
    assert command("status", "--site", tmp_path).code == 0
    assert "--force" in command("init", DEMO_CAPTURES, "--site", tmp_path).err


def test_run_loads_the_good_files_and_names_the_bad(tmp_path):
    site = csv_site(tmp_path)
    write_jobs(site / "in" / "good.csv", Job(1), "2,ann,x,many,4,1,2026-01-02T00:00:00,,\n")
    (site / "in" / "short.csv").write_text("job_id,num_cores,num_hosts,submit_time,start_time,finish_time\n")
    outcome = command("run", "--site", site)
    assert (outcome.code, outcome.out) == (1, "")
    assert "Rejected: in/good.csv, line 3: num_cores" in outcome.err
    assert "Refused: in/short.csv, line 1" in outcome.err and "max_mem_gb" in outcome.err
    assert "in 2026-01" in outcome.err
    assert query(site, "SELECT job_id FROM job_runs") == [("1",)]


def test_phillips_through_the_pipeline(tmp_path):
    build(make_site(tmp_path, one_cluster("slurm", shared("public/xdmod/phillips.log.gz"))))
    assert query(tmp_path, "SELECT count(*), count(start_time) FROM job_runs") == [(4285, 4046)]
    for table in ("usage_daily", "usage_hourly"):
        months = query(
            tmp_path, f"SELECT month, round(sum(core_hours), 4) FROM {table} GROUP BY 1 ORDER BY 1"
        )
        assert months == [("2016-12", 9994.7011), ("2017-01", 1773.2872)]
        totals = query(tmp_path, f"SELECT round(sum(node_hours), 4), round(sum(gpu_hours), 4) FROM {table}")
        assert totals == [(1344.8686, 506.9128)]
