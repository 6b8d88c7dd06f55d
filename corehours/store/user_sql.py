"""Users' own SQL on the published tables."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any

import duckdb

from corehours.core.errors import ConfigError, CorehoursError
from corehours.core.site import Site
from corehours.store.views import open_published

_MISTAKES = (duckdb.ParserException, duckdb.BinderException, duckdb.CatalogException)


@contextmanager
def executed(site: Site, sql: str, parameters: Sequence[Any] = ()) -> Iterator[duckdb.DuckDBPyConnection]:
    """The views are in memory, so no statement can change the site's own."""
    if not sql.strip(" \t\n;"):
        raise ConfigError("the query is empty; try `corehours sql 'SHOW TABLES'`")
    with open_published(site) as connection:
        try:
            yield connection.execute(sql, parameters)
        except _MISTAKES as error:
            raise ConfigError(str(error)) from None
        except duckdb.Error as error:
            raise CorehoursError(str(error)) from None


@contextmanager
def stream_query(site: Site, sql: str) -> Iterator[tuple[list[str], Iterator[Sequence[Any]]]]:
    with executed(site, sql) as result:
        columns = [column[0] for column in result.description or ()]
        yield columns, chain.from_iterable(iter(lambda: result.fetchmany(10_000), []))
