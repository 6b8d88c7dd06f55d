"""What is known of a scheduler's commands apart from their formats: their names, and how they fail."""

import re
from typing import ClassVar

from corehours.readers.base import Batch, Reader

_FAILED = (
    "the command failed, so records may be missing. Its error message is in the table rejected_records. "
    "Run the command again"
)
NO_OUTPUT = (
    "there is no output below this ### line, so the command failed and records may be missing. Run the "
    "command again"
)
# What a shell prints when a signal has ended a command.
KILLED = ("Killed", "Terminated", "Segmentation fault")


def error_lines(names: str, *messages: str) -> re.Pattern[str]:
    """Matches these messages, and those that say that one of the commands could not start or was killed."""
    common = (
        rf"(?:\S*sh|timeout|env|sudo|[\w./-]+: (?:line )?\d+): .*\b(?:{names})\b.*|ssh: .*",
        rf"\S*\b(?:{names}): (?:[Cc]ommand not found\.?|error while loading shared libraries: .*)",
        rf"(?:{'|'.join(KILLED)})(?: \(core dumped\))?",
    )
    return re.compile("|".join([*common, *messages]))


def report_error(message: str, line: int, batch: Batch) -> None:
    batch.add_rejected(line, f"the command reported an error: {message.strip()}", message)
    batch.warn(_FAILED, line)


class Commands(Reader):
    """Takes those files of a scheduler's commands in which no other reader finds anything.

    Such a file is read like any with labels, one output at a time, and so may later grow by good outputs.
    """

    is_snapshot = True
    # The commands' names, as alternatives of a regular expression.
    names: ClassVar[str]
    # Found in a label whose command prints something even if it has nothing to list.
    never_silent: ClassVar[re.Pattern[str]]

    @classmethod
    def recognises(cls, head: str) -> bool:
        is_error = cls.errors and any(map(cls.errors.fullmatch, head.lstrip().split("\n", 5)[:5]))
        return bool(is_error or re.search(rf"(?m)^### \d{{9,10}}\S*[ \t].*\b(?:{cls.names})\b", head))
