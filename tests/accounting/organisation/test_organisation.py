from datetime import date

import pytest

from corehours.accounting.organisation.tree import UNMAPPED, load_organisation

MAY, JUNE = date(2026, 5, 31), date(2026, 6, 1)
HEADER = "account,user,parent,from,to\n"
PLAIN = HEADER + (
    "physics,,science,,2026-05-31\nphysics,,engineering,2026-06-01,\n"
    "lasers,,physics,,\n,ann,arts,,\nlasers,bob,arts,,\n"
)


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "org.csv").write_bytes(text.encode(encoding))
    return load_organisation(tmp_path / "org.csv")


def test_a_move_takes_everything_below_along(tmp_path):
    organisation = read(tmp_path, PLAIN)
    assert organisation.ancestors("lasers", "cy", MAY) == ("science", "physics", "lasers")
    assert organisation.ancestors("lasers", "cy", JUNE) == ("engineering", "physics", "lasers")
    assert not organisation.problems


def test_the_pair_goes_before_the_account_and_that_before_the_user(tmp_path):
    organisation = read(tmp_path, PLAIN)
    assert organisation.ancestors("lasers", "bob", MAY) == ("arts", "bob")
    assert organisation.ancestors("physics", "ann", MAY) == ("science", "physics")
    assert organisation.ancestors(None, "ann", MAY) == ("arts", "ann")
    assert organisation.ancestors("other", "bob", MAY) == (UNMAPPED,)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (
            "Our units\n\nAccount;Parent;From;To\r\nphysics;Génie;;31.05.2026\r\nphysics;b;01.06.2026;\r\n",
            "cp1252",
        ),
        ("name\tparent\tfrom\tto\nphysics\tGénie\t\t5/31/2026\nphysics\tb\t6/1/2026\t12/31/9999\n", "utf-16"),
        ("account or user, parent, from, to\nphysics, Génie\n# moved\nphysics, b, 2026-06\n", "utf-8-sig"),
        (
            "kind,name,parent,start,end\naccount,physics,Génie,2020,2026-06-01\naccount,physics,b,46174,\n",
            "utf-8",
        ),
    ],
)
def test_files_as_people_save_them(tmp_path, text, encoding):
    organisation = read(tmp_path, text, encoding)
    assert not organisation.problems
    assert [organisation.ancestors("physics", None, day)[0] for day in (MAY, JUNE)] == ["Génie", "b"]


@pytest.mark.parametrize("column", ["name", "user"])
def test_units_and_users_in_one_column(tmp_path, column):
    organisation = read(tmp_path, f"{column},parent\nann,physics\nphysics,science\n")
    assert organisation.ancestors("x", "ann", MAY) == ("science", "physics", "ann")


def test_a_unit_may_be_named_like_its_account(tmp_path):
    organisation = read(tmp_path, "account,parent\nphysics,Physics\nlasers,Physics\n")
    assert organisation.ancestors("lasers", None, MAY) == ("Physics", "lasers") and not organisation.problems


def test_a_member_of_a_unit_that_has_ended_is_visibly_unmapped(tmp_path):
    organisation = read(tmp_path, HEADER + "lasers,,physics,,\nphysics,,science,,2026-05\n")
    assert organisation.ancestors("lasers", None, JUNE) == (UNMAPPED, "physics", "lasers")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,,b,soon,", "line 3: from is 'soon'"),
        ("a,,b,01/02/2026,", "line 3: from is '01/02/2026', which may have its day or its month first"),
        ("a,,b,2026-03-01,2026-02-01", "line 3: from (2026-03-01) is after to"),
        (",,b,,", "line 3: the row names no account or user"),
        ("a,,b,,\na,,c,,", "line 4: 'a' is under 'b' on some of the same days, by line 3"),
        ("a,,b,,\nb,,a,,", "line 3: 'a' is under 'b', which is itself under 'a'"),
        ("a,,Good,,", "line 3: 'a' is under 'Good', which has no row; is 'good' meant?"),
        ("a,,Arts, Law,,x", "line 3: the row has 6 cells"),
    ],
)
def test_a_bad_row_is_named_and_costs_no_other(tmp_path, rows, message):
    organisation = read(tmp_path, f"{HEADER}good,,top,,\n{rows}\n")
    assert f"org.csv, {message}" in str(organisation.problems[0])
    assert organisation.ancestors("good", None, MAY) == ("top", "good")


def test_a_file_that_is_missing_or_something_else(tmp_path):
    assert "No such file" in str(load_organisation(tmp_path / "none.csv").problems[0])
    assert "no header was found" in str(read(tmp_path, "a,b\n1,2\n").problems[0])
    assert "line 2: a quote is not closed" in str(read(tmp_path, HEADER + '"a,,b,,\nc,,d,,\n').problems[0])


@pytest.mark.parametrize("titles", ["Valid from,Valid until", "Effective from,Expires", "First day,Last day"])
def test_other_names_for_the_dates(tmp_path, titles):
    organisation = read(tmp_path, f"Account,Parent,{titles}\nlab,science,Jan-26,May-26\n")
    assert [organisation.ancestors("lab", None, day)[0] for day in (MAY, JUNE)] == ["science", UNMAPPED]
    assert organisation.warnings == []


@pytest.mark.parametrize("typed", ["sceince", "scince", "sciences", "sciense", "Science", "sci-ence"])
@pytest.mark.parametrize("row", ["", "science,,,,\n"])
def test_a_parent_that_looks_misspelt_is_pointed_out(tmp_path, typed, row):
    organisation = read(tmp_path, f"{HEADER}optics,,{typed},,\nbio,,science,,\nchem,,science,,\n{row}")
    (message,) = [*organisation.warnings, *map(str, organisation.problems)]
    assert f"org.csv, line 2: 'optics' is under {typed!r}" in message and "is 'science' meant?" in message


@pytest.mark.parametrize(
    "rows",
    [
        "a,,school1,,\nb,,school2,,",
        "a,,Lab A,,\nb,,Lab B,,",
        "a,,biochemistry,,\nb,,geochemistry,,\nc,,chemistry,,",
        "science,,sciences,,",
        "a,,optics,,\nb,,optica,,\noptics,,,,\noptica,,,,",
    ],
)
def test_similar_units_that_are_meant_draw_no_warning(tmp_path, rows):
    organisation = read(tmp_path, f"{HEADER}{rows}\n")
    assert (organisation.warnings, organisation.problems) == ([], [])
