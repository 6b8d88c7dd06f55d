"""A site whose months count as large, beside the same site read whole and run by run."""

import gc
import re
from dataclasses import replace
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from corehours.accounting.fairshare.runs import RunBatch
from corehours.accounting.fairshare.steps import DAILY
from corehours.accounting.metrics import steps
from corehours.accounting.metrics.query import Question, ask
from corehours.accounting.metrics.summaries import SUMMARIES
from corehours.accounting.metrics.viewer import EVERYONE, Viewer, ViewerTables
from corehours.cli.demo.synthetic import SyntheticWorkload, synthetic_jobs, write_job_csv
from corehours.core.site import Site
from corehours.engine.build import run_task
from corehours.engine.workspace import Workspace
from corehours.outputs.operations.health import examine
from corehours.outputs.report.build import write_report
from corehours.store import encoding, spans
from corehours.store.catalogue import load_published
from tests.support.sites import build, contents, make_site, one_cluster

CONFIG = one_cluster("csv", "jobs.csv", timezone="Asia/Kolkata", more="cores = 5000")


def jobs():
    (rows,) = synthetic_jobs(SyntheticWorkload(2400, 3, "2026-01", users=9, accounts=3, resource_share=0.3))
    number = np.arange(len(rows))
    never_started = number % 31 == 0
    columns = {name: rows[name] for name in rows.column_names}
    columns["finish_time"] = pa.array(rows["finish_time"].to_numpy() + (number % 190 == 0) * 20 * 86400)
    columns["state"] = pc.if_else(never_started, "cancelled", rows["state"])
    unknown = {"start_time": never_started, "cpu_seconds": number % 5 == 0, "num_gpus": number % 23 == 0}
    unknown |= {"submit_time": (number % 17 == 0) & ~never_started}
    columns |= {name: pc.if_else(mask, None, columns[name]) for name, mask in unknown.items()}
    # Nothing ends on 10 and 11 February.
    is_in_gap = abs(columns["finish_time"].to_numpy() - 1770768000) < 86400
    return pa.table(columns).filter(~is_in_gap)


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    whole, large = (make_site(tmp_path_factory.mktemp(name), CONFIG) for name in ("whole", "large"))
    for folder in (whole, large):
        write_job_csv(folder / "jobs.csv", iter([jobs()]))
    build(whole)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(steps, "LEAST_ROWS", 100)
        patch.setattr(encoding, "ROW_GROUP", 120)
        patch.setattr(spans, "BATCH_ROWS", 200)
        build(large)
    return Site(whole), Site(large)


def assert_same(rows, expected):
    def exact(row):
        return [str(value) for value in row if not isinstance(value, float)]

    assert len(rows) == len(expected)
    for row, other in zip(sorted(rows, key=exact), sorted(expected, key=exact), strict=True):
        assert exact(row) == exact(other)
        numbers, others = ([value for value in one if isinstance(value, float)] for one in (row, other))
        assert numbers == pytest.approx(others, rel=1e-9, abs=1e-9)


def test_months_that_are_read_in_batches_give_the_same_tables(sites):
    whole, large = (contents(site.root) for site in sites)
    assert all(whole[name] for name in ("fairshare_daily", "resource_daily", "queue_resource_hourly"))
    for name, rows in whole.items():
        assert_same(*([tuple(row.values()) for row in table] for table in (large[name], rows)))


def test_fair_share_lets_go_of_a_months_runs_without_the_garbage_collector(sites, tmp_path, monkeypatch):
    monkeypatch.setattr(spans, "BATCH_ROWS", 200)
    task = next(iter(DAILY.plan(Workspace(sites[1]).state)))
    gc.collect()
    gc.disable()
    try:
        assert run_task(DAILY.tables, tmp_path, task)
        assert not [one for one in gc.get_objects() if type(one) is RunBatch]
    finally:
        gc.enable()


@pytest.mark.parametrize("days", [None, (date(2026, 1, 20), date(2026, 3, 28))])
@pytest.mark.parametrize("summary", SUMMARIES, ids=lambda summary: summary.table)
def test_summaries_give_the_answers_of_the_runs(sites, summary, days):
    first = summary.dimensions[0]
    whole = Question(list(summary.metrics), days=days)
    some = {first: ["short", "physics", None]}
    with ViewerTables(sites[0], EVERYONE) as runs, ViewerTables(sites[1], EVERYONE) as summarised:
        for question in (whole, replace(whole, by=summary.dimensions, where=some, checks_values=False)):
            answer, expected = ask(summarised, question), ask(runs, question)
            assert summary.table in answer.sql and summary.table not in expected.sql and expected.rows
            assert_same(answer.rows, expected.rows)


def test_a_viewer_is_not_answered_from_the_summaries_of_everyone(sites):
    with ViewerTables(sites[1], Viewer.of(["physics"])) as own, ViewerTables(sites[0], EVERYONE) as everyone:
        expected = ask(everyone, Question(["runs"], where="account=physics")).rows
        assert ask(own, Question(["runs"])).rows == expected


def test_the_report_and_the_health_checks_say_the_same(sites, tmp_path):
    texts = []
    for site in sites:
        write_report(site, tmp_path / "report.html", sections=["waits", "efficiency", "cost", "completeness"])
        texts.append(re.sub(r"\d\d:\d\d|(?<=\.\d\d)\d+", "", (tmp_path / "report.html").read_text()))
    assert texts[0].splitlines() == texts[1].splitlines()
    whole, large = (examine(site, load_published(site)) for site in sites)
    assert whole == large and any("2026-02-10 to 2026-02-11" in found.message for found in large)
