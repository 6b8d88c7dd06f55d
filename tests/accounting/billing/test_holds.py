"""The prices of licences, a site's own resources, several models of GPU and their parts."""

import csv

import pytest

from corehours.accounting.billing.checks import rate_warnings
from corehours.accounting.billing.closed import freeze
from corehours.accounting.billing.monthly_charges import MonthlyCharges
from corehours.accounting.billing.rates import NO_SIZE
from corehours.core.errors import ConfigError
from corehours.store.catalogue import load_published
from tests.support.billing import RATE, Centre, hold, rate, run

SLICE = {
    "num_gpus": 2,
    "gpu_equivalents": 0.5,
    "gpu_model": "a30_1g.6gb",
    "holds": [hold("gpu", "a30", 0.5, "a30_1g.6gb", 2)],
}
SHARDS = {"num_gpus": None, "holds": [hold("shard", "a40", 3, "shard")]}
BUDGET = '[[budgets]]\naccount = "lab"\nfrom = 2026-01-01\nto = 2026-12-31\n'


def lines(centre, month="2026-01"):
    found = centre.lines(month, "user_name", "resource", "quantity", "amount", "note")
    return [line[:4] + line[4:] * bool(line[4]) for line in found if line[1] != "core_hour"]


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    config = '[resources.Scratch]\nkind = "other"\n' + "".join(
        [
            RATE + "license_hour = {VCS = 2.5, vsc = 1}\nresource_hour = {scratch = 0.001, mps = 1}\n",
            rate("license_hour = 1", "charge_node_failures = false", first="2026-01-15"),
            rate("account = 'class'", "license_hour = 0.1"),
            BUDGET + "license_hours = 500\n",
            BUDGET + "license_hours = 500\nlicense = 'VCS'\n",
        ]
    )
    both = [hold("license", "vcs", 2), hold("license", "lint", 1)]
    runs = [
        run(1, user_name="a", holds=[*both, hold("scratch", None, 500)]),
        run(2, "2026-01-20", user_name="b", holds=both),
        run(3, "2026-01-20", user_name="c", holds=both[:1], state="node_fail"),
        run(4, "2026-01-31T22:00", user_name="d", holds=[hold("license", "vcs", 1, seconds=3 * 3600)]),
        run(5, user_name="e", holds=both[:1]),
    ]
    centre = Centre(tmp_path_factory.mktemp("farm"), config, runs)
    centre.adjust("move,5,class,,,Teaching")
    centre.build("resource_daily", "budgets")
    return centre


def test_licences_and_own_resources_follow_dates_precedence_waivers_and_moves(farm):
    assert lines(farm) == [
        ("e", "license_hour.vcs", 20, 2, "Moved from lab: Teaching"),
        ("a", "license_hour.vcs", 20, 50),
        ("a", "resource_hour.scratch", 5000, 5),
        ("b", "license_hour.lint", 10, 10),
        ("b", "license_hour.vcs", 20, 50),
        ("c", "license_hour.vcs", 20, None, "Not charged: lost to a node failure"),
        ("d", "license_hour.vcs", 2, 5),
        ("e", "license_hour.vcs", -20, -50, "Moved to class: Teaching"),
        ("e", "license_hour.vcs", 20, 50),
    ]
    assert lines(farm, "2026-02") == [("d", "license_hour.vcs", 1, 2.5)]


def test_statements_explanations_and_focus_name_them(farm, tmp_path):
    text = farm.command("statement", "--month", "2026-01", "--account", "lab").out
    assert "scratch-hours" in text and "2.50 a vcs licence-hour" in text and "1.00 a licence-hour" in text
    explained = farm.command("statement", "--explain", 1).out
    assert "2 vcs licences x 36,000 s / 3,600 = 20 vcs licence-hours, at 2.50 = 50.00 USD" in explained
    assert farm.command("export", "focus", "--out", tmp_path / "focus.csv").code == 0
    rows = csv.DictReader((tmp_path / "focus.csv").read_text().splitlines())
    found = {row["ChargeDescription"]: (row["PricingUnit"], float(row["BilledCost"])) for row in rows}
    assert found["vcs License-Hours of job 1"] == ("License-Hours", 50)
    assert found["scratch Unit-Hours of job 1"] == ("Unit-Hours", 5)


def test_a_budget_counts_one_feature_or_all(farm):
    # Jobs 1 to 3 have 20 hours of vcs each, and job 4 has 3. Jobs 1 and 2 have 10 of lint. Job 5 was moved.
    used = farm.records("SELECT unit, used FROM budgets")
    assert [tuple(row.values()) for row in used] == [("licence-hours", 83), ("vcs licence-hours", 63)]


