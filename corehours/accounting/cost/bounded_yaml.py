"""Loads a user's YAML, within limits on its depth and on what its aliases expand to."""

from dataclasses import dataclass
from typing import Any

import yaml

from corehours.core.errors import InputError
from corehours.core.nesting import MOST_NESTING

_MOST_ALIASED_CHARACTERS = 100_000


@dataclass
class _Extent:
    """The size of a value, with its aliases written out."""

    anchor: str | None
    characters: int = 1
    depth: int = 0


class _Loader(yaml.SafeLoader):
    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        try:
            return super().construct_object(node, deep)
        # PyYAML lets these through for a value such as the date 2026-02-30.
        except (ValueError, LookupError, AttributeError):
            cause = f"{str(node.value)[:40]!r} is no valid {node.tag.rpartition(':')[2]}"
            raise InputError(cause, node.start_mark.line + 1) from None


def load_yaml(text: str) -> Any:
    """Raises InputError, which names the line."""
    try:
        _check_extent(text)
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        raise InputError(f"not valid YAML: {error.problem}", line) from None
    except yaml.reader.ReaderError as error:
        raise InputError(f"not valid YAML: {error.reason}", text.count("\n", 0, error.position) + 1) from None
    except (ValueError, OverflowError) as error:
        raise InputError(f"not valid YAML: {error}") from None


def _check_extent(text: str) -> None:
    """Goes through the parser's events, which needs no recursion and expands nothing."""
    parents, anchored, aliased = [_Extent(None)], dict[str | None, _Extent](), 0
    for event in yaml.parse(text, yaml.SafeLoader):
        line = event.start_mark.line + 1 if event.start_mark else None
        if isinstance(event, yaml.CollectionStartEvent):
            parents.append(_Extent(event.anchor, depth=1))
            _check_depth(len(parents) - 1, line)
            continue
        if isinstance(event, yaml.CollectionEndEvent):
            value = parents.pop()
        elif isinstance(event, yaml.ScalarEvent):
            value = _Extent(event.anchor, 1 + len(event.value))
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchored:
                raise InputError(
                    f"the alias *{event.anchor} refers to no value that ends above it; define that value "
                    "first",
                    line,
                )
            value = anchored[event.anchor]
            _check_depth(len(parents) - 1 + value.depth, line)
            aliased += value.characters
            if aliased > _MOST_ALIASED_CHARACTERS:
                cause = f"the aliases expand to more than {_MOST_ALIASED_CHARACTERS:,} characters"
                raise InputError(cause, line)
        else:
            continue
        anchored[value.anchor] = value
        parents[-1].characters += value.characters
        parents[-1].depth = max(parents[-1].depth, value.depth + 1)


def _check_depth(depth: int, line: int | None) -> None:
    if depth > MOST_NESTING:
        raise InputError(
            f"the YAML is nested more than {MOST_NESTING} deep; check that this is the right file", line
        )
