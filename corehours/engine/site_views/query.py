"""What a view's text says, by DuckDB's parser: whether it is one SELECT, and what it reads."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import duckdb

from corehours.core.errors import InputError
from corehours.core.site_sql import fault_of_pattern

ONLY_TABLES = "a view reads only tables and views, not files or the network"
# These make rows from their arguments alone. Others read files, or run SQL that cannot be seen here.
_TABLE_FUNCTIONS = {"generate_series", "json_each", "json_tree", "range", "repeat", "unnest"}
# DuckDB's own list of these has all its functions of dates too, as they depend on the zone.
_CLOCK = {"age", "ago", "now", "today", "transaction_timestamp", "localtime", "localtimestamp"}
_CLOCK |= {"current_date", "current_time", "current_timestamp", "current_localtime", "current_localtimestamp"}
_CLOCK |= {"get_current_time", "get_current_timestamp"}
_RANDOM = {"random", "uuid", "uuidv4", "uuidv7", "gen_random_uuid"}


@dataclass(frozen=True)
class Query:
    # The tables and views that it names, each with the line of the first mention.
    reads: dict[str, int | None]
    reads_clock: bool
    is_ordered: bool


def parse_query(connection: duckdb.DuckDBPyConnection, text: str) -> Query:
    """Raises `InputError` for whatever a view may not be."""
    statement = _only_select(connection, text)
    reads: dict[str, int | None] = {}
    reads_clock = False
    for node, own_names in _nodes(statement, frozenset()):
        line, kind = _line(text, node.get("query_location")), node.get("type")
        function = node.get("function_name", "").lower()
        if kind == "BASE_TABLE":
            if node.get("schema_name") or node["table_name"].lower() not in own_names:
                reads.setdefault(node["table_name"].lower(), line)
        elif kind == "TABLE_FUNCTION":
            if (called := node["function"].get("function_name", "").lower()) not in _TABLE_FUNCTIONS:
                raise InputError(f"{ONLY_TABLES}, so it cannot call {called}", line)
        elif kind == "SHOW_REF":
            raise InputError("a view must be a SELECT, not DESCRIBE, SHOW or SUMMARIZE", line)
        elif function in _RANDOM:
            raise InputError(f"{function}() would give different rows each time; use hash(run_id)", line)
        elif "sample_size" in node and node.get("seed", -1) < 0:
            raise InputError("a sample would give different rows each time; add REPEATABLE (1)")
        elif fault := fault_of_pattern(connection, node):
            raise InputError(fault, line)
        # To the parser, current_date is a column.
        word = node["column_names"][0].lower() if kind == "COLUMN_REF" else function
        reads_clock |= word in _CLOCK and (word != "age" or len(node.get("arguments", ())) == 1)
    modifiers = statement["node"].get("modifiers", ())
    return Query(reads, reads_clock, any(modifier["type"] == "ORDER_MODIFIER" for modifier in modifiers))


def _only_select(connection: duckdb.DuckDBPyConnection, text: str) -> dict[str, Any]:
    ((tree,),) = connection.execute("SELECT json_serialize_sql(?)", [text]).fetchall()
    parsed = json.loads(tree)
    if parsed.get("error_type") == "parser":
        position = parsed.get("position")
        raise InputError(parsed["error_message"], _line(text, position and int(position)))
    if parsed["error"]:
        raise InputError(_why_no_select(connection, text))
    if not parsed["statements"]:
        raise InputError("it holds no query; write one SELECT in it")
    if len(parsed["statements"]) > 1:
        raise InputError(_several(len(parsed["statements"])))
    return parsed["statements"][0]


def _several(count: int) -> str:
    return f"it holds {count} statements, but a view is one SELECT; give each view a file of its own"


def _why_no_select(connection: duckdb.DuckDBPyConnection, text: str) -> str:
    kinds = [statement.type.name for statement in connection.extract_statements(text)]
    if kinds[0] == "CREATE":
        return "write the SELECT alone, without CREATE VIEW ... AS; the file's name is the view's name"
    if len(kinds) > 1:
        return _several(len(kinds))
    if re.search(r"\bpivot", text, re.IGNORECASE):
        return "a view's columns cannot depend on the data; list the PIVOT's values, as in ON x IN (1, 2)"
    return f"a view must be a SELECT, not {kinds[0]}"


def _nodes(tree: Any, own_names: frozenset[str]) -> Iterator[tuple[dict[str, Any], frozenset[str]]]:
    """Each node of the tree, with the names that WITH has defined at that place."""
    if isinstance(tree, list):
        for item in tree:
            yield from _nodes(item, own_names)
    elif isinstance(tree, dict):
        if tree.get("type") == "RECURSIVE_CTE_NODE":
            own_names |= {tree["cte_name"].lower()}
        for entry in tree.get("cte_map", {}).get("map", ()):
            yield from _nodes(entry["value"], own_names)
            own_names |= {entry["key"].lower()}
        yield tree, own_names
        yield from _nodes([value for key, value in tree.items() if key != "cte_map"], own_names)


def _line(text: str, offset: int | None) -> int | None:
    """DuckDB counts bytes, and gives a huge number where it has no place."""
    data = text.encode()
    return data.count(b"\n", 0, offset) + 1 if offset is not None and offset <= len(data) else None
