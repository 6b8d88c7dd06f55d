"""Ordinary inputs and accidents, each as a small site that goes through the command line."""

import shutil
import tomllib
from pathlib import Path

import pytest

from tests.support.sites import command

pytestmark = pytest.mark.deep

CASES = sorted(path.parent for path in Path(__file__).parent.glob("data/cases/*/case.toml"))


def lay_over(site, night):
    ignored = shutil.ignore_patterns("then", "case.toml")
    shutil.copytree(night, site, ignore=ignored, copy_function=shutil.copyfile, dirs_exist_ok=True)


def is_same(found, expected, within):
    if isinstance(expected, list):
        pairs = zip(found, expected, strict=False)
        return len(found) == len(expected) and all(is_same(*pair, within) for pair in pairs)
    if type(expected) in (int, float):
        return found is not None and abs(float(found) - expected) <= within
    return found == (None if expected == "null" else expected)


def assert_says(text, words):
    assert [word for word in words if word.lower() not in text.lower()] == [], text


@pytest.mark.parametrize("folder", CASES, ids=lambda folder: folder.name)
def test_the_case_holds(folder, tmp_path, monkeypatch):
    case, said = tomllib.loads((folder / "case.toml").read_text()), ""
    monkeypatch.chdir(tmp_path)
    for night in (folder, *sorted(folder.glob("then/*"))):
        lay_over(tmp_path, night)
        if case.get("run", True):
            outcome = command("run")
            assert outcome.code in case.get("run_exits", [0]), outcome.err
            said += outcome.out + outcome.err
    assert_says(said, case.get("run_says", []))
    for check in case.get("check", []):
        outcome = command(*check.get("command") or ("sql", check["sql"], "--format", "json"))
        assert outcome.code in check.get("exits", [0]), outcome.err
        assert_says(outcome.out + outcome.err, check.get("says", []))
        if "rows" in check:
            rows = [list(row.values()) for row in outcome.json]
            assert is_same(rows, check["rows"], check.get("within", 1e-6)), (rows, check["rows"])
