"""Values in a site's rules are compared as the column's own, and no rule is passed over in silence."""

import json
from datetime import UTC, date, datetime

import pyarrow as pa
import pytest

from corehours.core.errors import ConfigError
from corehours.core.site import Site
from corehours.engine.validation.site_rules import expectation_files, load_expectations, unmet_expectations
from corehours.engine.validation.tables import Validations
from tests.support.sites import csv_site

ROWS = {
    "usage_daily": pa.table({"date": [date(2026, 1, day) for day in (1, 2, 3)] + [None]}),
    "job_runs": pa.table({"start_time": [datetime(2026, 1, day, tzinfo=UTC) for day in (1, 2, 3)] + [None]}),
}


def write_rule(folder, name, expectation, **arguments):
    path = folder / "expectations" / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps({"expectations": [{"type": f"expect_{expectation}", "kwargs": arguments}]}))
    return path


@pytest.mark.parametrize(
    ("table", "column", "second"),
    [
        ("usage_daily", "date", "2026-01-02"),
        ("usage_daily", "date", "2026-01-02T00:00:00Z"),
        ("job_runs", "start_time", "2026-01-02T00:00:00Z"),
        ("job_runs", "start_time", "2026-01-02T01:00:00+01:00"),
    ],
)
def test_days_and_times_are_compared_as_such(tmp_path, table, column, second):
    def found(expectation, **arguments):
        path = write_rule(tmp_path, f"{table}.json", f"column_{expectation}", column=column, **arguments)
        (unmet,) = unmet_expectations(path, load_expectations(path), ROWS[table])
        return unmet.detail

    assert found("values_to_be_between", min_value=second).startswith("1 of 4 rows")
    assert found("values_to_be_in_set", value_set=[second]).startswith("2 of 4 rows")
    assert found("values_to_not_be_in_set", value_set=[second]).startswith("1 of 4 rows")
    assert found("max_to_be_between", max_value=second).startswith("the value is 2026-01-03")


def test_a_count_of_days_stays_a_number(tmp_path):
    expectation = "column_unique_value_count_to_be_between"
    path = write_rule(tmp_path, "usage_daily.json", expectation, column="date", max_value=2)
    (unmet,) = unmet_expectations(path, load_expectations(path), ROWS["usage_daily"])
    assert unmet.detail == "the value is 3"


@pytest.mark.parametrize(
    ("column", "value_set", "cause"),
    [
        ("job_id", ["1", 2], "job_id holds text in quotes, which 2 is not"),
        ("num_cores", ["4"], 'num_cores holds numbers, which "4" is not'),
        ("time_is_ambiguous", ["false"], 'holds true or false, which "false" is not'),
        ("start_time", ["2026-01-02T00:00:00"], 'holds times such as "2026-01-01T00:00:00Z"'),
        ("start_time", [1767225600], "which 1767225600 is not"),
        ("start_time", ["yesterday"], 'which "yesterday" is not'),
        ("job_id", {"$PARAMETER": "ids"}, "cannot have a $PARAMETER"),
    ],
)
def test_a_value_that_no_row_could_equal_is_refused(tmp_path, column, value_set, cause):
    expectation = "column_values_to_not_be_in_set"
    path = write_rule(tmp_path, "job_runs.json", expectation, column=column, value_set=value_set)
    with pytest.raises(ConfigError, match=r"job_runs\.json, expectation 1") as raised:
        load_expectations(path)
    assert cause in str(raised.value)


def test_a_mistake_is_found_before_the_table_has_rows(tmp_path):
    write_rule(tmp_path, "job_runs.json", "compound_columns_to_be_unique", column_list=["job_id", "cores"])
    with pytest.raises(ConfigError, match="has no column cores"):
        Validations(Site(csv_site(tmp_path)))


@pytest.mark.parametrize("name", ["job_runs.yaml", "job_runs.jsn", "job_runs", "job_runs.json.txt"])
def test_rules_under_another_ending_are_not_passed_over(tmp_path, name):
    write_rule(tmp_path, name, "table_row_count_to_equal", value=1)
    with pytest.raises(ConfigError, match=r"read only from job_runs\.json"):
        expectation_files(Site(csv_site(tmp_path)))


def test_notes_and_old_copies_are_left_alone(tmp_path):
    for name in ("README.md", "job_runs.json~", "job_runs.json.off", "charges.json", "charges.md"):
        write_rule(tmp_path, name, "table_row_count_to_equal", value=1)
    assert list(expectation_files(Site(csv_site(tmp_path)))) == ["charges"]
