"""A hash of everything that a piece of work depends on."""

import hashlib
import json
from dataclasses import fields, is_dataclass
from datetime import date, time, timedelta
from decimal import Decimal
from functools import lru_cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from corehours.store.catalogue import Part
from corehours.store.integrity import checksum


def fingerprint(*values: Any, with_own_columns: bool = True) -> str:
    """Without `with_own_columns`, a file counts as it would be if the site had no columns of its own."""
    plain = _plain if with_own_columns else _without_own_columns
    return hashlib.sha256(json.dumps(values, default=plain, sort_keys=True).encode()).hexdigest()[:32]


def _without_own_columns(value: Any) -> Any:
    return value.plain_name if isinstance(value, Part) and value.plain_name else _plain(value)


def parts_in(value: Any) -> list[Part]:
    """The files that a piece of work rests on."""
    found = []

    def visit(item: Any) -> Any:
        if isinstance(item, Part):
            found.append(item)
        return _plain(item)

    json.dumps(value, default=visit)
    return found


def _plain(value: Any) -> Any:
    if isinstance(value, Part):
        return f"{value.path.name}:{value.first_row}" if value.file_rows else value.path.name
    if isinstance(value, Path):
        return _content(value)
    if isinstance(value, BaseModel):
        return dict(value)
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, set | frozenset):
        return sorted(value)
    if isinstance(value, date | time | timedelta | Decimal):
        return str(value)
    raise TypeError(f"a {type(value).__name__} cannot be fingerprinted")


def _content(path: Path) -> str | None:
    try:
        status = path.stat()
        return _remembered_checksum(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    except OSError:
        return None  # The work that opens it says what is wrong.


@lru_cache(256)
def _remembered_checksum(path: Path, *_version: int) -> str:
    return checksum(path)
