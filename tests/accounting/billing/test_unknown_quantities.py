"""Runs whose records do not say how much they held."""

import pytest

from corehours.accounting.billing.closed import freeze
from corehours.accounting.billing.monthly_charges import MonthlyCharges
from corehours.store.catalogue import load_published
from tests.support.billing import RATE, Centre, run

NOTE = "Not charged: the records give no quantity"
RATES = RATE + "memory_gb_hour = 0.01\n"
BUDGET = '[[budgets]]\naccount = "lab"\nfrom = 2026-01-01\nto = 2026-12-31\n'


@pytest.mark.parametrize(
    ("column", "resources"),
    [
        ("num_cores", ["core_hour"]),
        ("num_gpus", ["gpu_hour"]),
        ("max_mem_gb", ["memory_gb_hour"]),
        ("run_seconds", ["core_hour", "gpu_hour", "memory_gb_hour"]),
    ],
)
def test_every_kind_of_statement_lists_it(tmp_path, column, resources):
    centre = Centre(tmp_path, RATES, [run(1, max_mem_gb=8), run(2, **{"max_mem_gb": 8, column: None})])
    centre.organise("lab,science,,")
    centre.build()
    unknown = [line for line in centre.lines("2026-01", "resource", "amount", "note") if line[2]]
    assert unknown == [(resource, None, NOTE) for resource in resources]
    for options in ([], ["--account", "lab"], ["--unit", "science"], ["--jobs"], ["--explain", "2"]):
        for form in ("text", "csv", "json"):
            assert NOTE in centre.command("statement", *options, "--format", form).out, (options, form)
    assert NOTE not in centre.command("statement", "--explain", "1").out


def test_unknown_gpus_are_not_listed_where_they_have_no_price_or_no_time(tmp_path):
    rates = (
        "[[rates]]\nfrom = 2026-01-01\ncore_hour = 1\n[[rates]]\nfrom = 2026-01-01\nqueue = 'g'\ngpu_hour = 2"
    )
    centre = Centre(tmp_path, rates, [run(1, num_gpus=None), run(2, hours=0, num_gpus=None, queue="g")])
    centre.build()
    assert centre.lines("2026-01", "resource", "amount") == [("core_hour", 100)]


def test_a_zero_that_becomes_unknown_changes_no_closed_month_and_makes_no_correction(tmp_path):
    centre = Centre(tmp_path, runs=[run(1), run(2, num_cores=0)])
    centre.close("2026-01")
    sent = centre.command("statement", "--month", "2026-01", "--jobs").out
    centre.runs = [run(1, num_gpus=None), run(2, num_cores=None)]
    centre.build()
    assert centre.command("statement", "--month", "2026-01", "--jobs").out == sent
    assert centre.records("FROM charges WHERE is_correction") == []
    assert f"{NOTE} of GPU-hours" in centre.command("statement", "--explain", "1").out
    assert f"{NOTE} of core-hours" in centre.command("statement", "--explain", "2").out


def test_a_month_that_was_closed_with_the_first_layout_keeps_its_overview(tmp_path):
    centre = Centre(tmp_path, runs=[run(1), run(2, num_cores=None)])
    centre.build()
    head = MonthlyCharges(centre.site, "2026-01").letterhead | {"closed_on": "2026-02-01"}
    del head["layout"]
    freeze(centre.site, load_published(centre.site), "2026-01", head)
    overview = centre.command("statement", "--month", "2026-01").out
    assert "Final" in overview and NOTE not in overview


def test_a_budget_counts_the_runs_that_it_leaves_out(tmp_path):
    runs = [run(1, num_gpus=None), run(2, "2026-01-31T20:00", num_cores=None, num_gpus=None)]
    runs += [run(3, "2025-12-31T14:00", num_cores=None), run(4, num_cores=None, account="shop")]
    centre = Centre(tmp_path, RATE + BUDGET + "amount = 50\ncore_hours = 900\ngpu_hours = 5", runs)
    centre.build("budgets")
    outcome = centre.command("budgets", "--format", "json")
    assert [(row["measure"], row["used"], row["status"], row["unknown_runs"]) for row in outcome.json] == [
        ("amount", 3, "ok", 2),
        ("core_hours", 100, "ok", 1),
        ("gpu_hours", None, "unknown", 2),
    ]
    assert "the core-hours used by lab leave out 1 run whose records give no quantity" in outcome.err


def test_a_run_that_a_correction_has_charged_is_no_longer_left_out(tmp_path):
    centre = Centre(tmp_path, RATE + BUDGET + "amount = 50", [run(1, num_cores=None)])
    centre.close("2026-01")
    centre.runs = [run(1)]
    centre.build("budgets")
    assert centre.records("SELECT used::INT AS used, unknown_runs FROM budgets") == [
        {"used": 3, "unknown_runs": 0}
    ]


def test_a_run_that_lasts_three_months_is_left_out_once(tmp_path):
    runs = [run(1, "2026-01-20", 50 * 24, num_cores=None), run(2)]
    centre = Centre(tmp_path, RATE + BUDGET + "amount = 50\ncore_hours = 900", runs)
    centre.build("budgets")
    assert [row["unknown_runs"] for row in centre.command("budgets", "--format", "json").json] == [1, 1]
