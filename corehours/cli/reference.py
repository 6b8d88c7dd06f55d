"""Writes docs/reference/ from the commands, the settings and the contracts: `make docs`."""

from collections.abc import Iterable, Iterator
from datetime import date, time
from decimal import Decimal
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import typer
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from corehours.accounting.metrics.definitions import COUNTS, METRICS, XDMOD_METRICS
from corehours.accounting.metrics.dimensions import DIMENSIONS
from corehours.cli import application
from corehours.core.settings.site import Settings
from corehours.schemas import Contract, contracts

FOLDER = Path(__file__).parents[2] / "docs" / "reference"
_NOTICE = "<!-- Written by `make docs`. Change the source, not this page. -->"


def _table(header: Iterable[str], rows: Iterable[Iterable[str]]) -> Iterator[str]:
    names = list(header)
    yield from ("| " + " | ".join(names) + " |", "|---" * len(names) + "|")
    for row in rows:
        yield "| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in row) + " |"
    yield ""


def _commands(command: Any, name: str) -> Iterator[str]:
    if hasattr(command, "commands"):
        for word, inner in sorted(command.commands.items()):
            yield from _commands(inner, f"{name} {word}".strip())
    options = [parameter for parameter in command.params if not getattr(parameter, "hidden", False)]
    if name and options:
        yield from (f"## {name}", " ".join((command.help or "").split()), "")
        yield from _table(("Argument", "Default", "Meaning"), map(_option, options))


def _option(parameter: Any) -> tuple[str, str, str]:
    if parameter.param_type_name == "argument":
        spelling = (parameter.metavar or parameter.name).upper()
    else:
        value = parameter.metavar or "|".join(parameter.type_descriptor.choices or ()) or "VALUE"
        spelling = ", ".join(parameter.opts) + ("" if parameter.is_flag else f" {value}")
    default = "" if parameter.default in (None, False) else str(parameter.default)
    return f"`{spelling}`", "required" if parameter.required else default, parameter.help or ""


def _sections(annotation: Any, key: str) -> Iterator[tuple[str, type[BaseModel]]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield key, annotation
    for argument in get_args(annotation):
        yield from _sections(argument, f"{key}.NAME" if get_origin(annotation) is dict else key)


def _choices(annotation: Any) -> list[Any]:
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for argument in get_args(annotation) for choice in _choices(argument)]


def _setting(name: str, field: FieldInfo) -> tuple[str, str, str]:
    default = "required" if field.is_required() else ""
    if isinstance(field.default, bool):
        default = f"`{str(field.default).lower()}`"
    elif isinstance(field.default, str | int | float | Decimal | date | time):
        default = f"`{field.default}`"
    meaning = field.description or ""
    if choices := ", ".join(f"`{choice}`" for choice in _choices(field.annotation)):
        meaning += f" The values are {choices}."
    return f"`{field.alias or name}`", default, meaning


def _settings(model: type[BaseModel], key: str) -> Iterator[str]:
    model.model_rebuild()
    yield f"## {key or 'Top level'}"
    yield from _table(
        ("Setting", "Default", "Meaning"), (_setting(*item) for item in model.model_fields.items())
    )
    for name, field in model.model_fields.items():
        for inner_key, inner in _sections(field.annotation, f"{key}.{field.alias or name}".lstrip(".")):
            yield from _settings(inner, inner_key)


def _contract(contract: Contract) -> Iterator[str]:
    key = f" Key: {', '.join(contract.primary_key)}." if contract.primary_key else ""
    yield from (f"### {contract.name}", contract.description + key, "")
    rows = (
        (
            f"`{field.name}`",
            field.type,
            field.unit or "",
            field.description + (f" The values are {', '.join(field.enum)}." if field.enum else ""),
        )
        for field in contract.fields
    )
    yield from _table(("Column", "Type", "Unit", "Meaning"), rows)


def _tables() -> Iterator[str]:
    for kind, title in (("table", "Tables"), ("view", "Views"), ("input", "Files that you write")):
        if found := [contract for contract in contracts() if contract.kind == kind]:
            yield from (f"## {title}", ", ".join(f"[{each.name}](#{each.name})" for each in found), "")
            for contract in found:
                yield from _contract(contract)


def _metrics() -> Iterator[str]:
    yield from ("[Statistics](../statistics.md) says how to ask for these.", "", "## Dimensions")
    dimensions = (
        (f"`{one.name}`", ", ".join(f"`{name}`" for name in one.aliases), one.meaning) for one in DIMENSIONS
    )
    yield from _table(("Dimension", "Also called", "Meaning"), dimensions)
    yield from _table(
        ("Buckets", "Labels"), ((f"`{one.name}`", ", ".join(one.labels)) for one in DIMENSIONS if one.labels)
    )
    for title, is_xdmod in (("Metrics", False), ("XDMoD's statistics", True)):
        yield f"## {title}"
        chosen = [metric for name, metric in METRICS.items() if (name in XDMOD_METRICS) == is_xdmod]
        for counts in dict.fromkeys(COUNTS[metric.family] for metric in chosen):
            yield from (f"**What counts.** {counts}", "")
            rows = (
                (f"`{one.name}`", one.title, one.unit, "yes" if one.is_additive else "no", one.meaning)
                for one in chosen
                if COUNTS[one.family] == counts
            )
            yield from _table(("Metric", "Title", "Unit", "Adds up", "Meaning"), rows)


def pages() -> dict[str, str]:
    bodies = {
        "commands.md": ("Commands", _commands(typer.main.get_command(application()), "")),
        "settings.md": ("Settings of corehours.toml", _settings(Settings, "")),
        "metrics.md": ("Metrics and dimensions", _metrics()),
        "tables.md": ("Data dictionary", _tables()),
    }
    return {name: "\n".join([f"# {title}", _NOTICE, "", *lines]) for name, (title, lines) in bodies.items()}


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for page, text in pages().items():
        (FOLDER / page).write_text(text, encoding="utf-8")
