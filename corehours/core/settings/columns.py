"""A site's own columns of job_runs: the section [columns], and what a cluster takes from its tables."""

import re
import unicodedata
from typing import Annotated, Any

from pydantic import BeforeValidator

from corehours.core.settings.base import Section


class ComputedColumn(Section):
    expression: str
    """An expression in DuckDB's SQL that gives the column's value for one run. It may use your columns that
    are defined before this one."""
    description: str | None = None
    """What the column means. By default, the expression is used as the description."""


def _long_form(value: Any) -> Any:
    if not isinstance(value, str | dict | ComputedColumn):
        raise ValueError("give an SQL expression in quotes, or a table with expression and description")
    return {"expression": value} if isinstance(value, str) else value


def _by_name(value: Any) -> Any:
    """Names a column after its title: `Tape-Out` gives tape_out."""
    if isinstance(value, dict):
        return value
    titles = [value] if isinstance(value, str) else value
    if not isinstance(titles, list | tuple) or not all(isinstance(title, str) for title in titles):
        raise ValueError('list the titles of the columns, such as ["Tape-Out", "tool"]')
    named: dict[str, str] = {}
    for title in titles:
        unaccented = (c for c in unicodedata.normalize("NFKD", title) if not unicodedata.combining(c))
        name = re.sub(r"[\W_]+", "_", "".join(unaccented).casefold()).strip("_")
        if named.setdefault(name, title) != title:
            raise ValueError(
                f"{named[name]!r} and {title!r} would both be the column {name}; give one of them another "
                "name"
            )
    return named


def _number_as_text(value: Any) -> Any:
    """`num_hosts = 1` needs no quotes."""
    return str(value) if isinstance(value, int | float) else value


ColumnSources = dict[str, Annotated[str, BeforeValidator(_number_as_text)]]
ColumnEntry = Annotated[ComputedColumn, BeforeValidator(_long_form)]
KeptColumns = Annotated[dict[str, str], BeforeValidator(_by_name)]
