"""The base class and the field types that all sections of corehours.toml use."""

import difflib
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError, ValidationInfo

from corehours.core.urls import refuse_url

# In a table of prices, this stands for every name that the table does not list.
ANY_NAME = "*"


class Section(BaseModel):
    """An attribute's docstring is its entry in the generated reference."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, defer_build=True)


def check_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        close = difflib.get_close_matches(name, available_timezones(), 1)
        hint = f"did you mean {close[0]!r}?" if close else "use an IANA name such as 'Europe/Berlin'"
        raise ValueError(f"{name!r} is not a time zone; {hint}") from None
    return name


def _from_site(path: Path, info: ValidationInfo) -> Path:
    refuse_url(path)
    return Path((info.context or {}).get("root", "")) / path.expanduser()


def _local(text: str) -> str:
    refuse_url(text)
    return text


PathPattern = Annotated[str, AfterValidator(_local)]


def prices_by_name(value: Any) -> dict[str, Any]:
    """Puts the names of a table of prices in lower case. A single price holds for every name."""
    if not isinstance(value, dict):
        return {ANY_NAME: value}
    prices = {name.lower(): price for name, price in value.items()}
    if len(prices) < len(value):
        raise ValueError("it has the same name twice, in different letter cases; remove one")
    return prices


Zone = Annotated[str, AfterValidator(check_zone)]
SitePath = Annotated[Path, AfterValidator(_from_site)]
# The place of a setting, and what is wrong with it.
Mistake = tuple[tuple[str | int, ...], str]


def refuse(mistakes: Iterable[Mistake]) -> None:
    """Raises them, if there are any, so that each is shown with its own line."""
    errors: Any = [
        {"type": "value_error", "loc": place, "input": None, "ctx": {"error": cause}}
        for place, cause in mistakes
    ]
    if errors:
        raise ValidationError.from_exception_data("Settings", errors)
