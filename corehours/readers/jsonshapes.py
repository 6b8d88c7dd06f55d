"""Says which parts of a JSON object are wanted, so that a decoder can pass over the rest."""

from functools import cache
from types import UnionType
from typing import Any, get_args, get_origin

import msgspec

Text = str | None


class Shape(msgspec.Struct, frozen=True, gc=False):
    """Each field has a default, and is a Shape, a tuple of Shapes, `Any`, or a union with None."""


def as_list(value: Any) -> list[Any]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def shaped(value: Any, kind: Any) -> Any:
    """As `msgspec.convert`, but a part of another type costs only itself: it counts as absent."""
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError:
        if isinstance(kind, UnionType):
            return None
    if get_origin(kind) is tuple:
        return tuple(shaped(item, get_args(kind)[0]) for item in as_list(value))
    if not isinstance(value, dict):
        return kind()
    return kind(*(shaped(value.get(field.encode_name), field.type) for field in _fields(kind)))


_fields = cache(msgspec.structs.fields)
