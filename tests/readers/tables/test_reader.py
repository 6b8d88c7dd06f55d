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
    members, (problem,) = read_memberships(saved(tmp_path, 'account,parent,note\na,X,"open\nb,Y,\nc,Z,\n'))
    assert ([member.account for member in members], problem.line) == (["b", "c"], 2)
    found = read_adjustments(saved(tmp_path, 'action,job,reason\nrefund,1,"open\nrefund,2,b\n'), ["c"])
    assert ([row.job for row in found.rows], found.problems[0].line) == (["2"], 2)
    with pytest.raises(InputError, match="line 2: a quote is not closed"):
        read_prices(
            saved(tmp_path, 'instance_type,vcpus,memory_gib,on_demand,note\na,2,4,1,"open\nb,4,8,2,\n')
        )


def test_blanks_round_quotes_and_notes_of_several_lines(tmp_path):
    text = '"account" , "parent" ,note,note\n"a, b" , "X" ,"one\ntwo",\n"say ""hi"" , c",Y,,\n'
    members, problems = read_memberships(saved(tmp_path, text))
    assert [(m.account, m.parent, m.line) for m in members] == [("a, b", "X", 2), ('say "hi" , c', "Y", 4)]
    assert problems == []


def test_a_workbook_is_read_as_it_is(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Account", "Parent"], ["lab", "Physics"]):
        book.active.append(row)
    book.save(tmp_path / "org.xlsx")
    (member,), problems = read_memberships(tmp_path / "org.xlsx")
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
        saved(tmp_path, 'action,job,reason\nrefund,1,"\nrefund,2,b\nrefund,3,"\n'), ["c"]
    )
    assert ([row.job for row in found.rows], [problem.line for problem in found.problems]) == (["2"], [2, 4])


def test_a_note_of_several_lines_may_stand_in_the_first_column(tmp_path):
    found = read_adjustments(saved(tmp_path, 'reason,action,job\n"one\ntwo",refund,1\n'), ["c"])
    assert ([row.reason for row in found.rows], found.problems) == (["one two"], [])


@pytest.mark.parametrize(
    ("row", "memory", "price"),
    [
        ('a,2,"1,536",0.62', 1536, 0.62),
        ("a;2;1.536;0,62", 1536, 0.62),
        ("a;2;1,875;2,485", 1.875, 2.485),
        ("a;2;４;$2.485", 4, 2.485),
    ],
)
def test_the_whole_table_decides_what_a_mark_means(tmp_path, row, memory, price):
    header = row[1].join(["instance_type", "vcpus", "memory_gib", "on_demand"])
    (found,) = read_prices(saved(tmp_path, f"{header}\n{row}\n")).types
    assert (found.memory_gib, found.on_demand) == (memory, price)


def test_of_two_names_for_a_column_the_organisation_takes_the_better(tmp_path):
    (member,), _ = read_memberships(saved(tmp_path, "project,account name,parent\nLaser physics,lasers,X\n"))
    assert member.account == "lasers"


def test_a_move_goes_to_the_column_to_account(tmp_path):
    text = "action,job,account,to_account,reason\nmove,1,old,new,x\n"
    assert read_adjustments(saved(tmp_path, text), ["c"]).rows[0].account == "new"


def test_only_the_first_sheet_with_the_header_is_read(tmp_path):
    book = openpyxl.Workbook()
    for name in ("now", "old"):
        sheet = book.create_sheet(name)
        sheet.append(["Account", "Parent"])
        sheet.append([name, "Physics"])
    book.save(tmp_path / "org.xlsx")
    assert [member.account for member in read_memberships(tmp_path / "org.xlsx")[0]] == ["now"]
