"""The demo, from a wheel and outside the checkout."""

import os
import shlex
import subprocess
import sys
import zipfile

import pytest

from corehours.cli.demo.synthetic import SyntheticWorkload, synthetic_jobs
from tests.support.files import ROOT
from tests.support.sites import command, query

pytestmark = pytest.mark.deep


def python_outside(folder, code, *arguments):
    environment = {**os.environ, "PYTHONPATH": str(folder / "installed")}
    words = [sys.executable, "-c", code, *arguments]
    return subprocess.run(words, cwd=folder, env=environment, capture_output=True, text=True)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outside")
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=ROOT, check=True
    )
    zipfile.ZipFile(next(folder.glob("*.whl"))).extractall(folder / "installed")
    for name in ("assets", "pipelines", "schemas"):
        (folder / f"{name}.py").write_text("raise SystemExit('a module of the user was imported')")
    done = python_outside(
        folder, "import corehours.cli as cli; assert 'installed' in cli.__file__; cli.main()", "demo"
    )
    assert done.returncode == 0, done.stderr
    return folder, done.stdout


def test_the_wheel_installs_only_corehours_and_works_beside_modules_of_the_same_names(demo):
    folder = demo[0]
    assert [path.name for path in (folder / "installed").iterdir() if path.suffix != ".dist-info"] == [
        "corehours"
    ]
    code = """import corehours, corehours.pipelines.definitions
print(corehours.query("SELECT DISTINCT cluster FROM job_runs", site="demo").num_rows)
print(corehours.read_jobs("demo/dumps/synthetic/synthetic-jobs.csv").num_rows)"""
    assert python_outside(folder, code).stdout.split() == ["5", "60000"]


def test_in_a_clone_the_workspace_file_still_loads():
    words = [sys.executable, "-m", "dagster", "definitions", "validate", "-w", "workspace.yaml"]
    done = subprocess.run(words, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_the_demo_gives_its_captures_answers(demo):
    site = demo[0] / "demo"
    sums = "SELECT cluster, sum(num_cores * run_seconds), sum(cpu_seconds) FROM job_runs"
    totals = {
        cluster: rest for cluster, *rest in query(site, sums + " WHERE finish_time IS NOT NULL GROUP BY 1")
    }
    assert totals["alder"][0] == 7492
    assert totals["birch"][1] == pytest.approx(49_721, abs=1)
    assert totals["cedar"][0] == 5_199_197 - 43_404 + 12 * 3583 + 4 * 3617
    assert totals["larch"][0] == 1298
    assert query(site, "SELECT count(*) FROM rejected_records") == [(0,)]
    assert query(site, "SELECT count(*) FROM input_files WHERE status != 'read'") == [(0,)]
    assert "60,000 synthetic runs" in command("status", "--site", site).out


def test_the_synthetic_cluster_never_holds_more_than_it_has(demo):
    sql = """SELECT coalesce(name, resource), max(peak_used) <= max(capacity_hours), max(peak_used) > 0
        FROM resource_hourly WHERE cluster = 'synthetic' GROUP BY ALL ORDER BY ALL"""
    names = ("cpu", "fluent", "h100", "l40s", "matlab", "memory")
    assert query(demo[0] / "demo", sql) == [(name, True, True) for name in names]


def test_what_the_demo_suggests_works(demo, monkeypatch):
    folder, said = demo
    monkeypatch.chdir(folder)
    assert "demo/report/index.html" in said
    tries, _, last = said.partition("Try next:\n")[2].partition("\n\n")
    assert "portal --site demo" in last
    suggestions = [shlex.split(line)[1:] for line in tries.splitlines()]
    outcomes = [command(*words) for words in suggestions if words[0] != "ui"]
    assert len(outcomes) >= 5
    assert [outcome.err for outcome in outcomes if outcome.code or len(outcome.out.splitlines()) < 2] == []


def test_the_demo_leaves_a_real_site_alone(tmp_path):
    (tmp_path / "corehours.toml").write_text("")
    assert command("demo", tmp_path).code == 2
    assert [path.name for path in tmp_path.iterdir()] == ["corehours.toml"]


def test_the_generator_follows_its_seed():
    first, again, other = (next(synthetic_jobs(SyntheticWorkload(500, seed=seed))) for seed in (1, 1, 2))
    assert first == again != other
