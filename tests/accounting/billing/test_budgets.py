from datetime import date, timedelta

import pytest

from corehours.store.catalogue import load_published
from tests.support.billing import RATE, Centre, at, run


def budget(account, *lines, first="2026-01-01", last="2026-12-31"):
    return "\n".join(["[[budgets]]", f'account = "{account}"', f"from = {first}", f"to = {last}", *lines, ""])


@pytest.fixture(scope="module")
def centre(tmp_path_factory):
    """Each day from 5 January to 3 February, lab uses 100 core-hours for 3.00, and shop 10 for 0.30."""
    days = [str(date(2026, 1, 5) + timedelta(n)) for n in range(30)]
    runs = [run(f"a{day}", day) for day in days] + [run(f"b{day}", day, 1, account="shop") for day in days]
    budgets = [
        budget("lab", "amount = 121", "core_hours = 100000", "gpu_hours = 5"),
        budget("lab", "core_hours = 250", first="2026-01-10"),
        budget("science", "core_hours = 3400", "amount = 1000"),
        budget("lab", "amount = 50", first="2026-01-10", last="2026-01-19"),
        budget("lab", "amount = 50", first="2026-03-01"),
        budget("lbb", "amount = 1"),
    ]
    centre = Centre(tmp_path_factory.mktemp("budgets"), RATE + "".join(budgets), runs)
    centre.now = at("2026-02-04")
    centre.organise("lab,science,,", "shop,science,2026-02-01,")
    centre.adjust("credit,,shop,0.25,2026-02,Goodwill", "refund,b2026-02-02,,,,Outage")
    centre.build("usage_daily", "budgets")
    return centre


def test_used_left_burn_rate_and_run_out_date(centre):
    rows = centre.command("budgets", "--format", "json").json
    names = ("entry", "measure", "used", "remaining", "run_out_date", "status")
    assert [tuple(row[name] for name in names) for row in rows] == [
        # 31.00 is left at 3.00 a day, which is ten days and a third.
        (1, "amount", 90, 31, "2026-02-14", "at_risk"),
        (1, "core_hours", 3000, 97000, None, "ok"),
        (1, "gpu_hours", 0, 5, None, "ok"),
        (2, "core_hours", 2500, -2250, "2026-01-12", "exhausted"),
        # shop joined for three days, of which one was refunded. At 3.02 a day, the rest lasts 301 days.
        (3, "amount", 90.35, 909.65, "2026-12-02", "at_risk"),
        (3, "core_hours", 3020, 380, "2026-02-07", "at_risk"),
        (4, "amount", 30, 20, None, "ended"),
        (5, "amount", 0, 50, None, "not_started"),
        (6, "amount", None, None, None, "unknown_account"),
    ]
    assert [row["daily_burn"] for row in rows[:2]] == pytest.approx([3, 100])


def test_the_warnings_name_the_entry(centre):
    warnings = centre.command("budgets").err
    assert (
        "budgets[1]: lab has used 90.00 of 121.00 USD (74%), and is likely to run out on 2026-02-14"
        in warnings
    )
    assert "budgets[6]: no job, share tree or organisation knows the account 'lbb'" in warnings
    assert "budgets[4]" not in warnings


def test_hours_need_no_rates(tmp_path):
    centre = Centre(tmp_path, budget("lab", "amount = 5", "core_hours = 105"), [run(1)])
    centre.build("usage_daily", "budgets")
    rows = centre.command("budgets", "--format", "json").json
    assert [(row["used"], row["status"]) for row in rows] == [(None, "unknown"), (100, "low")]


def test_a_user_whom_the_organisation_places_counts_for_that_unit(tmp_path):
    centre = Centre(tmp_path, RATE + budget("arts", "amount = 50"), [run(1), run(2, hours=1, user_name="bo")])
    centre.organise()
    (tmp_path / "org.csv").write_text("user,parent\nbo,arts\n")
    centre.build("usage_daily", "budgets")
    assert centre.records("SELECT used::DOUBLE AS used FROM budgets") == [{"used": 0.3}]
    assert "Total:   0.30 USD" in centre.command("statement", "--unit", "arts").out


def test_a_night_adds_up_only_its_own_month_and_corrections_go_to_theirs(tmp_path):
    def used():
        return [row["used"] for row in centre.command("budgets", "--format", "json").json]

    def spending_files():
        outputs = load_published(centre.site).outputs["spending"]
        return {key.variant: output.fingerprint for key, output in outputs.items()}

    limits = "amount = 50", "core_hours = 5000"
    periods = budget("lab", *limits, last="2026-01-31") + budget("lab", *limits, first="2026-02-01")
    # Four of the first run's ten hours are in January.
    centre = Centre(tmp_path, RATE + periods, [run(1, "2026-01-31T20:00"), run(2, "2026-04-10")])
    centre.build("budgets")
    assert used() == [1.2, 40, 4.8, 160]

    before = spending_files()
    centre.runs.append(run(3, "2026-04-11", 1))
    centre.build("budgets")
    assert used() == [1.2, 40, 5.1, 170]
    assert [month for month, now in spending_files().items() if now != before[month]] == ["2026-04"]

    centre.close("2026-01")
    centre.runs.append(run(4, "2026-01-05", 2))
    centre.adjust("refund,1,,,,Outage")
    centre.build("budgets")
    assert used() == [0.6, 20, 3.3, 110]
