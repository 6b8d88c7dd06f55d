"""Every typed file is read by the same rules."""

from datetime import UTC, date, datetime

import openpyxl
import pytest

from corehours.accounting.billing.adjustments import read_adjustments
from corehours.accounting.cost.prices.table import read_prices
from corehours.accounting.organisation.memberships import read_memberships
from corehours.core.errors import InputError
from corehours.readers.tables.reader import read_table
from corehours.schemas import Contract, Field


def saved(tmp_path, text):
    (tmp_path / "typed.csv").write_text(text)
    return tmp_path / "typed.csv"


def test_an_open_quote_in_a_column_of_notes_swallows_no_row(tmp_path):
    members, (problem,), _ = read_memberships(saved(tmp_path, 'account,parent,note\na,X,"open\nb,Y,\nc,Z,\n'))
    assert ([member.account for member in members], problem.line) == (["b", "c"], 2)
    found = read_adjustments(saved(tmp_path, 'action,job,reason\nrefund,1,"open\nrefund,2,b\n'), ["c"], "USD")
    assert ([row.job for row in found.rows], found.problems[0].line) == (["2"], 2)
    with pytest.raises(InputError, match="line 2: a quote is not closed"):
        read_prices(
            saved(tmp_path, 'instance_type,vcpus,memory_gib,on_demand,note\na,2,4,1,"open\nb,4,8,2,\n')
        )


def test_blanks_round_quotes_and_notes_of_several_lines(tmp_path):
    text = '"account" , "parent" ,note,note\n"a, b" , "X" ,"one\ntwo",\n"say ""hi"" , c",Y,,\n'
    members, problems, _ = read_memberships(saved(tmp_path, text))
    assert [(m.account, m.parent, m.line) for m in members] == [("a, b", "X", 2), ('say "hi" , c', "Y", 4)]
    assert problems == []


def test_a_workbook_is_read_as_it_is(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Account", "Parent"], ["lab", "Physics"]):
        book.active.append(row)
    book.save(tmp_path / "org.xlsx")
    (member,), problems, _ = read_memberships(tmp_path / "org.xlsx")
    assert (member.account, member.parent, problems) == ("lab", "Physics", [])


AWARDS = Contract(
    "awards",
    "A table that the reader has never heard of.",
    "input",
    (
        Field("account", "string", "", required=True, required_column=True, aliases=("project",)),
        Field("core_hours", "integer", "", required_column=True, minimum=0, maximum=10**9),
        Field("value", "number", "", unit="currency"),
        Field("period", "date", ""),
        Field("granted", "datetime", ""),
        Field("renews", "boolean", ""),
        Field("kind", "string", "", enum=("grant", "loan")),
    ),
    primary_key=("account",),
)


def test_a_new_table_needs_only_its_contract(tmp_path):
    text = (
        "Awards 2026\n\nProject;Core hours;Value;Period;Granted;Renews;Kind\n"
        "NA;1.250.000;1.250,50 €;2026-03;14.03.2026 13:05;Yes;GRANT\nlab;n/a;-;ongoing;NULL;;\n"
    )
    table = read_table(saved(tmp_path, text), AWARDS, timezone="Europe/Berlin")
    march, granted = (date(2026, 3, 1), date(2026, 4, 1)), datetime(2026, 3, 14, 12, 5, tzinfo=UTC)
    assert [(row.line, *row.values.values()) for row in table.rows] == [
        (4, "NA", 1_250_000, 1250.5, march, granted, True, "grant"),
        (5, "lab", None, None, None, None, None, None),
    ]
    assert table.problems == []


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (",1", "account is empty"),
        ("b", "the row has 1 cells"),
        ("b,1.5", "core_hours is '1.5'; it must be a whole number"),
        ("b,-1", "core_hours is negative"),
        ("b,1e10", "core_hours is above"),
        ('b,1,"1,250"', "value is '1,250', which can be read two ways"),
        ("b,1,,01/02/2026", "period is '01/02/2026', which may have its day or its month first"),
        ("b,1,,,soon", "granted is 'soon'"),
        ("b,1,,,,maybe", "renews is 'maybe'"),
        ("b,1,,,,,gift", "kind is 'gift'; write one of grant, loan"),
        ("b,1\rd,2", "the row holds a carriage return"),
        ("a,2", "a is repeated; it is also on line 2"),
    ],
)
def test_a_bad_row_costs_only_itself_unless_the_reading_is_strict(tmp_path, row, cause):
    path = saved(tmp_path, f"{','.join(AWARDS.names)}\na,1,,,,,\n{row}\nc,1,,,,,\n")
    table = read_table(path, AWARDS)
    assert [row.line for row in table.rows] == [2, 4]
    assert [str(problem)[: len(cause) + 8] for problem in table.problems] == [f"line 3: {cause}"]
    with pytest.raises(InputError, match="line 3"):
        read_table(path, AWARDS, strict=True)


