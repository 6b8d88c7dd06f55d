"""Works out a site's SQL expression for each row of a table.

A CSV file states no types, so each cell has the type that its own text shows. A row's result then depends on
no other row, and is the same in whichever file or chunk it stands.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from itertools import islice, product
from typing import NamedTuple

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.core.columns import distinct_rows, epochs, flags, null_if, single
from corehours.core.site_expressions import Node, WrongExpression, checker_of, columns_in
from corehours.core.site_sql import cause_of, shared_connection
from corehours.readers.tables.conventions import Conventions
from corehours.readers.tables.dates import read_times
from corehours.readers.tables.durations import read_clocks
from corehours.readers.tables.numbers import read_numbers
from corehours.readers.tables.time_arithmetic import arguments_of, with_elapsed_time
from corehours.readers.tables.typed import as_cells, as_texts, is_text, simplified
from corehours.readers.tables.values import NULL_WORDS
from corehours.readers.times import possible_instants
from corehours.schemas import Field

_TYPES = {
    "null": pa.null(),
    "text": pa.string(),
    "integer": pa.int64(),
    "number": pa.float64(),
    "instant": pa.timestamp("us", "UTC"),
    "local": pa.timestamp("us"),
    "interval": pa.duration("us"),
    "day": pa.date32(),
}
# By what a cell looks like, the types that are tried for it in turn.
_SHAPES = (
    (r"^-?\d{1,18}$", ("integer", "number", "text")),
    (r"^-?\d{1,15}\.00?$", ("integer", "number", "text")),
    (
        r"^[-+]?(?:\d+[.,]?\d*|[.,]\d+|\d{1,3}(?:[.,'\x{2019}\pZ]\d{3})+(?:[.,]\d+)?)(?:[eE][-+]?\d+)?$",
        ("number", "integer", "text"),
    ),
    (r"^(?:\d+-|\d+ days?,? )?\d+:\d\d(?::\d\d)?(?:\.\d+)?$|^PT?\d", ("interval", "text")),
    (r"^\d{1,4}[-/.]\w{1,3}[-/.]\d{2,4}$", ("day", "local", "instant", "text")),
    (
        r"^(?:\d{1,4}[-/. ]+\w+[-/., ]+\d\d|[A-Za-z]{3}.* \d\d?:\d\d|\d{8}T\d{6})",
        ("local", "instant", "text"),
    ),
)
_CHOICES = (*(choices for _, choices in _SHAPES), ("text",), ("null", "integer", "instant", "text"))
_TEXT, _EMPTY = len(_SHAPES), len(_SHAPES) + 1
_MOST_CHOICES = 100
_MOST_HALVINGS = 200


class Computed(NamedTuple):
    cells: pa.Array
    has_failed: np.ndarray
    # DuckDB's first complaint, if it made one.
    cause: str | None


def _operands(node: Node) -> Iterator[str]:
    sides = [node.get(side, {}) for side in ("left", "right", "input", "lower", "upper")]
    for operand in (*sides, *arguments_of(node)):
        yield from (name.lower() for name in operand.get("column_names", ())[:1])


def _sums_of_columns(nodes: list[Node]) -> dict[str, str]:
    """For each column that is added to another, which may be cast, that other one."""
    sums = (arguments_of(node) for node in nodes if node.get("function_name") == "+")
    pairs = ([side.get("child", side).get("column_names", [""])[0].lower() for side in own] for own in sums)
    return {a: b for pair in pairs if len(pair) == 2 and all(pair) for a, b in (pair, pair[::-1])}


class Expression:
    """Raises WrongExpression unless the SQL is one expression whose value depends on its row alone."""

    def __init__(self, sql: str, field: Field, zone: str) -> None:
        self._sql, self._field, self._zone = sql, field, zone
        nodes = checker_of(shared_connection(zone)).nodes(sql, "an expression sees only one row")
        self.columns = columns_in(nodes)
        calls = {node["function_name"].lower(): node for node in nodes if node["class"] == "FUNCTION"}
        comparisons = [node for node in nodes if node["class"] in ("COMPARISON", "BETWEEN")]
        orderings = [node for node in comparisons if not re.search("_(NOT)?EQUAL$|DISTINCT", node["type"])]
        orderings += [
            node for node in nodes if node.get("function_name", "").lower() in ("least", "greatest")
        ]
        self._compared = {name for node in comparisons for name in _operands(node)}
        self._ordered = {name for node in orderings for name in _operands(node)}
        self._makes_text = field.type == "string" or bool(calls.keys() & {"||", "concat", "concat_ws"})
        self._names_a_zone = any(
            node.get("function_name") == "timezone" and len(arguments_of(node)) == 2 for node in nodes
        )
        self._added_to = _sums_of_columns(nodes)
        self.paths = [node["column_names"] for node in nodes if node["class"] == "COLUMN_REF"]
        self._null_words = pa.array([word for word in NULL_WORDS if f"'{word}'" not in sql.lower()])

    def check(self) -> None:
        """Finds the faults that do not depend on the columns' types."""
        try:
            self._run({name: pa.nulls(0) for name in self.columns}, 0)
        except duckdb.CatalogException as error:
            raise WrongExpression(cause_of(error)) from None
        except duckdb.Error as error:
            if not self.columns:
                raise WrongExpression(cause_of(error)) from None

    def compute(self, columns: Mapping[str, pa.Array], count: int, conventions: Conventions) -> Computed:
        cells = {name: self._prepared(column) for name, column in columns.items()}
        shapes = {name: _shapes(column) for name, column in cells.items() if is_text(column)}
        examples, groups = distinct_rows(shapes.values(), count)
        results: list[tuple[np.ndarray, pa.Array]] = []
        causes: list[str] = []
        has_failed = np.ones(count, bool)
        for group, example in enumerate(examples):
            rows = np.flatnonzero(groups == group)
            for choice in _likeliest([self._choices(name, shapes[name][example]) for name in shapes]):
                types = dict(zip(shapes, choice, strict=True))
                for done, values in self._attempt(cells, rows, types, conventions, causes):
                    results.append((done, values))
                    has_failed[done] = False
                if not len(rows := rows[has_failed[rows]]):
                    break
        return Computed(_in_order(results, count), has_failed, next(iter(causes), None))

    def _prepared(self, column: pa.Array) -> pa.Array:
        if is_text(column):
            texts = null_if(pc.utf8_trim_whitespace(column), "")
            if self._field.type == "string":
                return texts
            return pc.if_else(pc.is_in(pc.ascii_lower(texts), self._null_words), None, texts)
        if column.type == _TYPES["local"] and not self._names_a_zone:
            # Otherwise a duration that is added to it would be an hour off across a clock change.
            return _array(possible_instants(epochs(column), self._zone)[0], "instant")
        return column

    def _choices(self, name: str, shape: int) -> list[str]:
        is_possible = {"local": self._names_a_zone, "day": name in self._added_to}
        choices = [kind for kind in _CHOICES[shape] if is_possible.get(kind, True)]
        if shape in (_TEXT, _EMPTY):
            return choices
        # As text, 9 would be greater than 10.
        if name in self._ordered:
            return choices[:-1]
        return ["text", *choices[:-1]] if self._makes_text and name not in self._compared else choices

    def _attempt(
        self,
        cells: dict[str, pa.Array],
        rows: np.ndarray,
        types: dict[str, str],
        conventions: Conventions,
        causes: list[str],
    ) -> Iterator[tuple[np.ndarray, pa.Array]]:
        """Yields the rows for which it works with these types, and their values."""
        try:
            # First without values, since converting them may refuse the file as ambiguous.
            self._run(
                {n: pa.nulls(0, _TYPES[types[n]] if n in types else c.type) for n, c in cells.items()}, 0
            )
        except duckdb.Error as error:
            causes.append(cause_of(error))
            return
        given = {name: c if len(c) == len(rows) else c.take(rows) for name, c in cells.items()}
        for clock in (name for name in types if types.get(self._added_to.get(name, "")) == "day"):
            # As a duration, 10:30 would be minutes and seconds.
            given[clock] = pc.replace_substring_regex(given[clock], r"^(\d\d?:\d\d)$", r"\1:00")
        typed = given | {
            name: self._converted(given[name], kind, conventions) for name, kind in types.items()
        }
        is_lost = np.zeros(len(rows), bool)
        for name in types:
            is_lost |= flags(typed[name].is_null()) & flags(given[name].is_valid())
        waiting, halvings = [(0, len(rows))], 0
        while waiting:
            start, end = waiting.pop()
            try:
                wrapped = self._run({name: column[start:end] for name, column in typed.items()}, end - start)
            except duckdb.Error as error:
                # TRY lets a few kinds of error through, so the rows at fault are found by halving.
                causes.append(cause_of(error))
                if end - start > 1 and (halvings := halvings + 1) < _MOST_HALVINGS:
                    waiting += [(start, (start + end) // 2), ((start + end) // 2, end)]
                continue
            values = as_cells(self._field, simplified(wrapped.field(0)))
            is_good = flags(wrapped.is_valid()) & ~is_lost[start:end]
            if values.type == pa.float64():
                is_good &= ~flags(pc.is_inf(values))
            yield rows[start:end][is_good], values if is_good.all() else values.filter(is_good)

    def _run(self, columns: Mapping[str, pa.Array], count: int) -> pa.StructArray:
        """The struct is null where the expression fails, which tells that from a result of null."""
        table = pa.table(columns or {"none": pa.nulls(count)})
        sql = with_elapsed_time(self._sql, table.schema, self._zone, self._field.type == "datetime")
        rows = shared_connection(self._zone).from_arrow(table)
        # The line end closes a comment.
        return single(rows.project(f"TRY(struct_pack(result := ({sql}\n)))").to_arrow_table()[0])

    def _converted(self, texts: pa.Array, kind: str, conventions: Conventions) -> pa.Array:
        """What cannot be read as this type becomes null."""
        if kind == "text":
            return texts
        if texts.null_count == len(texts):
            return pa.nulls(len(texts), _TYPES[kind])
        if kind == "interval":
            return _array(read_clocks(texts), kind)
        if kind == "day":
            seconds = read_times(texts, conventions.order_for).seconds
            return _array(seconds, "local").cast(_TYPES[kind], safe=False)
        if kind in ("local", "instant"):
            times = read_times(texts, conventions.order_for)
            if self._names_a_zone:
                return _array(np.where(times.is_exact == (kind == "instant"), times.seconds, np.nan), kind)
            return _array(times.instants(self._zone)[0], kind)
        return _numbers(texts, kind, conventions.mark_for)


def _likeliest(choices: list[list[str]]) -> Iterator[list[str]]:
    """The combinations of one choice for each column, with those first that take the earliest."""
    yield [own[0] for own in choices]
    others = islice(product(*(range(len(own)) for own in choices)), 1, _MOST_CHOICES**2)
    for ranks in sorted(others, key=sum)[:_MOST_CHOICES]:
        yield [own[rank] for own, rank in zip(choices, ranks, strict=True)]


def _numbers(texts: pa.Array, kind: str, mark_for: Callable[[str], str | None]) -> pa.Array:
    if kind == "integer" and re.match(_SHAPES[0][0], texts[0].as_py(), re.ASCII):
        return texts.cast(pa.int64())
    values = read_numbers(texts, mark_for)
    if kind == "number":
        return pa.array(values, from_pandas=True)
    is_whole = (np.trunc(values) == values) & (np.abs(values) < 2**53)
    return pa.array(np.where(is_whole, values, 0).astype(np.int64), mask=~is_whole)


def _array(seconds: np.ndarray, kind: str) -> pa.Array:
    is_known = np.abs(seconds) < 2**62 / 1e6
    microseconds = np.where(is_known, np.round(seconds * 1e6), 0).astype(np.int64)
    return pa.array(microseconds, mask=~is_known).cast(_TYPES[kind])


def _shapes(texts: pa.Array) -> np.ndarray:
    shapes = np.where(flags(texts.is_null()), _EMPTY, _TEXT)
    shapes[flags(pc.and_(pc.ascii_is_decimal(texts), pc.less(pc.binary_length(texts), 19)))] = 0
    for shape, (pattern, _) in enumerate(_SHAPES):
        if len(rest := np.flatnonzero(shapes == _TEXT)):
            shapes[rest[flags(pc.match_substring_regex(texts.take(rest), pattern))]] = shape
    return shapes


def _in_order(results: list[tuple[np.ndarray, pa.Array]], count: int) -> pa.Array:
    results = [(rows, values) for rows, values in results if values.null_count < len(values)]
    if not results:
        return pa.nulls(count, pa.string())
    pieces = [values for _, values in results]
    if len(pieces[0]) == count:
        return pieces[0]
    if len({values.type for values in pieces}) > 1:
        pieces = list(map(as_texts, pieces))
    rows, places = np.concatenate([rows for rows, _ in results]), np.full(count, -1)
    places[rows] = np.arange(len(rows))
    return pa.concat_arrays(pieces).take(pa.array(places, mask=places < 0))