def test_a_price_of_what_no_job_held_is_named(farm):
    assert list(rate_warnings(farm.site.settings, load_published(farm.site))) == [
        "rates[3]: no job has had the account 'class'; check its spelling",
        "rates[1]: no job has held the licence 'vsc'; did you mean vcs?",
        "rates[1]: no job has held any 'mps' of unknown size, so nothing is charged for it; check the name",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (rate("license_hour = -1"), r"line \d+: rates\[1\].license_hour.*0, not -1"),
        (rate("license_hour = {vcs = 1, VCS = 2}"), "the same name twice"),
        (rate("resource_hour = {scratch = 1}"), r"rates\[1\].resource_hour: .*'scratch' is none of them"),
        (rate("license_hour.vcs = 1") + rate("license_hour.VCS = 2"), "both set license_hour.vcs"),
    ],
)
def test_mistakes(tmp_path, text, message):
    with pytest.raises(ConfigError, match=message):
        Centre(tmp_path, text).build()


def test_each_gpu_pays_its_own_model_and_share(tmp_path):
    config = RATE + "".join(
        [
            rate("gpu_model = 'A30'", "gpu_hour = 2"),
            rate("gpu_model = 'a30_1g.6gb'", "gpu_hour = 0.7", first="2026-01-15"),
            rate("gpu_model = '3g.20gb'", "gpu_hour = 0.4"),
            rate("gpu_model = 'a40'", "resource_hour.shard = 0.1", first="2026-01-15"),
            BUDGET + "gpu_hours = 100\namount = 900",
        ]
    )
    two_models = [hold("gpu", "a30", 1), hold("gpu", "t4", 2), hold("license", "vcs", 1)]
    unsized = {"num_gpus": 1, "gpu_equivalents": None}
    runs = [
        run(1, user_name="a", num_gpus=3, gpu_model="a30,t4", holds=two_models),
        run(2, user_name="b", **SLICE),
        run(3, "2026-01-20", user_name="c", **SLICE),
        run(4, user_name="d", **SHARDS),
        run(5, "2026-01-20", user_name="e", **SHARDS),
        run(6, user_name="f", gpu_model="3g.20gb", holds=[hold("mig", "3g.20gb", 1)], **unsized),
        run(7, user_name="g", gpu_model="1g.5gb", holds=[hold("mig", "1g.5gb", 1)], **unsized),
    ]
    centre = Centre(tmp_path, config, runs)
    centre.adjust("refund,3,,,,Outage")
    centre.build("budgets")
    assert lines(centre) == [
        ("a", "gpu_hour", 20, 18),
        ("a", "gpu_hour", 10, 20),
        ("b", "gpu_hour", 5, 10),
        ("c", "gpu_hour", -20, -14, "Outage"),
        ("c", "gpu_hour", 20, 14),
        ("d", "resource_hour.shard", 30, None, NO_SIZE),
        ("e", "resource_hour.shard", 30, 3),
        ("f", "gpu_hour", 10, 4),
        ("g", "resource_hour.mig", 10, None, NO_SIZE),
    ]
    assert NO_SIZE in centre.command("statement").out
    assert "no quantity" not in centre.command("statement", "--explain", 5).out
    assert list(rate_warnings(centre.site.settings, load_published(centre.site))) == []
    # Jobs 1 and 2 have 30 and 5 GPU-hours. Six runs pay 3 for their cores, and 55 for GPUs in all.
    used = centre.records("SELECT measure, used, unknown_runs FROM budgets")
    assert [tuple(row.values()) for row in used] == [("amount", 73, 2), ("gpu_hours", 35, 4)]


def test_a_month_that_was_closed_with_slices_as_whole_gpus_gets_no_correction(tmp_path):
    centre = Centre(tmp_path, runs=[run(1, num_gpus=2), run(2, num_gpus=None)])
    centre.build()
    head = MonthlyCharges(centre.site, "2026-01").letterhead | {"closed_on": "2026-02-01"}
    del head["splits_gpus"]
    freeze(centre.site, load_published(centre.site), "2026-01", head)
    centre.runs = [run(1, **SLICE), run(2, **SHARDS), run(3, "2026-02-10", **SLICE)]
    centre.build()
    assert lines(centre, "2026-02") == [("ann", "gpu_hour", 5, 4.5)]
