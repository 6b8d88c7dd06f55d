"""Has Great Expectations run suites on Arrow tables."""

import gc
import logging
import os
import threading
import warnings
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.core.columns import floats, single
from corehours.engine.validation.rules import Rule, checked_columns, rules_of, shown
from corehours.schemas import Contract

# Nearly every row has a value of its own, so categories would only cost time.
_DISTINCT_TEXT = ("run_id", "job_id")
_NOT_NULL = "ExpectColumnValuesToNotBeNull"
_OF_KEYS = {"ExpectColumnValuesToBeUnique", "ExpectCompoundColumnsToBeUnique"}
# Great Expectations works in the context that was made last, whichever thread made it.
_CONTEXT_LOCK = threading.Lock()


@dataclass(frozen=True)
class Failure:
    rule: Rule
    rows: np.ndarray

    def reasons(self, table: pa.Table, most: int | None = None) -> list[str]:
        values = (table[name].take(self.rows[:most]).to_pylist() for name in self.rule.columns)
        return [self.rule.complaint.format(*map(shown, row)) for row in zip(*values, strict=True)]


def great_expectations() -> Any:
    # Imported late: it takes seconds, and most commands do not need it.
    os.environ["GX_ANALYTICS_ENABLED"] = "false"
    shows_warnings = warnings.showwarning
    import great_expectations

    if warnings.showwarning is not shows_warnings:
        # The import sends all of the program's warnings to a logger, where nobody sees them.
        logging.captureWarnings(False)
        warnings.filterwarnings("ignore", module="great_expectations")
    return great_expectations


def quiet_context() -> Any:
    context = great_expectations().get_context(mode="ephemeral")
    from great_expectations.data_context.types.base import ProgressBarsConfig

    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    return context


def expectations_of(rules: list[Rule]) -> list[Any]:
    classes = great_expectations().expectations
    return [
        getattr(classes, rule.expectation)(**rule.arguments, notes=rule.description, meta={"rule": number})
        for number, rule in enumerate(rules)
    ]


def data_frame(table: pa.Table, rules: Collection[Rule] = (), categories: Collection[str] = ()) -> Any:
    """The table, and the columns that the rules compute. Decimals become floats, which pandas can add up."""
    for place, field in enumerate(table.schema):
        if pa.types.is_decimal(field.type):
            table = table.set_column(place, field.name, table[place].cast(pa.float64(), safe=False))
    frame = table.to_pandas(categories=list(categories), date_as_object=False)
    for rule in rules:
        if rule.difference:
            first, *others = (floats(table[name]) for name in rule.columns)
            frame[rule.difference] = first - sum(others)
    return frame


def failed_expectations(name: str, expectations: list[Any], frame: Any) -> list[Any]:
    """Great Expectations' result for each expectation that fails. Each has its number in `meta["rule"]`."""
    with _CONTEXT_LOCK:
        # Asking for the bad rows doubles the cost, so that is done only for the expectations that have some.
        verdicts = run_suite(quiet_context(), name, expectations, frame, "BOOLEAN_ONLY")
        numbers = sorted(result.expectation_config.meta["rule"] for result in verdicts if not result.success)
        # The context holds the frame until another takes its place, and then in a reference cycle.
        quiet_context()
        gc.collect(1)
        if not numbers:
            return []
        failed = great_expectations().ExpectationSuite(name, [expectations[number] for number in numbers])
        # A validation definition would also store every bad row.
        batch = _batch_definition(quiet_context(), name).get_batch({"dataframe": frame})
        results = batch.validate(failed, result_format="COMPLETE").results
    return sorted(results, key=lambda result: result.expectation_config.meta["rule"])


def run_suite(context: Any, name: str, expectations: list[Any], frame: Any, result_format: str) -> list[Any]:
    """Through a validation definition, which hashes the frame once, where `Batch.validate` does so twice."""
    gx = great_expectations()
    suite = context.suites.add(gx.ExpectationSuite(name, [e.copy(update={"id": None}) for e in expectations]))
    definition = gx.ValidationDefinition(name=name, data=_batch_definition(context, name), suite=suite)
    validation = context.validation_definitions.add(definition)
    return validation.run(batch_parameters={"dataframe": frame}, result_format=result_format).results


def _batch_definition(context: Any, name: str) -> Any:
    return (
        context.data_sources.add_pandas(name)
        .add_dataframe_asset(name)
        .add_batch_definition_whole_dataframe("rows")
    )


def _with_numbered_ids(table: pa.Table, rules: list[Rule]) -> pa.Table:
    """The text of ids is slow to hash, so numbers stand in for it where the rules cannot tell."""
    for name in set(_DISTINCT_TEXT).intersection(table.column_names):
        asked = {rule.expectation for rule in rules if name in rule.columns} - {_NOT_NULL}
        if pa.types.is_string(table[name].type) and asked <= _OF_KEYS:
            numbers = (
                single(table[name]).dictionary_encode().indices if asked else pc.binary_length(table[name])
            )
            table = table.set_column(table.column_names.index(name), name, numbers)
    return table


def _can_be_broken(rule: Rule, table: pa.Table) -> bool:
    """A rule on values passes every null, and each expectation costs time even on an empty column."""
    if rule.expectation in (_NOT_NULL, *_OF_KEYS):
        return True
    return all(table[name].null_count < table.num_rows for name in rule.columns)


def find_failures(contract: Contract, table: pa.Table) -> list[Failure]:
    """The rows that break each of the contract's rules."""
    rules = [rule for rule in rules_of(contract) if _can_be_broken(rule, table)]
    if not rules or not table.num_rows:
        return []
    # Great Expectations hashes the frame, which is slow for text, so it gets only what it checks.
    table = table.select(checked_columns(rules))
    words = [f.name for f in table.schema if pa.types.is_string(f.type) and f.name not in _DISTINCT_TEXT]
    failures, frame = [], data_frame(_with_numbered_ids(table, rules), rules, words)
    for result in failed_expectations(contract.name, expectations_of(rules), frame):
        if not (unexpected := result.result.get("unexpected_index_list")):
            raise RuntimeError(f"{contract.name} could not be validated: {result.exception_info}")
        failures.append(
            Failure(rules[result.expectation_config.meta["rule"]], np.asarray(unexpected, np.int64))
        )
    return failures
