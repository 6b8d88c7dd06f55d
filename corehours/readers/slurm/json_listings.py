"""Opens what scontrol, sacctmgr and sshare print with --json: one list of entries, and notes about it."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from corehours.core.errors import InputError
from corehours.readers.base import Batch, Moment, is_plausible
from corehours.readers.slurm.splitting import is_no_record
from corehours.readers.snapshots import Lines, Snapshot

Row = dict[str, str]
# The last line of a document, or a document on one line.
LAST_LINE = r"\}|\{.*\}"
_NOTES = ("meta", "errors", "warnings", "last_update")
_KEY = re.compile(r'\s*[{,]\s*"(\w+)"\s*:\s*')
# Other programs' JSON has lists of these names too. An empty list is known by the note on the parser.
_OWN_KEYS = re.compile(
    r'"(?:data_parser|real_memory|billing_weights|core_count|LicenseName|shares_raw|shares_normalized'
    r'|grace_time|AccountingStorageTRES)"\s*:'
)
_DECODER = json.JSONDecoder()


class JsonListing(NamedTuple):
    # Each entry with its line, under the names and in the notation of the command's text.
    rows: list[tuple[int, Row]]
    # When the controller answered, if it says so.
    time: float | None


def listing_name(head: str) -> str | None:
    """Such as `nodes`. Slurm 23.02 puts its notes before the list, and writes `QOS`."""
    if not (opening := re.search(r"(?m)^\s*\{", head[:4096])) or not _OWN_KEYS.search(head):
        return None
    if not all(map(is_no_record, head[: opening.start()].split("\n"))):
        return None
    position = opening.start()
    with suppress(ValueError, RecursionError):
        while key := _KEY.match(head, position):
            if key[1] not in _NOTES:
                return key[1].lower()
            position = _DECODER.raw_decode(head, key.end())[1]
    return None


def is_json(lines: Lines) -> bool:
    return next((text for _, text in lines if not is_no_record(text)), "").lstrip().startswith("{")


def field(entry: Any, path: str) -> Any:
    """The value at a path such as `max/jobs`, or None if this version lacks it.

    A number may be wrapped in `set`, `infinite` and `number`. One that is not set or infinite is "".
    """
    for key in path.split("/"):
        entry = entry.get(key) if isinstance(entry, dict) else None
    if isinstance(entry, dict) and "number" in entry:
        return entry["number"] if entry.get("set", True) and not entry.get("infinite") else ""
    # With the flag +complex, there are no wrappers.
    return "" if entry in ("Infinity", "NaN") else entry


def read_listing(lines: Lines, name: str, as_rows: Callable[[Any], list[Row]]) -> JsonListing:
    """`as_rows` is given the document, with its keys in lower case. Raises InputError."""
    lines = [(number, text) for number, text in lines if text[:1] in ' "{}' or not is_no_record(text)]
    first = next(number for number, text in lines if text.strip())
    try:
        document = {key.lower(): value for key, value in json.loads("\n".join(t for _, t in lines)).items()}
        if document.get("errors") and not (field(document, f"{name}/{name}") or document.get(name)):
            error = document["errors"][-1]
            raise InputError(f"the command reported an error: {error.get('description') or error}", first)
        rows = as_rows(document)
        time = field(document, "last_update") or field(document, "slurm_conf_meta/LastUpdate") or 0
        return JsonListing([*zip(_lines_of(len(rows), lines), rows, strict=True)], _if_plausible(time))
    except json.JSONDecodeError as error:
        cause = (
            f"it is not one whole document of JSON ({error.msg}), so it may be cut short or joined to another"
        )
        raise InputError(cause, lines[error.lineno - 1][0]) from None
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError) as error:
        raise InputError(f"it is not what Slurm prints for {name} with --json ({error!r})", first) from None


def snapshot_rows(
    snapshot: Snapshot, name: str, as_rows: Callable[[Any], list[Row]], batch: Batch
) -> tuple[list[tuple[int, Row]] | None, Moment]:
    """The rows, or None if the snapshot is rejected, and its time. A file that holds no other is refused."""
    try:
        rows, time = read_listing(snapshot.lines, name, as_rows)
    except InputError as error:
        if snapshot.command is None and not snapshot.is_partial:
            raise
        batch.add_rejected(error.line or snapshot.first_line, error.cause)
        return None, snapshot.taken
    if time is None or not snapshot.taken.is_estimate:
        return rows, snapshot.taken
    batch.vouch_for(time)
    return rows, Moment(time, False)


def _if_plausible(time: float) -> float | None:
    return time if is_plausible(time) else None


def _lines_of(count: int, lines: Lines) -> list[int]:
    """Slurm opens each entry on a line of its own. Otherwise, all get the document's first line."""
    openings = [(number, text) for number, text in lines[1:] if text.endswith(" {") and text.strip() == "{"]
    numbers = [number for number, text in openings if text == openings[0][1]]
    return numbers[:count] if len(numbers) >= count else [lines[0][0]] * count
