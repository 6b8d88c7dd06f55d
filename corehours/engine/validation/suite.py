"""A contract as a Great Expectations suite, and the rows that fail it."""

import os
from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache
from itertools import cycle, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.core.columns import epochs
from corehours.schemas import Contract, Field, Ordering

# An expectation has a fixed cost, so up to this size the columns with the same rule share one.
_STACKED_ROWS = 10_000


@dataclass(frozen=True)
class Rule:
    """One expectation on one column of the frame that is validated."""

    column: str
    expectation: str
    arguments: dict[str, Any]
    # The contract's columns that it rests on, and a sentence with a {} for the value of each.
    subjects: tuple[str, ...]
    complaint: str
    costs_row: bool


@dataclass(frozen=True)
class Failure:
    rule: Rule
    rows: np.ndarray

    def reasons(self, table: pa.Table, most: int | None = None) -> list[str]:
        values = (table[name].take(self.rows[:most]).to_pylist() for name in self.rule.subjects)
        return [self.rule.complaint.format(*map(_shown, row)) for row in zip(*values, strict=True)]


def _shown(value: Any) -> str:
    if isinstance(value, datetime):
        return value.isoformat(timespec="seconds").replace("+00:00", "Z")
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def rules_of(contract: Contract) -> list[Rule]:
    return [rule for field in contract.fields for rule in _field_rules(field)] + [
        _ordering_rule(ordering) for ordering in contract.orderings
    ]


def _field_rules(field: Field) -> list[Rule]:
    def rule(expectation: str, complaint: str, **arguments: Any) -> Rule:
        costs_row = field.required or field.essential
        return Rule(field.name, expectation, arguments, (field.name,), f"{field.name} {complaint}", costs_row)

    rules = []
    if field.required:
        rules.append(rule("ExpectColumnValuesToNotBeNull", "is empty"))
    if field.enum:
        complaint = f"is {{}}; it must be one of {', '.join(field.enum)}"
        rules.append(rule("ExpectColumnValuesToBeInSet", complaint, value_set=list(field.enum)))
    if field.minimum is not None or field.maximum is not None:
        ends = (("at least", field.minimum), ("at most", field.maximum))
        allowed = " and ".join(f"{word} {_shown(end)}" for word, end in ends if end is not None)
        low, high = (end.timestamp() if isinstance(end, datetime) else end for _, end in ends)
        complaint = f"is {{}}; it must be {allowed}"
        rules.append(rule("ExpectColumnValuesToBeBetween", complaint, min_value=low, max_value=high))
    return rules


def _ordering_rule(ordering: Ordering) -> Rule:
    days = ordering.within_days
    complaint = f"{ordering.later} {{}} is before {ordering.earlier} {{}}"
    return Rule(
        f"{ordering.later} - {ordering.earlier}",
        "ExpectColumnValuesToBeBetween",
        {"min_value": 0, "max_value": days and days * 86400},
        (ordering.later, ordering.earlier),
        complaint + (f", or more than {days} days after it" if days else ""),
        costs_row=True,
    )


def checked_columns(contract: Contract) -> list[str]:
    return list(dict.fromkeys(name for rule in rules_of(contract) for name in rule.subjects))


def great_expectations() -> Any:
    # Imported late: it takes seconds, and most commands do not need it.
    os.environ["GX_ANALYTICS_ENABLED"] = "false"
    import great_expectations

    return great_expectations


def suite_of(name: str, rules: list[Rule]) -> Any:
    gx = great_expectations()
    expectations = [
        getattr(gx.expectations, rule.expectation)(column=rule.column, meta={"rule": index}, **rule.arguments)
        for index, rule in enumerate(rules)
    ]
    return gx.ExpectationSuite(name=name, expectations=expectations)


