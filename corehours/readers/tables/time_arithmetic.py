"""Rewrites an expression so that its sums and differences of times hold across zones and clock changes.

Left to itself, DuckDB adds a duration to a TIMESTAMP as if clocks never changed, takes the 25 hours from one
noon to the next for one day, and drops the zone of an instant that is put AT TIME ZONE.
"""

import json
import re
from functools import lru_cache
from typing import Any

import duckdb
import pyarrow as pa

from corehours.core.site_expressions import Node
from corehours.core.site_sql import shared_connection

_LOCAL, _INSTANT = "TIMESTAMP", "TIMESTAMP WITH TIME ZONE"
_ARITHMETIC = re.compile(r"[-+]|date_?(add|diff|sub)|epoch(_[mun]s)?")
_CHOOSING = ("least", "greatest", "ifnull", "nullif", "if")
# These count from 1970 in UTC, and yet give a time without a zone.
_FROM_EPOCH = ("epoch_ms", "make_timestamp", "make_timestamp_ms", "make_timestamp_ns")
_EPOCH = re.compile(r"(?i)epoch|1970-01-01([ T][0:]+)?")
# Of an hour that repeats, DuckDB takes the later one and our readers the earlier.
_HOUR_BEFORE = "({0})::TIMESTAMPTZ - INTERVAL 1 HOUR"
_AS_INSTANT = f"if(({_HOUR_BEFORE})::TIMESTAMP = ({{0}}), {_HOUR_BEFORE}, ({{0}})::TIMESTAMPTZ)"


@lru_cache(1024)
def with_elapsed_time(sql: str, columns: pa.Schema, zone: str, gives_time: bool) -> str:
    """For columns of these types. `gives_time` says that the result will be taken as an instant."""
    rewriter = _Rewriter(columns, zone)
    tree = rewriter.parse(sql)
    rewritten = rewriter.rewrite(tree, gives_time)
    return sql if rewritten == tree else rewriter.sql(rewritten)


def arguments_of(node: Node) -> list[Node]:
    return [argument["expression"] for argument in node.get("arguments", ())]


def _name(node: Node) -> str:
    return str(node.get("function_name", "")).lower()


def _literal(node: Node) -> str:
    return str(node.get("literal", {}).get("text", ""))


def _is_day(node: Node) -> bool:
    """What is added to a bare date is the time of day, which is a reading of the clock."""
    has_hour = "%-?[HITXc]"
    return _name(node).endswith("strptime") and not re.search(has_hour, json.dumps(arguments_of(node)[-1]))


class _Rewriter:
    def __init__(self, columns: pa.Schema, zone: str) -> None:
        self._connection = shared_connection(zone)
        self._rows = self._connection.from_arrow(columns.empty_table())

    def _statement(self, sql: str) -> Any:
        ((text,),) = self._connection.execute("SELECT json_serialize_sql(?)", [f"SELECT {sql}"]).fetchall()
        return json.loads(text)

    def parse(self, sql: str) -> Node:
        return dict(self._statement(sql)["statements"][0]["node"]["select_list"][0])

    def sql(self, node: Node) -> str:
        statement = self._statement("1")
        statement["statements"][0]["node"]["select_list"] = [node]
        query = self._connection.execute("SELECT json_deserialize_sql(?)", [json.dumps(statement)])
        return str(query.fetchall()[0][0]).removeprefix("SELECT ")

    def _type(self, node: Node) -> str | None:
        try:
            return str(self._rows.project(self.sql(node)).types[0])
        except duckdb.Error:
            return None

    def _filled(self, template: str, *nodes: Node) -> Node:
        return self.parse(template.format(*map(self.sql, nodes)))

    def rewrite(self, tree: Any, is_instant: bool) -> Any:
        if isinstance(tree, list):
            return [self.rewrite(branch, is_instant) for branch in tree]
        if not isinstance(tree, dict):
            return tree
        name, kind = _name(tree), tree.get("class")
        if name == "timezone" and len(arguments_of(tree)) == 2:
            # Below it, the site has said what it means.
            time = arguments_of(tree)[-1]
            return time if is_instant and self._type(time) == _INSTANT else tree
        if kind in ("FUNCTION", "CAST") and name not in _CHOOSING:
            is_instant = bool(_ARITHMETIC.fullmatch(name))
        node = {key: self.rewrite(branch, is_instant) for key, branch in tree.items()}
        is_from_epoch = name in _FROM_EPOCH and len(arguments_of(node)) == 1
        is_epoch = kind == "CAST" and _EPOCH.fullmatch(_literal(node["child"]))
        if (is_from_epoch or is_epoch) and self._type(node) in (_LOCAL, "TIMESTAMP_NS", "DATE"):
            return self._filled("timezone('UTC', ({})::TIMESTAMP)", node)
        return self._calculation(node) if _ARITHMETIC.fullmatch(name) else node

    def _calculation(self, node: Node) -> Node:
        types = list(map(self._type, arguments_of(node)))
        for at, operand in enumerate(arguments_of(node)):
            is_origin = types[at] == "DATE" and "INTERVAL" in types and _literal(operand.get("child") or {})
            if is_origin or (types[at] == _LOCAL and not _is_day(operand)):
                node["arguments"][at]["expression"] = self._filled(_AS_INSTANT, operand)
                types[at] = _INSTANT
        if _name(node) == "-" and types == [_INSTANT, _INSTANT]:
            return self._filled("to_microseconds(epoch_us({}) - epoch_us({}))", *arguments_of(node))
        return node