def test_two_stray_quotes_do_not_join_the_rows_between_them(tmp_path):
    found = read_adjustments(
        saved(tmp_path, 'action,job,reason\nrefund,1,"\nrefund,2,b\nrefund,3,"\n'), ["c"], "USD"
    )
    assert ([row.job for row in found.rows], [problem.line for problem in found.problems]) == (["2"], [2, 4])


def test_a_note_of_several_lines_may_stand_in_the_first_column(tmp_path):
    found = read_adjustments(saved(tmp_path, 'reason,action,job\n"one\ntwo",refund,1\n'), ["c"], "USD")
    assert ([row.reason for row in found.rows], found.problems) == (["one two"], [])


@pytest.mark.parametrize(
    ("row", "memory", "price"),
    [
        ('a,2,"1,536",0.62', 1536, 0.62),
        ("a;2;1.536;0,62", 1536, 0.62),
        ("a;2;1,875;2,485", 1.875, 2.485),
        ("a;2;４．５;$2.485", 4.5, 2.485),
    ],
)
def test_the_whole_table_decides_what_a_mark_means(tmp_path, row, memory, price):
    header = row[1].join(["instance_type", "vcpus", "memory_gib", "on_demand"])
    (found,) = read_prices(saved(tmp_path, f"{header}\n{row}\n")).types
    assert (found.memory_gib, found.on_demand) == (memory, price)


def test_of_two_names_for_a_column_the_organisation_takes_the_better(tmp_path):
    (member,), *_ = read_memberships(saved(tmp_path, "project,account name,parent\nLaser physics,lasers,X\n"))
    assert member.account == "lasers"


def test_a_move_goes_to_the_column_to_account(tmp_path):
    text = "action,job,account,to_account,reason\nmove,1,old,new,x\n"
    assert read_adjustments(saved(tmp_path, text), ["c"], "USD").rows[0].account == "new"


def test_only_the_first_sheet_with_the_header_is_read(tmp_path):
    book = openpyxl.Workbook()
    for name in ("now", "old"):
        sheet = book.create_sheet(name)
        sheet.append(["Account", "Parent"])
        sheet.append([name, "Physics"])
    book.save(tmp_path / "org.xlsx")
    assert [member.account for member in read_memberships(tmp_path / "org.xlsx")[0]] == ["now"]


def test_a_later_sheet_with_the_header_draws_a_warning(tmp_path):
    book = openpyxl.Workbook()
    for name in ("2026", "2027"):
        book.create_sheet(name).append(["Account", "Parent"])
    book.save(tmp_path / "org.xlsx")
    (warning,) = read_memberships(tmp_path / "org.xlsx")[2]
    assert "only the first sheet" in warning.cause and "'2027'" in warning.cause


def awards(tmp_path, column, *cells, delimiter=";", **options):
    lines = [f"account{delimiter}core_hours{delimiter}{column}"]
    lines += [delimiter.join([f"a{number}", "1", cell]) for number, cell in enumerate(cells)]
    return read_table(saved(tmp_path, "\n".join(lines)), AWARDS, **options)


MARCH = (date(2026, 3, 1), date(2026, 4, 1))


