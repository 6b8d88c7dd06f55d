"""ClassAds as columns, and what a reader of them is, whichever syntax they were written in."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.plugins import Batch, Source, numbers
from corehours.readers.htcondor.commands import ERRORS

# Only a quote is escaped, so a string may end in a backslash.
_STRING = r'^"(?:[^"]|\\")*"$'


@dataclass(frozen=True)
class Ads:
    """Some attributes of some ads. `owners`, `codes` and `values` have an item for each attribute."""

    # The first line of each ad.
    lines: np.ndarray
    # In lower case, with their codes.
    names: dict[str, int]
    # The index of the attribute's ad.
    owners: np.ndarray
    codes: np.ndarray
    # As `-long` writes them.
    values: pa.Array

    def __len__(self) -> int:
        return len(self.lines)

    def raw(self, name: str) -> pa.Array:
        """Null where it is absent or undefined. If an ad has it twice, the later counts."""
        places = np.flatnonzero(self.codes == self.names.get(name, -1))
        index = np.full(len(self), -1)
        index[self.owners[places]] = places
        return self._defined.take(pa.array(index, mask=index < 0))

    @cached_property
    def _defined(self) -> pa.Array:
        return pc.if_else(pc.equal(pc.ascii_lower(self.values), "undefined"), None, self.values)

    def has(self, name: str) -> np.ndarray:
        return self.raw(name).is_valid().to_numpy(zero_copy_only=False)

    def number(self, name: str) -> np.ndarray:
        """An expression is NaN. Its value now would not be the one that it had at the match."""
        return numbers(self.raw(name))

    def text(self, name: str) -> pa.Array:
        """Null if it is empty, or no string."""
        values = self.raw(name)
        is_text = pc.and_(pc.match_substring_regex(values, _STRING), pc.not_equal(values, '""'))
        inner = pc.utf8_slice_codeunits(pc.if_else(is_text, values, None), 1, -1)
        return pc.replace_substring(inner, '\\"', '"')

    def is_true(self, name: str) -> np.ndarray:
        found = pc.is_in(pc.ascii_lower(self.raw(name)), pa.array(["true", "1"]))
        return found.to_numpy(zero_copy_only=False)

    def only(self, chosen: np.ndarray) -> "Ads":
        if chosen.all():
            return self
        kept = chosen[self.owners]
        owners = (np.cumsum(chosen) - 1)[self.owners[kept]]
        return Ads(self.lines[chosen], self.names, owners, self.codes[kept], self.values.filter(kept))


class AdReader(ABC):
    """A reader has two bases: one for its kind of ad, and one for its syntax."""

    scheduler = "htcondor"
    version: ClassVar[int] = 2
    errors: ClassVar[re.Pattern[str] | None] = ERRORS
    # HTCondor sorts an ad's attributes. Every ad of this kind has this one, after nearly all that are read.
    late_attribute: ClassVar[str]
    source: Source
    # It has the `time` and the `command` of the last label, and `is_damaged` if that output lacks something.
    state: dict[str, Any]

    @classmethod
    @abstractmethod
    def is_own_kind(cls, names: Collection[str]) -> bool:
        """Judges by the names of the attributes, in lower case."""

    @classmethod
    @abstractmethod
    def is_read(cls, name: str) -> bool: ...

    @abstractmethod
    def read_ads(self, ads: Ads, batch: Batch) -> None:
        """Is given ads of one output."""

    def end_output(self, batch: Batch) -> None:
        self.state.clear()

    def begin_output(self, time: int | None, command: str | None, batch: Batch) -> None:
        self.end_output(batch)
        self.state.update(time=time, command=command)

    def reject(self, line: int, reason: str, batch: Batch, text: str | None = None) -> None:
        if text and ERRORS.fullmatch(text):
            reason = f"the command reported an error: {text}"
        batch.add_rejected(line, reason, text)
        self.state["is_damaged"] = True
