"""Replaces whole names in text. Erasing bob leaves bobby, bob2, bob_x, bob.smith and jim-bob as they are."""

import re
from collections.abc import Mapping
from itertools import groupby

_LETTER = rb"[\w\x80-\xff]"
_BEFORE = rb"(?:(?<!%s)(?<!%s[.-])|(?<=\\[nrt]))" % (_LETTER, _LETTER)
_AFTER = rb"(?![.-]?%s)" % _LETTER
_PATH_LETTER = rb"[0-9A-Za-z\x80-\xff]"


def _any_of(names: list[bytes]) -> bytes:
    """Sorted names as a tree, longer ones first. A flat list of thousands would be tried at every byte."""
    if len(names) == 1:
        return re.escape(names[0])
    groups = groupby(names, lambda name: name[:1])
    branches = [re.escape(first) + _any_of([name[1:] for name in own]) for first, own in groups]
    return b"(?:%s)" % b"|".join(reversed(branches))


class Renaming:
    """In a path, a name also counts if it is only part of a file's name, as in qconf_suser_bob.txt."""

    def __init__(self, new_names: Mapping[bytes, bytes], in_paths: bool = False) -> None:
        self.new_names = new_names
        names = _any_of(sorted(new_names)) if new_names else b"(?!)"
        before, after = (
            (b"(?<!%s)" % _PATH_LETTER, b"(?!%s)" % _PATH_LETTER) if in_paths else (_BEFORE, _AFTER)
        )
        # The plain search is much faster, and rules out most lines.
        self._anywhere, self._whole = re.compile(names), re.compile(b"%s(?:%s)%s" % (before, names, after))

    def of_bytes(self, data: bytes) -> bytes:
        if not self._anywhere.search(data):
            return data
        return self._whole.sub(lambda found: self.new_names[found[0]], data)

    def of(self, text: str) -> str:
        return self.of_bytes(text.encode(errors="surrogateescape")).decode(errors="surrogateescape")
