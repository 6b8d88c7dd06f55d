"""Turns a failure of the system into a one-line message, even if a library has wrapped the error."""

import errno
import os

_REMEDIES: dict[int | None, str] = {
    errno.ENOSPC: "; free some space, and try again",
    errno.EDQUOT: "; free some space or raise the quota, and try again",
    errno.EACCES: "; check its owner and permissions",
    errno.EROFS: "; mount it for writing, and try again",
}


def causes(error: BaseException | None) -> list[BaseException]:
    """Lists the error and its causes. Dagster re-raises causes, so the chain may be a cycle."""
    chain: list[BaseException] = []
    while error is not None and error not in chain:
        chain.append(error)
        error = error.__cause__ or error.__context__
    return chain


def system_trouble(error: BaseException) -> str | None:
    """Describes a full disk, a denied permission, a lack of memory or a lost database, or returns None."""
    return next(filter(None, map(_describe, causes(error))), None)


def _describe(error: BaseException) -> str | None:
    if isinstance(error, OSError):
        cause = os.strerror(error.errno) if error.errno else str(error)
        remedy = _REMEDIES.get(error.errno, "")
        return f"{error.filename}: {cause}{remedy}" if error.filename else cause + remedy
    if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryException":
        return f"out of memory or temporary space; free some, or use fewer --workers. {error}"
    # These are matched by name, because importing DuckDB or SQLite here would slow every command.
    if type(error).__name__ in ("IOException", "TransactionException", "FatalException"):
        return str(error)
    if type(error).__module__ == "sqlite3":
        return f"Dagster's records: {error}. If the disk is not full, delete warehouse/dagster."
    if type(error).__module__.startswith("psycopg2"):
        return f"the PostgreSQL in warehouse/dagster/dagster.yaml: {str(error).strip()}"
    return None
