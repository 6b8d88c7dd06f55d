"""Awards, their balances, fund codes and invoices. A run is 100 core-hours, and costs 3.00."""

from collections import Counter
from datetime import date, timedelta
from decimal import Decimal
from itertools import pairwise

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from corehours.accounting.billing.awards import Award, load_awards
from corehours.accounting.billing.ledger import allocations_of
from corehours.accounting.billing.money import split_cents
from tests.support.billing import Centre, at, run
from tests.support.jobs import JANUARY, Job, write_jobs
from tests.support.sites import build, make_site, records

HEADER = "action,account,amount,unit,from,to,to_account,carry_over,contact,fund_code"


def awarded(folder, runs, *rows, now="2026-06-01"):
    centre = Centre(folder, runs=runs, top='billing.awards = "awards.csv"')
    centre.now = at(now)
    (folder / "awards.csv").write_text("\n".join([HEADER, *rows, ""]))
    centre.build("budgets")
    return centre


def ledger(centre, account, *options):
    rows = centre.command("allocations", "--account", account, "--format", "json", *options).json
    return [(row["date"], row["kind"], row["amount"], row["balance"]) for row in rows]


def test_a_balance_line_by_line(tmp_path):
    centre = awarded(
        tmp_path,
        [run(1), run(2, "2026-01-20"), run(3, "2026-04-02"), run(4, "2026-02-20", account="shop")],
        ",Lab,1000,core hours,2026-01,2026-03,,25%,,",
        "top-up,lab,200,core_hours,2026-02-01,,,,,",
        "transfer,lab,400,core_hours,2026-02-10,,shop,,,",
        "award,lab,500,core_hours,2026-04-01,2026-12-31,,,,F1",
    )
    assert ledger(centre, "lab") == [
        ("2026-01-01", "award", 1000, 1000),
        ("2026-01-20", "usage", -200, 800),
        ("2026-02-01", "top_up", 200, 1000),
        ("2026-02-10", "transfer_out", -400, 600),
        ("2026-03-31", "carry_out", -150, 450),
        ("2026-03-31", "expiry", -450, 0),
        ("2026-04-01", "award", 500, 500),
        ("2026-04-01", "carry_in", 150, 650),
        ("2026-04-02", "usage", -100, 550),
    ]
    assert "left out" not in centre.command("allocations").err
    assert ledger(centre, "lab", "--on", "2026-01-15")[-1] == ("2026-01-10", "usage", -100, 900)
    assert ledger(centre, "shop")[-1] == ("2026-03-31", "expiry", -300, 0)
    on = centre.command("allocations", "--on", "2026-03-31", "--format", "json").json
    assert [(row["account"], row["balance"]) for row in on] == [("lab", 600), ("shop", 300)]
    rows = centre.command("budgets", "--account", "lab", "--format", "json").json
    assert [(r["budget"], r["used"], r["status"]) for r in rows] == [(800, 200, "ended"), (650, 100, "ok")]


def test_overlapping_awards_are_drawn_by_their_end_and_a_later_top_up_waits(tmp_path):
    centre = awarded(
        tmp_path,
        [run(1), run(2, "2026-02-10")],
        ",lab,10,,2026-01,2026-12,,,,",
        ",lab,4,USD,2026-01,2026-01,,,,",
        "top_up,lab,50,,2026-07-01,,,,,",
    )
    assert [line[1:] for line in ledger(centre, "lab")[2:]] == [
        ("usage", -3, 11),
        ("expiry", -1, 10),
        ("usage", -3, 7),
    ]
    assert centre.records("SELECT budget, remaining FROM budgets") == [{"budget": 13, "remaining": 7}]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (",lab,ten,,2026-01,2026-12,,,,", "amount is 'ten'"),
        (",lab,5,,2026-01,,,,,", "needs its last day"),
        (",lab,5,hours,2026-01,2026-12,,,,", "unit is 'hours'"),
        ("top_up,lab,5,,2027-01,,,,,", "lab has no award in force on 2027-01-01"),
        ("transfer,lab,5,,2026-02,,,,,", "to_account must be filled"),
        (",lab,5,,2026-01,2026-12,,25,,", "carry_over is '25'"),
        ("transfer,lab,9.50,,2026-02,,shop,,,", "cannot give 9.50, as it has been given only 9.00"),
        (",lab,€5,,2026-01,2026-12,,,,", "must be in USD"),
    ],
)
def test_a_wrong_row_is_named_and_the_rest_count(tmp_path, row, cause):
    centre = Centre(tmp_path, top='billing.awards = "awards.csv"')
    centre.build()
    (tmp_path / "awards.csv").write_text(f"{HEADER}\n{row}\n,lab,9,,2026-01,2026-12,,,ann@,\n")
    awards = load_awards(centre.site.settings)
    assert [award.amount for award in awards.rows] == [9]
    contact, omission = awards.omissions()
    assert (
        "awards.csv, line 2: " in omission and cause in omission and "line 3: the contact 'ann@'" in contact
    )


@pytest.mark.parametrize(
    ("cell", "contacts"),
    [
        ("Doe, Jane <j@x.org>; Roe, Bo <b@x.org>", ("j@x.org", "b@x.org")),
        ('j@x.org, ""Roe, Bo"" <b@x.org>', ("j@x.org", "b@x.org")),
        ("j@x.org b@x.org", ("j@x.org", "b@x.org")),
        ("jane doe@x.org", ()),
    ],
)
def test_contacts_as_mail_programs_copy_them_and_an_amount_from_a_formula(tmp_path, cell, contacts):
    centre = awarded(tmp_path, [], f',lab,333.3333333333,,2026-01,2026-12,,,"{cell}",')
    awards = load_awards(centre.site.settings)
    assert [(row.amount, row.contacts) for row in awards.rows] == [(Decimal("333.33"), contacts)]
    assert bool(awards.omissions()) == (not contacts)


