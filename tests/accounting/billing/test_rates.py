from datetime import date
from decimal import Decimal

import pytest

from corehours.accounting.billing.checks import rate_warnings
from corehours.accounting.billing.money import price
from corehours.core.errors import ConfigError
from corehours.core.settings.load import load_settings
from corehours.store.catalogue import load_published
from tests.support.billing import RATE, Centre, at, rate, run
from tests.support.sites import make_site, one_cluster


def settings(tmp_path, text):
    return load_settings(make_site(tmp_path, one_cluster("csv", "in", more=text)) / "corehours.toml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (RATE + rate("core_hour = 0.04"), r"line 9: rates\[2\]: it overlaps rates\[1\]: both set core_hour"),
        (
            rate("to = 2026-03-01", "gpu_hour = 1") + rate("gpu_hour = 2", first="2026-03-01"),
            r"rates\[2\]: it overlaps rates\[1\].* on 2026-03-01",
        ),
        (RATE + rate("queue = 'a'", "core_hour = -1"), r"line 12: rates\[2\].core_hour: .*0, not -1"),
        (rate("core_hour = nan"), r"rates\[1\].core_hour: .*finite"),
        (
            rate("core_hour = 1", first='"2026-13"'),
            r"line 6: rates\[1\].from: '2026-13' is not a day or month",
        ),
        (rate("core_hour = 1", "to = 2025-01-01"), r"rates\[1\]: to \(2025-01-01\) is before from"),
        (rate("queue = 'a'"), r"rates\[1\]: it sets no price"),
        (rate("core_hours = 1"), "did you mean core_hour|belongs in another section"),
        (rate("core_hour = 1", "cluster = 'd'"), r"line 8: rates\[1\].cluster: there is no cluster 'd'"),
        ("[[budgets]]\naccount = 'a'\nfrom = 2026-01-01\nto = 2026-02-01", r"budgets\[1\]: it sets no limit"),
    ],
)
def test_a_mistake_is_named_by_its_entry(tmp_path, text, message):
    with pytest.raises(ConfigError, match=message):
        settings(tmp_path, text)


def test_prices_are_the_decimals_that_were_typed_and_months_are_whole(tmp_path):
    (found,) = settings(tmp_path, rate("to = '2026-02'", "core_hour = 0.1", first="'2026-01'")).rates
    assert (found.first, found.last, found.core_hour) == (date(2026, 1, 1), date(2026, 2, 28), Decimal("0.1"))


@pytest.mark.parametrize(
    ("seconds", "hourly", "amount"),
    [(1200, "0.015", "0.01"), (1199, "0.015", "0.00"), (-1200, "0.015", "-0.01"), (3600, "1.005", "1.01")],
)
def test_halves_round_away_from_zero(seconds, hourly, amount):
    assert str(price(Decimal(seconds), Decimal(hourly))) == amount


def test_the_narrowest_entry_wins_for_each_resource(tmp_path):
    config = RATE + "".join(
        [
            rate("cluster = 'c'", "core_hour = 1"),
            rate("queue = 'gpu'", "core_hour = 2"),
            rate("qos = 'high'", "core_hour = 3"),
            rate("gpu_model = 'H100'", "gpu_hour = 4"),
            rate('account = "o\'hara"', "core_hour = 5"),
        ]
    )
    gpu = {"queue": "gpu", "num_gpus": 1}
    runs = [
        run(1, user_name="a"),
        run(2, user_name="b", **gpu),
        run(3, user_name="c", **gpu, qos="high", gpu_model="h100"),
        run(4, user_name="d", **gpu, qos="high", account="o'hara"),
    ]
    centre = Centre(tmp_path, config, runs)
    centre.build()
    expected = [("a", 1), ("b", 2), ("b", 0.9), ("c", 3), ("c", 4), ("d", 5), ("d", 0.9)]
    assert centre.lines("2026-01", "user_name", "rate") == expected


def test_a_run_is_split_at_local_month_ends_and_rate_changes(tmp_path):
    config = RATE + rate("to = 2026-03-08", "core_hour = 1", first="2026-03-08")
    # From 22:00 on 28 February to 02:00 on 9 March. The 8th has 23 hours. Half of the time it was suspended.
    hours = (at("2026-03-09T02:00") - at("2026-02-28T22:00")) / 3600
    centre = Centre(tmp_path, config, [run(1, "2026-02-28T22:00", hours, run_seconds=hours * 1800)])
    centre.build()
    assert centre.lines("2026-02", "quantity", "rate", "amount") == [(10, 0.03, 0.3)]
    assert centre.lines("2026-03", "quantity", "rate", "amount") == [(850, 0.03, 25.5), (115, 1, 115)]


def test_what_is_not_charged_says_why(tmp_path):
    config = rate("core_hour = 1", "memory_gb_hour = 0.5", "charge_node_failures = false", first="2026-01-05")
    runs = [
        run(1, "2026-01-02", user_name="early"),
        run(2, user_name="gpu", num_gpus=2, max_mem_gb=1),
        run(3, user_name="lost", state="node_fail", max_mem_gb=0),
        run(4, user_name="preempted", state="preempted"),
        run(5, user_name="running", state="running", finish_time=None),
    ]
    centre = Centre(tmp_path, config, runs)
    centre.build()
    assert centre.lines("2026-01", "user_name", "resource", "quantity", "amount", "note") == [
        ("early", "core_hour", 100, None, "Not charged: no rate applies"),
        ("gpu", "core_hour", 100, 100, None),
        ("gpu", "gpu_hour", 20, None, "Not charged: no rate applies"),
        ("gpu", "memory_gb_hour", 10, 5, None),
        ("lost", "core_hour", 100, None, "Not charged: lost to a node failure"),
        ("preempted", "core_hour", 100, 100, None),
        ("preempted", "memory_gb_hour", None, None, "Not charged: the records give no quantity"),
    ]
    assert "once it has finished" in centre.command("statement", "--explain", 5).out


def test_only_what_a_rate_touches_is_rebuilt(tmp_path):
    centre = Centre(tmp_path, "", [run(1), run(2, "2026-02-10"), run(3, "2026-03-10")])
    assert centre.build() == {"pending_corrections": [], "charges": []}
    centre.config = RATE
    centre.close("2026-01")
    centre.config += rate("core_hour = 1", first="2026-03-01")
    assert centre.build() == {"pending_corrections": [], "charges": ["2026-03"]}


def test_a_condition_that_fits_no_job_is_named(tmp_path):
    conditions = [
        "queue = 'batch'",
        "queue = 'Batch'",
        "gpu_model = 'h100'",
        "account = 'lab'",
        "qos = 'high'",
    ]
    rates = "".join(f"[[rates]]\nfrom = 2026-01-01\ncore_hour = 1\n{line}\n" for line in conditions)
    centre = Centre(tmp_path, rates, [run(1, gpu_model="H100")])
    centre.build()
    assert sorted(rate_warnings(centre.site.settings, load_published(centre.site))) == [
        "rates[2]: no job has had the queue 'Batch'; did you mean batch?",
        "rates[5]: no job has had the qos 'high'; check its spelling",
    ]
