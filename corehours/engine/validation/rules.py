"""A contract's constraints, keys and relations as rules, each of which is one expectation."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from corehours.schemas import Contract, Field, Ordering, Sum


@dataclass(frozen=True)
class Rule:
    # Great Expectations' class, and its arguments.
    expectation: str
    arguments: dict[str, Any]
    # What must hold, in words.
    description: str
    # The contract's columns that it rests on, and what to say of a bad row, with a {} for each one's value.
    columns: tuple[str, ...]
    complaint: str
    # Whether a record that breaks it is rejected. If not, only the value is left out.
    costs_row: bool = True
    # The rule is on a computed column: the first of `columns` less all the others.
    difference: str | None = None


def rules_of(contract: Contract) -> list[Rule]:
    rules = [rule for field in contract.fields for rule in _field_rules(field)]
    rules += [_ordering_rule(ordering) for ordering in contract.orderings]
    rules += [_sum_rule(entry) for entry in contract.sums]
    if contract.primary_key and contract.kind != "record":
        rules.append(_key_rule(contract.primary_key))
    return rules


def checked_columns(rules: list[Rule]) -> list[str]:
    return list(dict.fromkeys(name for rule in rules for name in rule.columns))


def shown(value: Any) -> str:
    if isinstance(value, datetime):
        return value.isoformat(timespec="seconds").replace("+00:00", "Z")
    if isinstance(value, float):
        return f"{value:.15g}"
    return "empty" if value is None else str(value)


def _field_rules(field: Field) -> list[Rule]:
    name, costs_row = field.name, field.required or field.essential

    def rule(expectation: str, allowed: str, complaint: str, **arguments: Any) -> Rule:
        arguments = {"column": name, **arguments}
        return Rule(
            expectation, arguments, f"{name} is {allowed}", (name,), f"{name} is {complaint}", costs_row
        )

    rules = []
    if field.required:
        rules.append(rule("ExpectColumnValuesToNotBeNull", "never empty", "empty"))
    if field.enum:
        allowed, words = f"one of {', '.join(field.enum)}", list(field.enum)
        rules.append(
            rule("ExpectColumnValuesToBeInSet", allowed, f"{{}}; it must be {allowed}", value_set=words)
        )
    if field.minimum is not None or field.maximum is not None:
        ends = (("at least", field.minimum), ("at most", field.maximum))
        allowed = " and ".join(f"{word} {shown(end)}" for word, end in ends if end is not None)
        bounds = {"min_value": field.minimum, "max_value": field.maximum}
        rules.append(rule("ExpectColumnValuesToBeBetween", allowed, f"{{}}; it must be {allowed}", **bounds))
    return rules


def _ordering_rule(ordering: Ordering) -> Rule:
    earlier, later, days = ordering.earlier, ordering.later, ordering.within_days
    description, complaint = f"{later} is not before {earlier}", f"{later} {{}} is before {earlier} {{}}"
    if days is None:
        pair = {
            "column_A": later,
            "column_B": earlier,
            "or_equal": True,
            "ignore_row_if": "either_value_is_missing",
        }
        return Rule("ExpectColumnPairValuesAToBeGreaterThanB", pair, description, (later, earlier), complaint)
    seconds = f"seconds from {earlier} to {later}"
    return Rule(
        "ExpectColumnValuesToBeBetween",
        {"column": seconds, "min_value": 0, "max_value": days * 86400},
        f"{description}, nor more than {days} days after it",
        (later, earlier),
        f"{complaint}, or more than {days} days after it",
        difference=seconds,
    )


def _sum_rule(entry: Sum) -> Rule:
    remainder = " - ".join((entry.total, *entry.parts))
    return Rule(
        "ExpectColumnValuesToBeBetween",
        {"column": remainder, "min_value": -entry.within, "max_value": entry.within},
        f"{entry.total} is {' + '.join(entry.parts)}",
        (entry.total, *entry.parts),
        f"{entry.total} {{}} is not {' + '.join(f'{part} {{}}' for part in entry.parts)}",
        difference=remainder,
    )


def _key_rule(key: tuple[str, ...]) -> Rule:
    description = f"no two rows have the same {', '.join(key)}"
    complaint = "another row also has " + ", ".join(f"{name} {{}}" for name in key)
    if len(key) == 1:
        return Rule("ExpectColumnValuesToBeUnique", {"column": key[0]}, description, key, complaint)
    arguments = {"column_list": list(key), "ignore_row_if": "never"}
    return Rule("ExpectCompoundColumnsToBeUnique", arguments, description, key, complaint)
