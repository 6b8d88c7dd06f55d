from dataclasses import replace

import pyarrow as pa

from corehours.engine.validation.suite import find_failures
from corehours.schemas import Contract, Field, Ordering, Sum

RULES = Contract(
    "things",
    "",
    "table",
    (
        Field("a", "integer", "", required=True, minimum=0),
        Field("b", "number", "", minimum=0),
        Field("c", "integer", "", minimum=0),
        Field("d", "integer", "", maximum=5),
        Field("name", "string", "", required=True),
        Field("kind", "string", "", required=True, enum=("x", "y")),
        Field("other", "string", "", enum=("x", "y")),
    ),
    orderings=(Ordering("c", "d"),),
)
GOOD = {"a": 1, "b": 1.5, "c": 1, "d": 2, "name": "n", "kind": "x", "other": "y"}


def test_each_failure_is_given_to_its_own_column_and_row():
    rows, last = [GOOD] * 4, 3
    rows[0] = GOOD | {"b": -1.0, "name": None, "other": "z"}
    rows[1] = GOOD | {"a": None, "d": 6, "kind": None}
    rows[last] = GOOD | {"a": -1, "b": -0.5, "c": 3, "kind": "z"}
    table = pa.Table.from_pylist(rows)
    found = [(f.rows.tolist(), f.reasons(table)[0]) for f in find_failures(RULES, table)]
    assert found == [
        ([1], "a is empty"),
        ([last], "a is -1; it must be at least 0"),
        ([0, last], "b is -1; it must be at least 0"),
        ([1], "d is 6; it must be at most 5"),
        ([0], "name is empty"),
        ([1], "kind is empty"),
        ([last], "kind is z; it must be one of x, y"),
        ([0], "other is z; it must be one of x, y"),
        ([last], "d 2 is before c 3"),
    ]


def test_good_rows_have_no_failures():
    assert find_failures(RULES, pa.Table.from_pylist([GOOD, GOOD | {"b": None, "other": None}])) == []


def test_a_column_that_is_empty_throughout_fails_only_if_it_is_required():
    table = pa.Table.from_pylist([GOOD, GOOD | {"a": None, "c": None, "d": 6}]).slice(1)
    found = [failure.reasons(table) for failure in find_failures(RULES, table)]
    assert found == [["a is empty"], ["d is 6; it must be at most 5"]]


def test_not_a_number_counts_as_empty():
    rules = Contract("things", "", "table", (Field("b", "number", "", required=True),))
    (failure,) = find_failures(rules, pa.table({"b": [1.0, float("nan")]}))
    assert failure.rows.tolist() == [1]


def test_keys_count_empty_values_as_equal_and_sums_are_checked_where_known():
    rules = replace(
        RULES, fields=(), orderings=(), primary_key=("name", "other"), sums=(Sum("d", ("a", "c")),)
    )
    rows = [GOOD | {"other": None}, GOOD | {"c": None}, GOOD | {"other": None, "d": 3}]
    table = pa.Table.from_pylist(rows)
    assert [(f.rows.tolist(), f.reasons(table)[0]) for f in find_failures(rules, table)] == [
        ([2], "d 3 is not a 1 + c 1"),
        ([0, 2], "another row also has name n, other empty"),
    ]


def test_ids_are_judged_by_their_text():
    fields = (Field("run_id", "string", ""), Field("job_id", "string", "", required=True))
    keyed = Contract("ids", "", "table", fields, primary_key=("run_id",))
    rows = pa.table({"run_id": ["ab", "cd", None, "ab", None], "job_id": ["1", None, "", "2", "3"]})
    empty, repeated = find_failures(keyed, rows)
    assert (empty.rows.tolist(), repeated.rows.tolist()) == ([1], [0, 3])
    assert repeated.reasons(rows, 1) == ["another row also has run_id ab"]
    listed = replace(keyed, fields=(fields[0], replace(fields[1], required=False, enum=("1", "2", ""))))
    assert find_failures(listed, rows)[0].rows.tolist() == [4]
