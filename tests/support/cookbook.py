"""The queries of docs/cookbook.md and docs/reference/cookbook.md."""

import re
from pathlib import Path


def cookbook():
    """By number."""
    docs = Path(__file__).parents[2] / "docs"
    text = (docs / "cookbook.md").read_text() + (docs / "reference" / "cookbook.md").read_text()
    return {
        int(number): sql for number, sql in re.findall(r"### (\d+)\..*?```sql\n(.*?)```", text, re.DOTALL)
    }
