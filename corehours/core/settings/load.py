"""Reads corehours.toml and explains its mistakes by line."""

import difflib
import re
import tomllib
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from corehours.core.errors import ConfigError
from corehours.core.nesting import MOST_NESTING, nesting_depth
from corehours.core.settings.site import Settings
from corehours.core.text import as_text

Model = TypeVar("Model", bound=BaseModel)


def load_settings(path: Path) -> Settings:
    text = _text(path)
    try:
        return Settings.model_validate(_parsed(path, text), context={"root": path.parent})
    except ValidationError as error:
        raise ConfigError("\n".join(_explain(path, text, found) for found in error.errors())) from None


def load_section(path: Path, key: tuple[str, ...], content: Any, model: type[Model]) -> Model:
    """Checks a section that `Settings` leaves open."""
    try:
        return model.model_validate(content, context={"root": path.parent})
    except ValidationError as error:
        found = ({**each, "loc": (*key, *each["loc"])} for each in error.errors())
        raise ConfigError("\n".join(_explain(path, _text(path), each, model) for each in found)) from None


def _parsed(path: Path, text: str) -> dict[str, Any]:
    too_deep = f"the TOML is nested more than {MOST_NESTING} deep"
    try:
        content = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        is_repeat = str(error).startswith(("Cannot declare", "Cannot overwrite"))
        remedy = "; a section or a setting may appear only once, so join the two" if is_repeat else ""
        raise ConfigError(f"{path}: not valid TOML: {error}{remedy}") from None
    except (RecursionError, ValueError) as error:
        # tomllib gives no line for these, so we search for the fewest lines that make it fail.
        lines = text.split("\n")
        line = bisect_left(range(len(lines)), True, key=lambda count: _overwhelms_parser(lines[:count]))
        cause = too_deep if isinstance(error, RecursionError) else "a number has too many digits"
        raise ConfigError(f"{path}, line {line}: {cause}") from None
    if nesting_depth(content) > MOST_NESTING:
        raise ConfigError(f"{_place(path, text, _deepest_setting(content))}: {too_deep}")
    return content


def _overwhelms_parser(lines: list[str]) -> bool:
    try:
        tomllib.loads("\n".join(lines))
    except (RecursionError, ValueError) as error:
        return not isinstance(error, tomllib.TOMLDecodeError)
    return False


def _deepest_setting(value: Any) -> list[str | int]:
    location: list[str | int] = []
    while value and isinstance(value, dict | list) and len(location) < MOST_NESTING:
        members: Any = value.items() if isinstance(value, dict) else enumerate(value)
        key, value = max(members, key=lambda member: nesting_depth(member[1]))
        location.append(key)
    return location


def _text(path: Path) -> str:
    try:
        return as_text(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        raise ConfigError(
            f"{path} does not exist. Name the site with --site DIR, or make one with "
            "`corehours init PATH...` or `corehours demo`."
        ) from None
    except OSError as error:
        raise ConfigError(
            f"{path}: cannot be read: {error.strerror}; check its path and its permissions"
        ) from None


def _explain(path: Path, text: str, error: Mapping[str, Any], model: type[BaseModel] = Settings) -> str:
    location = error["loc"]
    if location[:2] in (("organisation", "file"), ("organisation", "xdmod")):
        location = (location[0], *location[2:])  # The second part names the form, and is no key.
    cause = error["msg"].removeprefix("Value error, ")
    if error["type"] == "extra_forbidden":
        close = difflib.get_close_matches(str(location[-1]), sorted(set(_keys(model))), 1)
        if close == [location[-1]]:
            cause = "this setting belongs in another section"
            if model is Settings and location[-1] in Settings.model_fields:
                cause = "this setting does not belong in this section; move it above the first [section]"
        else:
            cause = f"no such setting; did you mean {close[0]}?" if close else "no such setting"
    elif error["type"] == "missing":
        cause = "this setting is required"
    elif (
        error["type"] != "value_error"
        and not isinstance(error["input"], dict | list)
        and "url" not in location
    ):
        cause += f", not {error['input']!r}"
    key = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in location)[1:]
    return ": ".join(part for part in (_place(path, text, location), key, cause) if part)


def place_of_setting(path: Path, location: Sequence[str | int]) -> str:
    """The file and the line, for a mistake that is found after loading."""
    return _place(path, _text(path), location)


def _place(path: Path, text: str, location: Sequence[str | int]) -> str:
    line = _line_of(text, location)
    return f"{path}, line {line}" if line else str(path)


def _keys(annotation: Any) -> Iterator[str]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        for name, field in annotation.model_fields.items():
            yield field.alias or name
            yield from _keys(field.annotation)
    for argument in get_args(annotation):
        yield from _keys(argument)


def _line_of(text: str, location: Sequence[str | int]) -> int | None:
    """The line of the setting, or else of the nearest table that holds it."""
    table: list[str | int] = []
    arrays: dict[str, int] = {}
    best_line, best_length = None, 0
    for number, line in enumerate(text.splitlines(), 1):
        if header := re.match(r"\s*(\[\[?)([^\],]+)\]\]?\s*(#|$)", line):
            table = [*_dotted(header[2])]
            if header[1] == "[[":
                arrays[header[2]] = arrays.get(header[2], -1) + 1
                table.append(arrays[header[2]])
            here = table
        elif key := re.match(r"""\s*([\w."'-]+)\s*=""", line):
            here = [*table, *_dotted(key[1])]
        else:
            continue
        length = min(len(here), len(location))
        if length > best_length and here[:length] == list(location[:length]):
            best_line, best_length = number, length
    return best_line


def _dotted(key: str) -> list[str]:
    return [part.strip("\"'") for part in re.findall(r""""[^"]*"|'[^']*'|[\w-]+""", key)]
