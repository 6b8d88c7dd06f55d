"""Parses the database's URL, and keeps its password out of messages."""

import re
from pathlib import Path
from urllib.parse import quote

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from corehours.core.errors import ConfigError
from corehours.core.settings.publish import URL_VARIABLE

_SETTING = f"url under [publish], or {URL_VARIABLE},"
_SECRET_OPTION = re.compile(r"pass|pwd|secret|token|key|odbc_connect", re.IGNORECASE)


def parse_url(text: str, root: Path) -> URL:
    """A SQLite path is relative to the site. PostgreSQL always uses psycopg, because we need its COPY."""
    text = text.strip()
    if "://" not in text and text.lower().endswith((".db", ".sqlite", ".sqlite3")):
        return URL.create("sqlite", database=str(root / Path(text).expanduser()))
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        url = None
    # If the password has an unescaped @, the rest of it would be taken for the host and shown in messages.
    if url is None or (url.password is not None and text.split(":", 2)[2].count("@") > 1):
        raise ConfigError(
            f"{_SETTING} is no database URL. Write postgresql://USER:PASSWORD@HOST/DATABASE, with %40 for "
            "an @ in the password, or the path of a SQLite file that ends in .sqlite."
        )
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "sqlite" and "uri" not in url.query:
        if url.database in (None, "", ":memory:"):
            raise ConfigError(f"{_SETTING} names no file; write sqlite:///bi.sqlite")
        return url.set(database=str(root / Path(url.database or "").expanduser()))
    return url


def shown(url: URL) -> str:
    return URL.create(
        url.get_backend_name(), url.username, None, url.host, url.port, url.database
    ).render_as_string()


def without_secrets(message: str, url: URL) -> str:
    options = (values for name, values in url.normalized_query.items() if _SECRET_OPTION.search(name))
    for secret in filter(None, [url.password, *(value for values in options for value in values)]):
        for spelling in (secret, quote(secret, safe="")):
            message = re.sub(rf"(?<!\w){re.escape(spelling)}(?!\w)", "***", message)
    return message
