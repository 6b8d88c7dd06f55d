"""Where the tests' real files are."""

import re
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
DATA = ROOT / "tests" / "data"
DEMO_CAPTURES = ROOT / "corehours" / "cli" / "demo" / "captures"
MAY_NEED_PROGRAMS = True


def shared(relative):
    """Other people's files stay outside the project. Call this inside a test or fixture."""
    path = ROOT.parent / "shared" / relative
    if not path.exists():
        pytest.skip(f"needs ../shared/{relative}, which is not part of the project")
    return path


def program(name):
    assert MAY_NEED_PROGRAMS, f"a test that needs {name} belongs to the deep tier: mark it so"
    return shutil.which(name) or pytest.skip(f"needs {name} on the PATH")


def examples(page, language):
    """The manual's code blocks."""
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