def test_a_workbook_of_funds_means_what_it_shows(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["account", "fund_code", "percent"])
    for line, (code, form) in enumerate([(77, "0000"), (4100.1, "0.00"), (410007, r"0000\-00")], 2):
        book.active.append(["lab", code, 1 / 3])
        book.active.cell(line, 2).number_format, book.active.cell(line, 3).number_format = form, "0.00%"
    book.save(tmp_path / "funds.xlsx")
    centre = Centre(tmp_path, runs=[run(1), run(2, "2026-02-10")], top='billing.funds = "funds.xlsx"')
    centre.build()
    rows = centre.command("export", "journal", "--month", "2026-01").out.splitlines()[1:]
    assert [row.split(",")[4:6] for row in rows] == [
        [code, "1.00"] for code in ("0077", "4100-07", "4100.10")
    ]
    said = centre.command("statement", "--quarter", "2026-Q1", "--out", tmp_path / "q.html").err
    assert "once you close 2026-02, 2026-03 too" in said


def test_time_goes_on_for_an_account_that_used_only_a_retired_cluster(tmp_path):
    write_jobs(tmp_path / "old.csv", Job(1, JANUARY))
    (tmp_path / "new.csv").write_text(
        (tmp_path / "old.csv").read_text().replace("2026-01", "2026-05").replace("ann", "bo")
    )
    (tmp_path / "awards.csv").write_text(
        "account,amount,unit,from,to\nann-lab,900,core_hours,2026-01,2026-03\n"
    )
    clusters = "".join(
        f'[clusters.{name}]\nscheduler = "csv"\nfiles = ["{name}.csv"]\n' for name in ("new", "old")
    )
    build(make_site(tmp_path, f'timezone = "UTC"\nbilling.awards = "awards.csv"\n{clusters}retired = true\n'))
    assert records(tmp_path, "SELECT status FROM budgets") == [{"status": "ended"}]


_days = st.integers(0, 30).map(lambda days: date(2026, 1, 1) + timedelta(days))


@given(
    st.lists(
        st.tuples(_days, _days, st.integers(1, 99), st.sampled_from([0, 30, 100])), min_size=1, max_size=4
    ),
    st.dictionaries(_days, st.integers(1, 60), max_size=6),
)
def test_everything_awarded_is_used_or_expires(terms, usage):
    rows = [
        Award("award", "lab", "amount", Decimal(amount), min(a, b), max(a, b), carry_percent=Decimal(carry))
        for a, b, amount, carry in terms
    ]
    sums = Counter()
    for allocation in allocations_of(sorted(rows, key=lambda row: row.first), usage):
        assert sum(line.amount or 0 for line in allocation.lines) == 0
        for line in allocation.lines:
            sums[line.kind] += line.amount or 0
    funded = sum(used for day, used in usage.items() if any(row.first <= day <= row.last for row in rows))
    assert (sums["award"], -sums["usage"]) == (sum(row.amount for row in rows), funded)
    assert sums["carry_in"] == -sums["carry_out"]


@given(st.integers(-(10**9), 10**9), st.lists(st.integers(0, 10000), max_size=5))
def test_a_split_is_exact_to_the_cent(cents, cuts):
    edges = [0, *sorted(cuts), 10000]
    percents = [Decimal(high - low) / 100 for low, high in pairwise(edges)]
    amount = Decimal(cents) / 100
    parts = split_cents(amount, percents)
    assert sum(parts) == amount
    assert all(
        abs(part - amount * share / 100) < Decimal("0.01")
        for part, share in zip(parts, percents, strict=True)
    )


def test_a_quarter_a_fiscal_year_and_the_journal(tmp_path):
    runs = [run(1, hours=1 / 3), run(2, "2026-02-10"), run(3, "2026-04-10"), run(4, account="=shop")]
    centre = Centre(tmp_path, runs=runs, top='fiscal_year_start = 3\nbilling.funds = "funds.csv"')
    funds = tmp_path / "funds.csv"
    funds.write_text('account,fund,percent\nLAB,A,"33,34%"\nlab,B,33.33\nlab,0042,33.33\n')
    centre.close("2026-01")
    centre.close("2026-02")
    text = centre.command("statement", "--account", "lab", "--quarter", "2026-Q1", "--jobs").out
    assert "lab: statement for 2026-Q1" in text and "3.10 USD" in text and "not closed in 2026-03" in text
    year = centre.command("statement", "--account", "lab", "--fiscal-year", "2026").out
    assert "2026-01 to 2026-02" in year and "Final" in year and "By fund" in year

    def journal(*options):
        rows = centre.command("export", "journal", "--fiscal-year", "FY2026", *options).out.splitlines()[1:]
        return [tuple(row.split(",")[3:6]) for row in rows]

    # January's 0.10 is 0.03, 0.04 and 0.03, and February's 3.00 is 1.00 for each.
    split = [("'=shop", "", "3.00"), ("lab", "0042", "1.03"), ("lab", "A", "1.04"), ("lab", "B", "1.03")]
    assert journal("--offset", "INCOME") == [*split, ("", "INCOME", "-6.10")]
    funds.write_text("account,fund,percent\nlab,C,0.6\nlab,D,0.4\n")
    assert journal() == split
    assert centre.command("statement", "--account", "lab", "--fiscal-year", "2026").out == year
    assert journal("--present-funds")[1:] == [("lab", "C", "1.86"), ("lab", "D", "1.24")]
    funds.write_text("account,fund,percent\nlab,C,60\nlab,D,30\n")
    assert "line 3: the parts of lab add up to 90%" in centre.command("export", "journal").err
