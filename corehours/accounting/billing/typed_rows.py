"""What reading one of the centre's billing files gave."""

from dataclasses import dataclass, field
from typing import Generic, TypeVar

from corehours.core.errors import InputError

Item = TypeVar("Item")


@dataclass
class TypedRows(Generic[Item]):
    rows: list[Item] = field(default_factory=list)
    problems: list[InputError] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def omissions(self) -> list[str]:
        """Everything in the file that was not read."""
        return [*self.warnings, *(f"{problem} (left out)" for problem in self.problems)]
