"""Gives the values in a site's rule the type of their column.

JSON has no days or times, and to pandas a value of another type simply equals no row.
"""

import json
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from corehours.schemas import Contract, Field

_HOLDS = {
    "string": "text in quotes",
    "boolean": "true or false",
    "date": 'days such as "2026-01-01"',
    "datetime": 'times such as "2026-01-01T00:00:00Z"',
}


def typed_arguments(table: Contract, arguments: dict[str, Any]) -> dict[str, Any]:
    """Raises ValueError for a value that the column cannot hold."""
    if any(isinstance(value, dict) and "$PARAMETER" in value for value in arguments.values()):
        raise ValueError("a rule cannot have a $PARAMETER; write the value itself")
    if arguments.get("column") not in table.names:
        return arguments
    field, typed = table.field(arguments["column"]), dict(arguments)
    if isinstance(values := arguments.get("value_set"), list):
        typed["value_set"] = [None if value is None else _typed(field, value) for value in values]
    for bound in ("min_value", "max_value"):
        # A bound that is a number may be on a count or a share, whatever the column holds.
        if field.type in ("date", "datetime") and isinstance(arguments.get(bound), str):
            # As text, because Great Expectations would cut a datetime to its date.
            typed[bound] = _typed(field, arguments[bound]).isoformat()
    return typed


def _typed(field: Field, value: Any) -> Any:
    if field.type in ("date", "datetime"):
        with suppress(TypeError, ValueError):
            moment = datetime.fromisoformat(value)
            if field.type == "date":
                return moment.replace(tzinfo=None)
            if moment.tzinfo:
                return moment.astimezone(UTC)
    elif type(value) in {"string": (str,), "boolean": (bool,)}.get(field.type, (int, float)):
        return value
    raise ValueError(
        f"{field.name} holds {_HOLDS.get(field.type, 'numbers')}, which {json.dumps(value)} is not"
    )
