from decimal import Decimal

import pytest

from corehours.accounting.billing.adjustments import read_adjustments
from corehours.accounting.billing.checks import adjustment_problems
from corehours.store.catalogue import load_published
from tests.support.billing import RATE, Centre, run

HEADER = "action,cluster,job,account,amount,month,reason\n"


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "a.csv").write_text(text, encoding)
    return read_adjustments(tmp_path / "a.csv", ["c", "d"], "EUR")


def test_refunds_moves_and_credits(tmp_path):
    runs = [run(1), run(2, task_id=3), run(2, task_id=4), run(3, "2026-01-31T20:00"), run(9, account="shop")]
    centre = Centre(tmp_path, RATE + "[[rates]]\nfrom = 2026-01-01\naccount = 'shop'\ncore_hour = 1", runs)
    centre.adjust(
        "refund,3.server,,,,Outage", "move,2[3],shop,,,Wrong -A", "credit,,lab,2.5,2026-01,Goodwill"
    )
    centre.build()
    assert centre.lines("2026-01", "account", "kind", "quantity", "amount", "note") == [
        ("lab", "move", -100, -3, "Moved to shop: Wrong -A"),
        ("lab", "refund", -40, -1.2, "Outage"),
        ("lab", "usage", 340, 10.2, None),
        ("lab", "credit", None, -2.5, "Goodwill"),
        ("shop", "move", 100, 100, "Moved from lab: Wrong -A"),
        ("shop", "usage", 100, 100, None),
    ]
    assert centre.lines("2026-02", "kind", "amount") == [("refund", -1.8), ("usage", 1.8)]


def test_a_refund_is_for_all_parts_of_a_heterogeneous_job_or_for_the_one_named(tmp_path):
    centre = Centre(tmp_path, runs=[run(job) for job in ("20+0", "20+1", "30+0", "30+1", "200", "a+b")])
    centre.adjust("refund,20,,,,whole", "refund,30+1,,,,part", "refund,a,,,,none")
    centre.build()
    assert centre.lines("2026-01", "note", "amount") == [("part", -3), ("whole", -6), (None, 18)]


def test_rows_that_may_not_do_what_was_meant_are_named(tmp_path):
    centre = Centre(tmp_path, runs=[run(1), run(2), run(2, "2026-05-01"), run(3), run(3, "2026-05-01")])
    rows = ["refund,1,,,,a", "refund,1,,,,b", "refund,7,,,,c", "refund,2,,,,d", "refund,3,,,2026-05,e"]
    centre.adjust(*rows, "credit,,lbb,1,2026-01,f")
    centre.build("usage_daily")
    found = adjustment_problems(centre.site.settings, load_published(centre.site))
    assert [problem.split("adjust.csv, ")[1] for problem in found] == [
        "line 3: job 1 is adjusted on line 2 already, and that line takes precedence; remove one of the two",
        "line 4: no job 7 started on c; check the job's number, its cluster and the month",
        "line 5: several jobs have the number 2, and all of them are adjusted; give the month in which the "
        "right one started",
        "line 7: no job, share tree or organisation knows the account 'lbb'; check its spelling",
    ]
    assert centre.lines("2026-01", "note", "amount")[:3] == [("a", -3), ("d", -3), (None, 9)]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("rebate,c,1,,,,x", "action is 'rebate'"),
        ("refund,c,1,,,,", "a refund needs a value for reason"),
        ("refund,c,1,,5,,x", "a refund takes no amount"),
        ("refund,c,1,,,,sorry, again", "the row has 8 cells"),
        ('refund,c,1,,,,"sorry', "a quote is not closed"),
        ("refund,,1,,,,x", "cluster is ''; write one of c, d"),
        ("credit,,,lab,-5,2026-01,x", "amount is negative"),
        ("credit,,,lab,1.250,2026-01,x", "two ways"),
        ("credit,,,lab,0.001,2026-01,x", "amount is '0.001'"),
        ("credit,,,lab,5,2026-13,x", "month is '2026-13'"),
        ("credit,,,lab,5,01/02/2026,x", "month is '01/02/2026'"),
    ],
)
def test_a_bad_row_costs_only_itself(tmp_path, row, cause):
    found = read(tmp_path, f"{HEADER}{row}\nrefund,c,2,,,,good\n")
    assert [row.job for row in found.rows] == ["2"]
    assert [problem.line for problem in found.problems] == [2] and cause in found.problems[0].cause


def test_as_a_spreadsheet_saves_it(tmp_path):
    text = (
        "Credits\r\nAction;Account;Amount;Month;Reason\r\nCredit;lab;1250,50;01.03.2026;Kühlung\r\n;;;;\r\n"
    )
    (row,) = read(tmp_path, text, "utf-16").rows
    assert (row.amount, row.month, row.reason) == (Decimal("1250.50"), "2026-03", "Kühlung")


@pytest.mark.parametrize(
    ("rows", "amounts"),
    [
        ("credit;a;1.250 €;Mrz 26;x\ncredit;a;12,50 €;Mar-26;x", ["1250", "12.5"]),
        ("credit;a;1,250;03/2026;x\ncredit;a;1,000,000.25;2026-03;x", ["1250", "1000000.25"]),
        ("credit;a;1.250;2026-03;x\ncredit;a;12.50;2026-03;x", ["12.5"]),
    ],
)
def test_a_mark_groups_thousands_only_where_another_amount_shows_it(tmp_path, rows, amounts):
    found = read(tmp_path, f"action;account;amount;month;reason\n{rows}\n")
    assert [(row.amount, row.month) for row in found.rows] == [(Decimal(a), "2026-03") for a in amounts]
    assert len(found.problems) == 2 - len(amounts)


def test_a_credit_in_another_currency_is_left_out(tmp_path):
    rows = "credit,a,$5,2026-03,x,\ncredit,a,6,2026-03,x,GBP\ncredit,a,7,2026-03,x,eur\n"
    found = read(tmp_path, f"action,account,amount,month,reason,currency\n{rows}")
    assert [row.amount for row in found.rows] == [7]
    assert [str(problem) for problem in found.problems] == [
        "line 2: amount is in $, but it must be in EUR",
        "line 3: amount is in GBP, but it must be in EUR",
    ]