def frame_of(contract: Contract, table: pa.Table, rules: list[Rule]) -> Any:
    """Plain NumPy columns: Great Expectations hashes the frame, which is slow for text and Arrow types."""
    import pandas as pd

    def values(name: str) -> Any:
        field, column = contract.field(name), table[name]
        if field.type == "datetime":
            return epochs(column)
        if field.enum:
            return column.dictionary_encode().to_pandas()
        if field.type in ("integer", "number", "duration", "decimal"):
            return column.cast(pa.float64(), safe=False).to_numpy()
        return pc.if_else(column.is_valid(), 1.0, None).to_numpy()

    columns = {name: values(name) for name in {name for rule in rules for name in rule.subjects}}
    for rule in rules:
        if len(rule.subjects) == 2:
            columns[rule.column] = columns[rule.subjects[0]] - columns[rule.subjects[1]]
    return pd.DataFrame(columns, copy=False)


def quiet_context() -> Any:
    context = great_expectations().get_context(mode="ephemeral")
    from great_expectations.data_context.types.base import ProgressBarsConfig

    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    return context


@cache
def _batch_definition() -> Any:
    asset = quiet_context().data_sources.add_pandas("corehours").add_dataframe_asset("rows")
    return asset.add_batch_definition_whole_dataframe("whole")


def _can_fail(rule: Rule, table: pa.Table) -> bool:
    """Nulls pass every expectation but one, which only nulls and NaN fail. The rest is not worth its cost."""
    if rule.arguments:
        return all(table[name].null_count < table.num_rows for name in rule.subjects)
    return bool(pc.any(pc.is_null(table[rule.column], nan_is_null=True)).as_py())


def is_in_range(contract: Contract, table: pa.Table) -> bool:
    """A quick look, which leaves out the sets of allowed words."""
    rules = [
        rule for rule in rules_of(contract) if "value_set" not in rule.arguments and _can_fail(rule, table)
    ]
    frame = frame_of(contract, table, rules)
    for rule in rules:
        values, low, high = frame[rule.column], *map(rule.arguments.get, ("min_value", "max_value"))
        if (
            not rule.arguments
            or (low is not None and values.min() < low)
            or (high is not None and values.max() > high)
        ):
            return False
    return True


def find_failures(contract: Contract, table: pa.Table) -> list[Failure]:
    rules = [rule for rule in rules_of(contract) if _can_fail(rule, table)]
    if not rules or not table.num_rows:
        return []
    frame, length = frame_of(contract, table, rules), table.num_rows
    groups = _alike(rules, frame) if length <= _STACKED_ROWS else [[rule] for rule in rules]
    leaders = [replace(group[0], column=str(number)) for number, group in enumerate(groups)]
    batch = _batch_definition().get_batch({"dataframe": _stacked(frame, groups)})
    outcome = batch.validate(suite_of(contract.name, leaders), result_format="COMPLETE")
    failures = []
    for result in outcome.results:
        if not result.success:
            unexpected = result.result.get("unexpected_index_list")
            if not unexpected:
                raise RuntimeError(f"{contract.name} could not be validated: {result.exception_info}")
            members, rows = np.divmod(np.asarray(unexpected, np.int64), length)
            for member, rule in enumerate(groups[result.expectation_config.meta["rule"]]):
                if len(own := rows[members == member]):
                    failures.append(Failure(rule, own))
    return sorted(failures, key=lambda failure: rules.index(failure.rule))


def _alike(rules: list[Rule], frame: Any) -> list[list[Rule]]:
    groups = defaultdict(list)
    for rule in rules:
        groups[rule.expectation, repr(rule.arguments), frame[rule.column].dtype].append(rule)
    return list(groups.values())


def _stacked(frame: Any, groups: list[list[Rule]]) -> Any:
    """Each group's columns end to end. Repeats fill up a short group, and their failures are ignored."""
    import pandas as pd

    height = max(map(len, groups))
    columns = {}
    for number, group in enumerate(groups):
        pieces = [frame[rule.column] for rule in islice(cycle(group), height)]
        columns[str(number)] = pd.concat(pieces, ignore_index=True) if height > 1 else pieces[0]
    return pd.DataFrame(columns, copy=False)
