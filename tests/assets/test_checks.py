"""A green check is a claim."""

import json
from dataclasses import replace
from datetime import timedelta

import dagster as dg
import pyarrow as pa
import pytest

from corehours.accounting.usage import steps as usage_steps
from corehours.cli.demo.sample_site import write_sample_site
from corehours.core.site import Site
from corehours.engine.validation.rules import rules_of
from corehours.schemas import contract, published_contracts
from corehours.store.catalogue import Key, load_published, published_file
from corehours.store.parquet import read_parts, write_part
from tests.support.jobs import DAY, JANUARY, Job, write_jobs
from tests.support.launching import checks_of, launch, recorded, run_checks
from tests.support.sites import build, contents

MARCH = JANUARY + 59 * DAY


def rows_of(metadata):
    return [tuple(record.data.values()) for record in metadata.records]


@pytest.mark.parametrize("table", published_contracts(), ids=lambda table: table.name)
def test_every_table_has_rules(table):
    assert rules_of(table)


@pytest.mark.deep
def test_execute_all_validates_the_published_rows_and_builds_nothing(site):
    build(site)
    write_jobs(site / "in" / "late.csv", Job(4, MARCH + 2 * DAY))
    launch(site, "ingest")
    write_jobs(site / "in" / "later.csv", Job(5, MARCH + 3 * DAY))
    before = {
        path: path.stat().st_mtime_ns for path in site.rglob("*") if path.suffix in (".parquet", ".zst")
    }
    checks = run_checks(site, "job_runs", "charges", "input_files", "completion_records", "warehouse")
    assert {
        path: path.stat().st_mtime_ns for path in site.rglob("*") if path.suffix in (".parquet", ".zst")
    } == before
    runs = checks["job_runs", "meets_contract"]
    assert runs.passed and rows_of(runs.metadata["months"]) == [
        ("2026-01", 2, "none"),
        ("2026-03", 1, "none"),
    ]
    assert ("no two rows have the same run_id", "the contract") in rows_of(runs.metadata["expectations"])
    assert (
        checks["warehouse", "no_month_is_stale"].description == "Stale: 2026-03; `corehours run` builds them"
    )


@pytest.mark.deep
def test_a_month_that_breaks_its_contract_is_neither_published_nor_recorded(site, monkeypatch):
    build(site)
    before, honest, instance = contents(site), usage_steps.spread, dg.DagsterInstance.ephemeral()
    launch(site, "publish", instance=instance)
    known = recorded(instance, "job_runs")
    write_jobs(site / "in" / "late.csv", Job(4, MARCH + 2 * DAY))

    def negative(keys, start, end, amounts, edges):
        return honest(keys, start, end, {name: -values for name, values in amounts.items()}, edges)

    monkeypatch.setattr(usage_steps, "spread", negative)
    launch(site, "ingest", instance=instance)
    result = launch(site, "derive", "2026-03", instance=instance, raise_on_error=False)
    check = checks_of(result)["usage_daily", "meets_contract"]
    assert (
        not result.success
        and not check.passed
        and "core_hours is -2; it must be at least 0" in check.description
    )
    assert contents(site) == before and recorded(instance, "job_runs") == known


def test_a_new_rule_turns_the_check_red_though_nothing_is_stale(site):
    build(site)
    instance = dg.DagsterInstance.ephemeral()
    rule = {"type": "expect_table_row_count_to_equal", "kwargs": {"value": 2}, "severity": "warning"}
    (site / "expectations").mkdir()
    (site / "expectations" / "job_runs.json").write_text(json.dumps({"expectations": [rule]}))
    check = checks_of(launch(site, "publish", instance=instance))["job_runs", "meets_contract"]
    assert (check.passed, check.severity) == (False, dg.AssetCheckSeverity.WARN)
    assert check.description.startswith("2026-03: ") and "the value is 1" in check.description


def with_one_bad_row(table, rows):
    """By the contract alone: a repeated key, else a missing value, else times out of order."""
    first = rows.slice(0, 1).to_pylist()[0]
    if table.primary_key:
        return pa.concat_tables([rows, rows.slice(0, 1)])
    if required := [field.name for field in table.fields if field.required]:
        first[required[0]] = None
    elif not table.orderings:
        bounded = next(field for field in table.fields if field.minimum is not None)
        first[bounded.name] = bounded.minimum - 1
    else:
        first[table.orderings[0].later] = first[table.orderings[0].earlier] - timedelta(seconds=1)
    return pa.concat_tables([pa.Table.from_pylist([first], rows.schema), rows.slice(1)])


@pytest.mark.deep
def test_for_every_table_one_broken_row_fails_its_check(tmp_path):
    write_sample_site(tmp_path)
    config = (tmp_path / "corehours.toml").read_text()
    more = '[scenarios.packed]\npacking = true\n[replays.r]\ncluster = "alder"\npolicy = ["fcfs", "slurm"]\n'
    more += '[clusters.alder.energy]\nintensity = "grid.csv"\n'
    more += '[[rates]]\nfrom = 2025-01-01\ncluster = "alder"\nbilling_hour = 1\n'
    files = 'organisation = "org.csv"\nnames = "names.csv"\n'
    (tmp_path / "corehours.toml").write_text(f"{files}{config}\n{more}")
    (tmp_path / "names.csv").write_text("login,name\nann,Ann Lee\n")
    (tmp_path / "grid.csv").write_text("time,intensity\n2025-11-02T09:00Z,212\n")
    recurring = "job_id,user_name,job_name,num_cores,max_mem_gb,num_hosts,time_limit_seconds,state,"
    recurring += "submit_time,start_time,finish_time\n"
    for day in range(1, 31):
        times = ",".join(f"2026-01-{day:02}T0{hour}:00:00" for hour in (0, 0, 1))
        recurring += f"{100 + day},ann,sim,4,8,1,86400,completed,{times}\n"
    (tmp_path / "dumps/synthetic/recurring.csv").write_text(recurring)
    (tmp_path / "org.csv").write_text("account,parent\nphysics,science\n")
    write_jobs(tmp_path / "dumps/synthetic/synthetic-jobs.csv", Job(1), "9,ann,x,many,4,1,,,\n")
    build(tmp_path)
    site, names = Site(tmp_path), [table.name for table in published_contracts()]

    def failing():
        checks = run_checks(tmp_path, *names)
        return [
            name for name in names if "does not meet" in checks[name, "meets_contract"].description
        ], checks

    assert failing()[0] == []
    catalogue = load_published(site)
    broken = {}
    for name in names:
        part = catalogue.parts(name)[0]
        rows = with_one_bad_row(contract(name), read_parts(name, [part]))
        broken[part] = write_part(
            site.warehouse / "parts", name, Key(part.cluster, part.month, part.variant), [rows]
        )
    for outputs in catalogue.outputs.values():
        for key, output in outputs.items():
            outputs[key] = replace(output, parts=tuple(broken.get(part, part) for part in output.parts))
    catalogue.save(site, published_file(site))
    failed, checks = failing()
    assert failed == names and not any(checks[name, "meets_contract"].passed for name in names)
