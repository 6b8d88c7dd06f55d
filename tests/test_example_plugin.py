"""The example of docs/plugins.md, built and installed as a package of its own."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import duckdb
import pytest

from tests.support.files import ROOT, examples
from tests.support.jobs import DAY, JANUARY, Job, write_jobs
from tests.support.manual import not_printed
from tests.support.sites import build, csv_site

EXAMPLE = ROOT / "examples" / "tally"


def test_the_manual_shows_the_code_of_the_example():
    package = EXAMPLE / "corehours_tally"
    modules = [(package / f"{name}.py").read_text() for name in ("reader", "steps", "publisher")]
    assert examples("plugins.md", "python") + examples("reference/plugins.md", "python") == modules
    assert examples("reference/plugins.md", "yaml") == [(package / "schemas/runs_by_state.yaml").read_text()]
    assert examples("plugins.md", "toml")[0] in (EXAMPLE / "pyproject.toml").read_text()


@pytest.mark.deep
def test_it_adds_a_scheduler_a_table_and_a_copy_to_a_built_site_and_they_outlive_it(tmp_path):
    site, packages = csv_site(tmp_path / "site"), tmp_path / "packages"
    write_jobs(site / "in" / "jobs.csv", Job(1), Job(2), Job(3, JANUARY + 40 * DAY))
    build(site)
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check"]
    subprocess.run(
        [sys.executable, "-m", "pip", "install", *offline, "--target", packages, EXAMPLE], check=True
    )

    def corehours(*arguments):
        done = subprocess.run(
            [Path(sys.executable).with_name("corehours"), *arguments],
            cwd=site,
            env={
                **os.environ,
                "PYTHONPATH": os.pathsep.join([str(packages), *filter(None, [os.environ.get("PYTHONPATH")])]),
            },
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout + done.stderr

    log, shown = examples("plugins.md", "text")
    (site / "tally.log").write_text(log.replace("\n", "\nTALLY oops\n", 1))
    with (site / "corehours.toml").open("a") as settings:
        settings.write('[clusters.tally]\nscheduler = "tally"\nfiles = "tally.log"\n')
        settings.write(examples("plugins.md", "toml")[1])
    # The site's own file is not read again.
    assert "Read 4 records from 1 file" in corehours("run", "--workers", "2")
    assert not not_printed(shown, corehours("sql", "FROM runs_by_state"))

    counts = [
        ("c", "2026-01", "completed", 2),
        ("c", "2026-02", "completed", 1),
        ("tally", "2026-03", "completed", 1),
        ("tally", "2026-03", "failed", 2),
    ]
    with duckdb.connect(site / "warehouse/corehours.duckdb", read_only=True) as tables:
        assert (
            tables.sql("SELECT cluster, month, state, runs FROM runs_by_state ORDER BY ALL").fetchall()
            == counts
        )
        hours = (
            "SELECT user_name, sum(core_hours) FROM usage_daily WHERE cluster = 'tally' GROUP BY 1 ORDER BY 1"
        )
        assert tables.sql(hours).fetchall() == [("ann", 4 * 1), ("bob", 3 * 0.5 + 1 * 2)]
        assert tables.sql("SELECT source_line, text FROM rejected_records").fetchall() == [(2, "TALLY oops")]
    assert [tuple(row.values()) for row in json.loads((site / "states.json").read_text())] == counts

    shutil.rmtree(packages)
    corehours("export", "table", "runs_by_state", "--out", "states.csv")
    assert len((site / "states.csv").read_text().splitlines()) == 1 + len(counts)
