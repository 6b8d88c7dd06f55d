"""What the readers of share trees, fair-share settings and the schedulers' own figures have in common."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

from corehours.core.errors import InputError
from corehours.core.notations.share_paths import MOST_SHARES, Entry, Node, tree_of
from corehours.readers.base import Batch, Chunk, Moment, Source, as_columns, is_plausible
from corehours.readers.snapshots import LABEL, Snapshot, SnapshotReader
from corehours.readers.text import HEAD_BYTES
from corehours.readers.times import clock_seconds

MOST_USAGE = 1e100


class Output:
    """One command's output, and the records that are made of it."""

    def __init__(self, snapshot: Snapshot, source: Source, batch: Batch) -> None:
        self.lines = [(number, line.rstrip()) for number, line in snapshot.lines if line.strip()]
        self.command = snapshot.command
        self.taken, self.is_partial = snapshot.taken, snapshot.is_partial
        self.line = self.lines[0][0] if self.lines else snapshot.first_line
        self.source = source
        self.warn = batch.warn
        self.rows: dict[str, list[dict[str, Any]]] = defaultdict(list)

    def dated(self, epoch: float) -> None:
        """Takes a time from inside the text, unless a label has given one."""
        if self.command is None:
            self.taken = Moment(epoch, False)

    def add(self, contract: str, **columns: Any) -> None:
        taken = {"time": float(self.taken.epoch), "time_is_estimate": self.taken.is_estimate}
        self.rows[contract].append({**taken, "source_line": self.line, **columns})

    def add_tree(self, entries: Sequence[Entry]) -> None:
        nodes = tree_of(entries)
        digest = hashlib.sha256(json.dumps(nodes).encode()).hexdigest()[:32]
        for node in nodes:
            columns = dict(zip(Node._fields, node, strict=True))
            self.add("share_node_records", digest=digest, is_partial=self.is_partial, **columns)

    def add_settings(self, section: str, values: Mapping[str, object], started: float | None = None) -> None:
        texts = {name: setting_text(value) for name, value in values.items()}
        settings = json.dumps(texts, sort_keys=True)
        columns = {"section": section, "settings": settings, "is_partial": self.is_partial}
        self.add("share_setting_records", started_time=started, **columns)


class OutputKind(NamedTuple):
    # It is called with the start of the output, without blank lines, and with its label's command.
    matches: Callable[[str, str], object]
    read: Callable[[Output], None]


class ShareReader(SnapshotReader):
    """Reads the outputs of several commands, each of which is one record that is kept or rejected whole."""

    kinds: ClassVar[tuple[OutputKind, ...]]

    @classmethod
    def recognises(cls, head: str) -> bool:
        outputs: list[tuple[str, list[str]]] = [("", [])]
        for line in head.split("\n"):
            if label := LABEL.match(line):
                outputs.append((label[2] or "", []))
            elif line.strip():
                outputs[-1][1].append(line.rstrip())
        return any(cls._kind("\n".join(lines), command) for command, lines in outputs)

    @classmethod
    def _kind(cls, text: str, command: str) -> OutputKind | None:
        return next((kind for kind in cls.kinds if kind.matches(text, command)), None)

    def parse(self, chunk: Chunk) -> Batch:
        self._rows: dict[str, list[dict[str, Any]]] = defaultdict(list)
        batch = Batch()
        for snapshot in self.snapshots(chunk, batch):
            self.read_snapshot(snapshot, batch)
        for contract, rows in self._rows.items():
            batch.keep(contract, as_columns(rows), records=0)
        return batch

    def read_snapshot(self, snapshot: Snapshot, batch: Batch) -> None:
        output = Output(snapshot, self.source, batch)
        kind = self._kind("\n".join(line for _, line in output.lines)[:HEAD_BYTES], snapshot.command or "")
        batch.records += 1
        if kind is None:
            batch.skip("output that says nothing of fair share")
            if any(not line.lstrip().startswith("#") for _, line in output.lines):
                batch.warn(
                    "the output that begins here is not in a format that corehours reads, so it was "
                    "skipped. If you do not need it, no action is needed",
                    output.line,
                )
            return
        try:
            if not output.taken.is_estimate and not is_plausible(output.taken.epoch):
                raise InputError(
                    f"the snapshot's time, {output.taken.epoch:.0f}, is not plausible", output.line
                )
            kind.read(output)
        except InputError as error:
            if snapshot.command is None and not snapshot.is_partial:
                raise
            # The file's other snapshots are still good, and one that breaks off may yet be finished.
            batch.reject(error.line or output.line, error.cause)
            return
        if not output.rows:
            batch.skip("output that says nothing of fair share")
            return
        batch.kept += 1
        for contract, rows in output.rows.items():
            self._rows[contract] += rows
        if not output.taken.is_estimate:
            batch.vouch_for(output.taken.epoch)


def starts_with(pattern: str) -> Callable[[str, str], object]:
    """Matches an output that begins with the pattern, after any comment lines."""
    compiled = re.compile(rf"(?>(?:[ \t]*#[^\n]*\n)*)(?:{pattern})")
    return lambda text, _command: compiled.match(text)


def setting_text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def quantity(text: str | None, what: str, line: int, most: float = MOST_SHARES) -> float:
    """Reads a number that is not negative."""
    try:
        if 0 <= (value := float(text or "")) <= most:
            return value
    except ValueError:
        pass
    raise InputError(f"{what} is {text or ''!r}, not a number from 0 to {most:g}", line)


def optional_quantity(text: str | None) -> float | None:
    try:
        return quantity(text, "", 0, MOST_USAGE)
    except InputError:
        return None


def seconds(text: str, what: str, line: int) -> float:
    """From `[[D-]H:]M:S` or plain seconds."""
    clock = clock_seconds(text)
    return quantity(text, what, line) if clock is None else clock
