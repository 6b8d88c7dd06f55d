"""Checks that a site's SQL is one expression, whose value depends on nothing but one row."""

import difflib
import json
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import duckdb

from corehours.core.site_sql import fault_of_pattern

_ONE_RUN = "an expression sees only one run, so use a view for this"
_REFUSED_CLASSES = {
    "SUBQUERY": "it has a subquery; {}",
    "WINDOW": "it has a window function; {}",
    "STAR": "it has * or COLUMNS(); name the columns",
    "POSITIONAL_REFERENCE": "it refers to a column by its position; name the column",
    "PARAMETER": "it has a parameter; put text in single quotes",
}
_CLAUSES = ("where_clause", "group_expressions", "group_sets", "having", "qualify", "sample", "modifiers")
# DuckDB lists these as stable within a query, but it says the same of all that depends on the time zone.
_CHANGING = {
    *("now", "today", "ago", "get_current_time", "get_current_timestamp", "transaction_timestamp"),
    *("localtime", "localtimestamp", "txid_current", "version", "getvariable", "getenv"),
}
# These ask about the clock or the session.
_CHANGING_PREFIXES = ("current_", "pg_")
Node = dict[str, Any]


class WrongExpression(Exception):
    pass


def _nodes(tree: Any) -> Iterator[Node]:
    if isinstance(tree, dict):
        if "class" in tree:
            yield tree
        tree = list(tree.values())
    if isinstance(tree, list):
        for branch in tree:
            yield from _nodes(branch)


class ExpressionChecker:
    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self._connection = connection
        self._kinds: dict[str, set[str]] = defaultdict(set)
        for name, kind, stability in connection.execute(
            "SELECT DISTINCT function_name, function_type, stability FROM duckdb_functions()"
        ).fetchall():
            self._kinds[name] |= {kind, stability}

    def check(self, expression: str, columns: list[str]) -> None:
        nodes = self.nodes(expression, _ONE_RUN)
        parameters = _parameters(nodes)
        for node in nodes:
            names = [name.lower() for name in node.get("column_names", ())]
            # Left to DuckDB, a word such as `user` would be taken for one of its functions.
            if names and {*columns, *parameters}.isdisjoint(names):
                raise WrongExpression(_unknown_column(names[-1], columns))

    def nodes(self, expression: str, why_one_row: str) -> list[Node]:
        """The parts of the parsed expression. All but its columns are checked."""
        nodes = list(_nodes(self._parse(expression)))
        for node in nodes:
            if cause := self._fault(node, why_one_row):
                raise WrongExpression(cause)
        return nodes

    def _parse(self, expression: str) -> Node:
        if not expression.strip():
            raise WrongExpression("the expression is empty; write one, or remove the setting")
        ((text,),) = self._connection.execute(
            "SELECT json_serialize_sql(?, skip_null := true, skip_empty := true)", [f"SELECT {expression}"]
        ).fetchall()
        parsed = json.loads(text)
        if parsed["error"] and parsed["error_type"] == "parser":
            raise WrongExpression(parsed["error_message"])
        if parsed["error"] or len(parsed["statements"]) != 1:
            raise WrongExpression("it has more than one statement; give one expression")
        query = parsed["statements"][0]["node"]
        if (
            query["type"] != "SELECT_NODE"
            or query["from_table"]["type"] != "EMPTY"
            or query.keys() & _CLAUSES
        ):
            raise WrongExpression("it is part of a query; give one expression, with no FROM or other clause")
        if len(query["select_list"]) != 1:
            raise WrongExpression("it has more than one expression; give each a column of its own")
        if alias := query["select_list"][0].get("alias"):
            raise WrongExpression(
                f"{alias} follows the end of the expression; remove it, because the setting's key names "
                "the column"
            )
        return dict(query["select_list"][0])

    def _fault(self, node: Node, why_one_row: str) -> str | None:
        if node["class"] == "COLUMN_REF":
            word = node["column_names"][0].lower()
            is_keyword = word in ("current_date", "current_time", "current_timestamp", "localtimestamp")
            return _changes(word) if is_keyword else None
        if node["class"] != "FUNCTION":
            return _REFUSED_CLASSES.get(node["class"], "").format(why_one_row) or None
        name = node["function_name"].lower()
        kinds = self._kinds[name]
        if "aggregate" in kinds and "scalar" not in kinds:
            return f"{name.removesuffix('_star')}() is an aggregate; {why_one_row}"
        if name in ("unnest", "unlist") or (
            kinds & {"table", "table_macro"} and not kinds & {"scalar", "macro"}
        ):
            return f"{name}() gives rows, not a value; an expression cannot read files or tables"
        # With one argument, age() counts from today.
        is_age_today = name == "age" and len(node.get("arguments", ())) + ("schema" in node) < 2
        if "VOLATILE" in kinds or name in _CHANGING or name.startswith(_CHANGING_PREFIXES) or is_age_today:
            return _changes(f"{name}()")
        return fault_of_pattern(self._connection, node)


checker_of = lru_cache(8)(ExpressionChecker)


def _parameters(nodes: list[Node]) -> list[str]:
    lambdas = [node["lhs"] for node in nodes if node["class"] == "LAMBDA"]
    return [name.lower() for node in _nodes(lambdas) for name in node.get("column_names", ())]


def columns_in(nodes: list[Node]) -> list[str]:
    """In small letters. In name.upper(), the parser takes the column for a schema."""
    named = (
        node.get("column_names") or node.get("qualified_name", {}).get("path", ())[:-1] for node in nodes
    )
    others = ("main", *_parameters(nodes))
    return list(dict.fromkeys(path[0].lower() for path in named if path and path[0].lower() not in others))


def _changes(what: str) -> str:
    return (
        f"the result of {what} can change from one night to the next, so the tables would not be repeatable"
    )


def _unknown_column(name: str, columns: list[str]) -> str:
    close = [column for column in columns if name in column.split("_")]
    close = list(dict.fromkeys([*close, *difflib.get_close_matches(name, columns)]))[:3]
    hint = f"did you mean {' or '.join(close)}?" if close else "text goes in single quotes"
    return f"a run has no column {name}; {hint}"
