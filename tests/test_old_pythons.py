"""Faults of the oldest Python that is supported, which the one that runs the tests may not have."""

import re

from tests.support.files import ROOT


def test_no_group_has_a_possessive_quantifier():
    """Before 3.11.5, as in Debian 12, `(?:x)*+` can match too much. `(?>(?:x)*)` is the safe form."""
    possessive = re.compile(r"\)(?:[*+?]|\{[\d,]*\})\+")
    found = [path for path in (ROOT / "corehours").rglob("*.py") if possessive.search(path.read_text())]
    assert found == []