def test_months_as_spreadsheets_rewrite_them(tmp_path):
    spellings = ["Mar-26", "mar/26", "March 2026", "Mar-2026", "Mar '26", "2026-Mar", "2026-3", "2026/03"]
    spellings += ["03/2026", "3.2026", "202603", "2026年3月", "Mrz 26", "März 2026", "mars-26", "mrt.-26"]
    table = awards(tmp_path, "period", *spellings)
    assert [row.values["period"] for row in table.rows] == [MARCH] * len(spellings)
    others = awards(tmp_path, "period", "Sept-99", "déc.-26", "Okt 26", "juil.-26", "ene-27")
    months = [f"{row.values['period'].first:%Y-%m}" for row in others.rows]
    assert months == ["1999-09", "2026-12", "2026-10", "2026-07", "2027-01"]


@pytest.mark.parametrize("text", ["26-Mar", "Mar 15", "03/26", "2026.1", "jui-26", "13/2026", "2026-00"])
def test_what_may_be_a_day_or_another_month_is_refused(tmp_path, text):
    (problem,) = awards(tmp_path, "period", text, delimiter=",").problems
    assert f"period is {text!r}" in problem.cause


def test_amounts_in_the_expected_currency(tmp_path):
    spellings = ["1.250,50 €", "€1.250,50", "EUR 1 250,50", "1'250,50 eur", "1250,5 Euro", "1250,50"]
    table = awards(tmp_path, "value", *spellings, "€ -", currency="EUR")
    assert [row.values["value"] for row in table.rows] == [1250.5] * len(spellings) + [None]


@pytest.mark.parametrize(
    ("column", "cell", "currency", "fits"),
    [
        ("value", "$5", "EUR", False),
        ("value", "5 €", "USD", False),
        ("value", "£5", "SU", False),
        ("value", "5 THB", "EUR", False),
        ("value", "US$5", "CAD", False),
        ("Value (€)", "5", "USD", False),
        ("Value in GBP", "5", "EUR", False),
        ("value", "$5", "CAD", True),
        ("value", "5 kr", "SEK", True),
        ("value", "5 SU", "SU", True),
        ("value", "5 EUR", "€", True),
        ("Value [EUR]", "5", "EUR", True),
    ],
)
def test_a_sign_must_fit_the_currency(tmp_path, column, cell, currency, fits):
    table = awards(tmp_path, column, cell, currency=currency)
    assert [row.values["value"] for row in table.rows] == ([5] if fits else [])
    assert all(f"but it must be in {currency}" in problem.cause for problem in table.problems)
    assert table.warnings == []


@pytest.mark.parametrize(
    ("form", "fits"),
    [
        ("#,##0.00\\ [$€-407]", True),
        ('#,##0.00\\ "€"', True),
        ("[$-409]0.00", True),
        ('"$"#,##0.00', False),
        ("[$$-409]#,##0.00", False),
        ("[$CHF]\\ #,##0.00", False),
    ],
)
def test_a_workbook_keeps_signs_and_months_in_the_formats_of_its_cells(tmp_path, form, fits):
    book = openpyxl.Workbook()
    book.active.append(["account", "core_hours", "value", "period"])
    book.active.append(["a", 1, 1.125, date(2026, 3, 1)])
    book.active.append(["b", 1, None, date(2026, 3, 1)])
    book.active["C2"].number_format, book.active["D3"].number_format = form, "mmm-yy"
    book.save(tmp_path / "a.xlsx")
    rows = read_table(tmp_path / "a.xlsx", AWARDS, currency="EUR").rows
    first = [(1.125, (date(2026, 3, 1), date(2026, 3, 2)))] if fits else []
    assert [(row.values["value"], row.values["period"]) for row in rows] == [*first, (None, MARCH)]


@pytest.mark.parametrize(
    ("titles", "cells", "warning"),
    [
        ("Notes", "", "the column Notes is ignored"),
        ("Notes;Owner", "a;b", "the columns Notes, Owner are ignored"),
        ("Periode", "2026", "the column Periode is ignored; did you mean period?"),
        ("project", "b", "the column project is ignored"),
        (";kind", "2026-01-31;loan", "the column number 3 (which has no title) is ignored"),
    ],
)
def test_every_column_that_is_not_read_draws_a_warning(tmp_path, titles, cells, warning):
    table = awards(tmp_path, titles, cells)
    assert len(table.rows) == len(table.warnings) == 1 and f"line 1: {warning}" in str(table.warnings[0])


def test_a_spreadsheets_empty_columns_draw_no_warning(tmp_path):
    assert awards(tmp_path, ";;", ";;").warnings == []
