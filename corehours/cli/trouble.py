"""Says in a line what the system denied, under whatever a library wrapped it in."""

import os


def causes(error: BaseException | None) -> list[BaseException]:
    """The error and those behind it. Dagster raises a cause anew, which closes them into a ring."""
    chain: list[BaseException] = []
    while error is not None and error not in chain:
        chain.append(error)
        error = error.__cause__ or error.__context__
    return chain


def system_trouble(error: BaseException) -> str | None:
    """A full disk, a missing right, too little memory or a database that is gone."""
    return next(filter(None, map(_describe, causes(error))), None)


def _describe(error: BaseException) -> str | None:
    if isinstance(error, OSError):
        cause = os.strerror(error.errno) if error.errno else str(error)
        return f"{error.filename}: {cause}" if error.filename else cause
    if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryException":
        return f"out of memory or temporary space. {error}"
    # By name: importing DuckDB or SQLite here would slow every command.
    if type(error).__name__ in ("IOException", "TransactionException", "FatalException"):
        return str(error)
    if type(error).__module__ == "sqlite3":
        return f"Dagster's records: {error}. If the disk is not full, delete warehouse/dagster."
    if type(error).__module__.startswith("psycopg2"):
        return f"the PostgreSQL in warehouse/dagster/dagster.yaml: {str(error).strip()}"
    return None
