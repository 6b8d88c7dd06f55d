"""Every typed file is read by the same rules."""

import openpyxl
import pytest

from corehours.accounting.billing.adjustments import read_adjustments
from corehours.accounting.cost.prices.table import read_table
from corehours.accounting.organisation.memberships import read_memberships
from corehours.core.errors import InputError


def saved(tmp_path, text):
    (tmp_path / "typed.csv").write_text(text)
    return tmp_path / "typed.csv"


def test_an_open_quote_in_a_column_of_notes_swallows_no_row(tmp_path):
    members, (problem,) = read_memberships(saved(tmp_path, 'account,parent,note\na,X,"open\nb,Y,\nc,Z,\n'))
    assert ([member.account for member in members], problem.line) == (["b", "c"], 2)
    found = read_adjustments(saved(tmp_path, 'action,job,reason\nrefund,1,"open\nrefund,2,b\n'), ["c"])
    assert ([row.job for row in found.rows], found.problems[0].line) == (["2"], 2)
    with pytest.raises(InputError, match="line 2: a quote is not closed"):
        read_table(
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
