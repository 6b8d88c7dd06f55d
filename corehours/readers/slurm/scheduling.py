"""Keeps the priorities, limits and scheduler parameters of Slurm's listings, which a replay needs."""

import json
from collections.abc import Mapping, Sequence
from functools import lru_cache

from corehours.core.notations.slurm_settings import ASSOCIATION_SETTINGS, QOS_SETTINGS, setting_named
from corehours.readers.shares import Output

Row = Mapping[str, str]
_NOT_SET = ("(null)", "N/A")


@lru_cache(2**8)
def known_columns(titles: tuple[str, ...], names: tuple[str, ...]) -> dict[str, str]:
    return {title: name for title in titles if (name := setting_named(title, names))}


def _settings(output: Output, row: Row, names: tuple[str, ...], line: int) -> dict[str, str]:
    settings = {}
    for title, name in known_columns(tuple(row), names).items():
        if row[title].endswith("+"):
            output.warn(
                f"a value of {name} is cut short, so replay cannot use it; run the command with -P", line
            )
        else:
            settings[name] = "" if row[title] in _NOT_SET else row[title]
    return settings


def _add(output: Output, section: str, settings: Row, line: int, **owner: str | None) -> None:
    columns = dict.fromkeys(("name", "account", "user_name")) | owner
    text = json.dumps(settings, sort_keys=True)
    output.add(
        "scheduling_records",
        section=section,
        settings=text,
        is_partial=output.is_partial,
        source_line=line,
        **columns,
    )


def add_section(
    output: Output, section: str, name: str | None, row: Row, names: tuple[str, ...], line: int
) -> None:
    if settings := _settings(output, row, names, line):
        _add(output, section, settings, line, name=name)


def add_qos(output: Output, row: Row, line: int) -> None:
    add_section(output, "qos", row.get("name"), row, QOS_SETTINGS, line)


def add_associations(output: Output, rows: Sequence[tuple[int, Row]]) -> None:
    """The rows are one cluster's. Without the root account they are a selection, and say too little."""
    if not any(map(_is_root, (row for _, row in rows))):
        return
    for line, row in rows:
        settings = _settings(output, row, ASSOCIATION_SETTINGS, line)
        if not _is_root(row):
            settings = {name: value for name, value in settings.items() if value}
        if settings:
            owner = {"name": row.get("partition"), "account": row["account"], "user_name": row.get("user")}
            _add(output, "association", settings, line, **{key: text or None for key, text in owner.items()})


def _is_root(row: Row) -> bool:
    return row.get("account") == "root" and not row.get("user")
