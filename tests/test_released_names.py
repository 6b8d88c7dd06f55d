"""Whatever a release's reference offered is still there. Each lists what it added in tests/data/names."""

import importlib
import re

import pytest

from corehours.assets.graph import INVENTORY_TABLES, derived_tables
from corehours.cli import reference
from tests.support.files import ROOT


def names_in(pages):
    """One line for each option, setting and column, from the pages of docs/reference."""
    for kind in ("commands", "settings", "tables"):
        owner = None
        for line in pages[f"{kind}.md"].splitlines():
            if heading := re.fullmatch(r"#{2,3} (.+)", line):
                owner = heading[1]
            elif row := re.match(r"\| `([^` ]+)[^`]*` \| (\w*)", line):
                # An argument's placeholder is no name.
                is_name = kind != "commands" or row[1].startswith("--")
                column_type = f"\t{row[2]}" if kind == "tables" else ""
                yield from [f"{kind}\t{owner}\t{row[1]}{column_type}"] if is_name else []


@pytest.mark.parametrize(
    "release", sorted((ROOT / "tests/data/names").glob("*.tsv")), ids=lambda path: path.stem
)
def test_every_released_name_is_still_offered(release):
    offered = set(names_in(reference.pages()))
    offered |= {f"assets\t{name}" for name in (*derived_tables(), *INVENTORY_TABLES)}
    lines = release.read_text().splitlines()
    for line in lines:
        kind, *parts = line.split("\t")
        if kind == "imports" and hasattr(importlib.import_module(parts[0]), parts[1]):
            offered.add(line)
    assert lines and [line for line in lines if line not in offered] == []
