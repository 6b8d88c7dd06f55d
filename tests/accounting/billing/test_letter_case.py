"""Accounts that are typed in another letter case than the records have."""

from corehours.accounting.billing.checks import adjustment_problems, rate_warnings
from corehours.store.catalogue import load_published
from tests.support.billing import RATE, Centre, run


def rate(account, price):
    return f'[[rates]]\nfrom = 2026-01-01\naccount = "{account}"\ncore_hour = {price}\n'


def budget(account):
    return f'[[budgets]]\naccount = "{account}"\nfrom = 2026-01-01\nto = 2026-12-31\ncore_hours = 1000\n'


def test_rates_moves_and_credits_reach_the_recorded_account(tmp_path):
    centre = Centre(tmp_path, RATE + rate("PHY2041", 1), [run(1, account="phy2041"), run(2)])
    centre.adjust("move,2,Phy2041,,,Wrong", "credit,,PHY2041,5,2026-02,Goodwill")
    centre.build()
    charged = [line for line in centre.lines("2026-01", "account", "kind", "amount") if line[0] != "lab"]
    assert charged == [("phy2041", "move", 100), ("phy2041", "usage", 100)]
    assert centre.lines("2026-02", "account", "amount") == [("phy2041", -5)]
    settings, tables = centre.site.settings, load_published(centre.site)
    assert [*rate_warnings(settings, tables), *adjustment_problems(settings, tables)] == []
    text = centre.command("statement", "--account", "PHY2041", "--month", "2026-01").out
    assert "200.00 USD" in text and "account phy2041  1.00 a core-hour" in text


def test_accounts_that_the_scheduler_tells_apart_stay_apart_in_every_month(tmp_path):
    runs = [run(1, account="Lab"), run(2, "2026-02-10", account="lab")]
    centre = Centre(tmp_path, RATE + rate("Lab", 1) + rate("LAB", 2) + budget("Lab"), runs)
    centre.build("budgets")
    assert centre.lines("2026-01", "amount") + centre.lines("2026-02", "amount") == [(100,), (3,)]
    assert centre.records("SELECT used::INT AS used FROM budgets") == [{"used": 100}]
    (warning,) = rate_warnings(centre.site.settings, load_published(centre.site))
    assert "'LAB'" in warning


def test_the_organisation_and_budgets(tmp_path):
    runs = [run(1, account="phy2041"), run(2, account="chem"), run(3, account="x", user_name="Bo"), run(4)]
    centre = Centre(tmp_path, RATE + budget("PHY2041") + budget("SCIENCE") + budget("CHEM"), runs)
    centre.organise()
    rows = "PHY2041,,science\nCHEM,,science\nLab,,CHEM\n,bo,arts\n"
    (tmp_path / "org.csv").write_text(f"account,user,parent\n{rows}")
    centre.build("organisation", "budgets")
    paths = centre.records("SELECT path FROM usage_by_organisation WHERE level = 3 ORDER BY 1")
    assert [row["path"] for row in paths] == [
        "/arts/Bo",
        "/science/CHEM/chem",
        "/science/CHEM/lab",
        "/science/phy2041",
    ]
    assert [row["used"] for row in centre.command("budgets", "--format", "json").json] == [100, 300, 200]
    assert "Total:   9.00 USD" in centre.command("statement", "--unit", "science").out
