"""How deeply the lists and tables of a parsed file are nested."""

from typing import Any

# The limit for settings and price files, to which [limits] does not apply.
MOST_NESTING = 64


def nesting_depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [item for item in level if isinstance(item, dict | list)]:
        depth += 1
        level = [inner for item in level for inner in (item.values() if isinstance(item, dict) else item)]
    return depth
