"""The steps of docs/architecture.md, followed in a copy of the source."""

import os
import shutil
import subprocess

import duckdb
import pytest

from tests.support.files import ROOT, examples
from tests.support.jobs import DAY, JANUARY, Job, write_jobs
from tests.support.processes import COREHOURS
from tests.support.sites import build, csv_site

pytestmark = pytest.mark.deep


def test_a_new_reader_and_a_new_table_reach_a_site_that_is_already_built(tmp_path):
    source, site = tmp_path / "source", csv_site(tmp_path / "site")
    write_jobs(site / "in" / "jobs.csv", Job(1), Job(2), Job(3, JANUARY + 40 * DAY))
    build(site)

    shutil.copytree(ROOT / "corehours", source / "corehours", ignore=shutil.ignore_patterns("captures"))
    reader, step = examples("architecture.md", "python")
    (source / "corehours/readers/csv/tally.py").write_text(reader)
    (source / "corehours/schemas/runs_by_state.yaml").write_text(examples("architecture.md", "yaml")[0])
    (source / "corehours/accounting/states").mkdir()
    (source / "corehours/accounting/states/__init__.py").touch()
    (source / "corehours/accounting/states/steps.py").write_text(step)

    march = JANUARY + 70 * DAY
    (site / "in" / "log").write_text(f"TALLY 7 {march} {march + 3600} 4\nTALLY oops\n")
    environment = {**os.environ, "PYTHONPATH": str(source)}
    done = subprocess.run([*COREHOURS, "run"], cwd=site, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr

    with duckdb.connect(site / "warehouse/corehours.duckdb", read_only=True) as tables:
        counts = tables.sql("SELECT month, runs FROM runs_by_state ORDER BY 1").fetchall()
        assert counts == [("2026-01", 2), ("2026-02", 1), ("2026-03", 1)]
        assert tables.sql("SELECT core_hours FROM usage_daily WHERE month = '2026-03'").fetchall() == [(4,)]
        assert tables.sql("SELECT source_line, text FROM rejected_records").fetchall() == [(2, "TALLY oops")]
