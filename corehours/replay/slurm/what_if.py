"""The changes that an administrator asks about: other nodes, other settings, and more or less work."""

import difflib
import math
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from corehours.core.errors import ConfigError
from corehours.core.settings.replay import ReplayOptions
from corehours.core.words import listed

_MOST_TRIALS = 200
_SEVERAL = re.compile(r"(?i)(.*=|)([-\d:. ]+[KMGT]?(?:,[-\d:. ]+[KMGT]?)+)")


@dataclass(frozen=True)
class WhatIf:
    listing: Path | None = None
    removed: str = ""
    added: str = ""
    settings: tuple[str, ...] = ()
    load: str = ""

    @property
    def label(self) -> str | None:
        parts = [f"nodes {self.listing.name}" if self.listing else ""]
        parts += [
            f"{word} {value}" for word, value in (("remove", self.removed), ("add", self.added)) if value
        ]
        parts += [*self.settings, f"load {self.load}" if self.load else ""]
        return ", ".join(filter(None, parts)) or None

    @property
    def added_load(self) -> float:
        return float(self.load[:-1]) / 100 if self.load else 0


def what_ifs(options: ReplayOptions) -> list[WhatIf]:
    """One for each combination of the values that are given."""
    if len({path.name for path in options.nodes}) < len(set(options.nodes)):
        raise ConfigError("two listings of nodes have the same name; rename one of the files")
    settings: dict[str, list[str]] = {}
    for text in options.changes:
        name, equals, value = (part.strip() for part in text.partition("="))
        if not equals:
            raise ConfigError(f"--set is {text!r}; write it like PriorityWeightAge=5000")
        # A list of TRES or of flags is one value.
        several = _SEVERAL.fullmatch(value)
        if several and any(re.fullmatch(r"0\d\d", part) for part in several[2].split(",")):
            raise ConfigError(
                f"--set {text}: a comma separates the values to try, so write 5000 and not 5,000"
            )
        values = [several[1] + part.strip() for part in several[2].split(",")] if several else [value]
        key = name.lower() if "." not in name else name[: name.rindex(".")] + name[name.rindex(".") :].lower()
        settings.setdefault(key, []).extend(f"{name}={value.strip()}" for value in values)
    choices = (
        options.nodes or [None],
        _alternatives(options.remove_nodes),
        _alternatives(options.add_nodes),
        list(product(*settings.values())),
        options.load or [""],
    )
    if (total := math.prod(map(len, choices))) > _MOST_TRIALS:
        raise ConfigError(f"these values make {total:,} combinations; give at most {_MOST_TRIALS} at a time")
    return list(dict.fromkeys(WhatIf(*choice) for choice in product(*choices)))


def _alternatives(texts: Sequence[str]) -> list[str]:
    """`1,2:ga01` and `1:ga01,2:ga01` are two each, but a list of nodes such as `ga01,ga02` is one."""
    found = []
    for text in (text.replace(" ", "") for text in texts):
        if counts := re.fullmatch(r"([\d,]+):([^:]+)", text):
            found += [f"{count}:{counts[2]}" for count in counts[1].split(",")]
        else:
            found += re.split(r",(?=\d+:)", text)
    return found or [""]


def unknown_name(what: str, name: str, known: Collection[str]) -> ConfigError:
    close = [one for one in sorted(known) if one.lower().endswith((f"/{name.lower()}", f":{name.lower()}"))]
    close = close or difflib.get_close_matches(name, list(known), 1)
    hint = f"; there are {listed(sorted(known), 12)}" if known else ""
    if close:
        hint = f"; did you mean {close[0]}?"
    return ConfigError(f"there is no {what} {name!r}{hint}")
