"""The manual's code blocks, and whether a command prints what they show."""

import re

from tests.support.files import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r'^```(\w*)(?: title="([^"]+)")?\n(.*?)^```', re.DOTALL | re.MULTILINE)


def blocks(page, language):
    """Those with a title too."""
    return [body for kind, _, body in BLOCK.findall(page.read_text()) if kind == language]


def not_printed(shown, printed):
    """The shown lines that are missing. `...` stands for anything, and blanks may differ."""

    def is_printed(line):
        pattern = ".*".join(re.escape(" ".join(part.split())) for part in line.split("..."))
        return re.search(rf"(?<!\S){pattern}(?!\S)", " ".join(printed.split()))

    return [line for line in shown.splitlines() if line.strip(". ") and not is_printed(line)]
