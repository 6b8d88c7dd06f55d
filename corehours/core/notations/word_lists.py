"""Lists as schedulers' settings write them, with commas or blanks between the items."""

import re


def words(text: str) -> list[str]:
    return re.findall(r"[^\s,]+", text)
