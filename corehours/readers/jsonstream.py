"""The members of one large array or object in a JSON file, one at a time and with their lines."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO, NamedTuple

import msgspec
import numpy as np

from corehours.core.errors import limit_error
from corehours.core.nesting import nesting_depth
from corehours.core.streams import BLOCK_BYTES, blocks_of, stream_of
from corehours.readers.base import Source
from corehours.readers.jsonshapes import shaped
from corehours.readers.snapshots import LABEL
from corehours.readers.text import utf8_blocks

_FILLER = re.compile(r"[\s,\x1a]*")
_NEXT_DOCUMENT = re.compile(r"\n(?=\{|### )")
_STRING_OR_BRACKET = re.compile(r'"(?>(?:[^"\\]++|\\.)*)"|[\[\]{}]', re.DOTALL)
_FIRST_KEY = re.compile(r'\{\s{0,256}"\w{1,64}"')
_COMMA = re.compile(r"\}[ \t\r\n]*,[ \t\r\n]*\Z")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_NESTING = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
_TEXT_CHARACTERS = 4000
# How often `_alike` may begin in one block. Each time costs a pass over the rest of the block.
_MOST_GUESSES = 4
FAILED = "the command reported an error"


class Member(NamedTuple):
    line: int
    # Its key, if it is a member of an object.
    name: str | None
    value: Any
    # The document's other top-level members, as far as they have been read.
    document: dict[str, Any]
    # The time of the last line `### <epoch> <command>` above.
    label_time: int | None
    # If it could not be read: the reason and the start of its text. Its value is None then.
    fault: str | None = None
    text: str | None = None
    # The command of that label.
    command: str | None = None


def members(
    source: Source,
    key: str,
    repair: Callable[[str], str] | None = None,
    shrink: Callable[[Any], Any] | None = None,
    errors_in: Callable[[str | dict[str, Any]], str | None] | None = None,
    numbers_as_text: bool = False,
    shape: type[msgspec.Struct] | None = None,
) -> Iterator[Member]:
    """What each top-level object holds under `key`, or the items of a top-level array.

    The file may hold several documents, with other lines between them. A member that is not valid JSON is
    tried again as `repair` rewrites its text, and otherwise comes with a fault; those after it are still
    read. A member larger than `max_line_bytes` is read piece by piece, and each item of its arrays is
    replaced by what `shrink` makes of it. `errors_in` is given each line between documents, and the other
    members of each document. The error of the command that it finds in them comes with the fault `FAILED`.
    With `numbers_as_text`, a number is given as it is written, so that 1.50 stays apart from 1.5.
    With a `shape`, each member is given as one of those, which is many times quicker. See `shaped`.
    """
    number = str if numbers_as_text else None
    decoder = json.JSONDecoder(strict=False, parse_float=number, parse_int=number, parse_constant=number)
    with source.open_at(0) as stream:
        blocks = utf8_blocks(blocks_of(stream), source.limits.max_line_bytes)
        yield from _Walker(stream_of(blocks), source, decoder, repair, shrink, shape).documents(
            key, errors_in or (lambda _: None)
        )


class _BrokenError(Exception):
    pass


class _Walker:
    def __init__(
        self,
        stream: BinaryIO,
        source: Source,
        decoder: json.JSONDecoder,
        repair: Callable[[str], str] | None,
        shrink: Callable[[Any], Any] | None,
        shape: type[msgspec.Struct] | None,
    ) -> None:
        self._stream, self._limits, self._repair, self._shrink = stream, source.limits, repair, shrink
        self._decoder, self._shape = decoder, shape
        self._guesses = 0
        self._text, self._at, self._line, self._is_at_end = "", 0, source.first_line, False
        self._indent: str | None = None
        self._document: dict[str, Any] = {}
        self._label_time: int | None = None
        self._command: str | None = None

    def documents(
        self, key: str, errors_in: Callable[[str | dict[str, Any]], str | None]
    ) -> Iterator[Member]:
        while opening := self._next():
            self._document, first_line = {}, self._line
            try:
                if opening == "{":
                    yield from self._top_object(key)
                    if failure := errors_in(self._document):
                        yield self._faulty(first_line, None, FAILED, failure)
                elif opening == "[" and re.match(r"\[\s*[{\]]", self._ahead(256)):
                    yield from self._members(1)
                else:
                    line = self._ahead(4096).partition("\n")[0]
                    if label := LABEL.match(line.rstrip()):
                        self._label_time, self._command = int(label[1]), label[2]
                    elif failure := errors_in(line.rstrip()):
                        yield self._faulty(first_line, None, FAILED, failure)
                    self._move(self._at + len(line))
            except _BrokenError as error:
                cause = f"{error}; the rest of this JSON document cannot be read"
                yield self._faulty(self._line, None, cause, self._ahead(_TEXT_CHARACTERS))
                self._skip_document()

    def _top_object(self, key: str) -> Iterator[Member]:
        for name in self._keys():
            if name == key and self._next() in ("[", "{"):
                yield from self._members(2)
            else:
                self._document[name or ""] = self._value(1)

    def _keys(self) -> Iterator[str | None]:
        """Moves to each value of the array or object that opens here, and yields its key, if any."""
        closing = "}" if self._next() == "{" else "]"
        self._move(self._at + 1)
        while (character := self._next()) != closing:
            if (
                not character
                or character == "#"
                or (character == "{" and self._indent == "" and closing == "}")
            ):
                raise _BrokenError("the JSON is cut short")
            yield self._key() if closing == "}" else None
        self._move(self._at + 1)

    def _key(self) -> str:
        indent, name = self._indent, self._value(0) if self._next() == '"' else None
        if name is None or self._next() != ":":
            raise _BrokenError("the JSON is not valid: a key was expected")
        self._move(self._at + 1)
        self._next()
        self._indent = indent
        return str(name)

    def _members(self, depth: int) -> Iterator[Member]:
        for name in self._keys():
            if self._shape and name is None and self._guesses < _MOST_GUESSES:
                yield from self._alike(self._shape, depth)
            line, indent = self._line, self._indent
            try:
                yield self._member(line, name, self._value(depth))
            except _BrokenError as error:
                if self._line != line or (end := self._end_of_broken(indent)) is None:
                    raise
                text = self._text[self._at : end]
                self._move(end)
                yield self._repaired(line, name, text, depth) or self._faulty(line, name, str(error), text)

    def _alike(self, shape: type[msgspec.Struct], depth: int) -> Iterator[Member]:
        """Decodes objects straight into their shape, and stops before the first that needs more care.

        msgspec must be told where each ends. A program writes the same text between any two, up to the first
        key, so that is the guess. Only a right guess gives valid JSON.
        """
        opening = _FIRST_KEY.match(self._text, self._at)
        before = opening and _COMMA.search(self._text, max(0, self._at - 256), self._at)
        if not opening or not before:
            return
        self._guesses += 1
        data, between = self._text[self._at :].encode(), (before[0] + opening[0]).encode()
        decode, start = msgspec.json.Decoder(shape).decode, 0
        # Further blocks stay bytes, since turning them into text and back would cost as much as decoding.
        while not _may_nest_deeper(data, self._limits.max_json_depth - depth):
            view, is_line_end = memoryview(data), np.frombuffer(data, np.uint8) == ord("\n")
            while (brace := data.find(between, start)) >= 0:
                try:
                    value = decode(view[start : brace + 1])
                except (ValueError, msgspec.DecodeError, RecursionError):
                    break
                yield Member(self._line, None, value, self._document, self._label_time, command=self._command)
                following = brace + len(before[0])
                self._line += int(np.count_nonzero(is_line_end[start:following]))
                start = following
            if brace >= 0 or not start:
                break
            data, start = data[start:] + self._bytes(BLOCK_BYTES), 0
        self._text, self._at = data[start:].decode(), 0

    def _repaired(self, line: int, name: str | None, text: str, depth: int) -> Member | None:
        if self._repair is None:
            return None
        try:
            value = self._checked(self._decoder.decode(self._repair(text)), text, depth)
        except (ValueError, RecursionError):
            return None
        return self._member(line, name, value)

    def _member(self, line: int, name: str | None, value: Any) -> Member:
        value = shaped(value, self._shape) if self._shape else value
        return Member(line, name, value, self._document, self._label_time, command=self._command)

    def _faulty(self, line: int, name: str | None, fault: str, text: str) -> Member:
        return Member(line, name, None, self._document, self._label_time, fault, text[:_TEXT_CHARACTERS])

    def _value(self, depth: int) -> Any:
        while True:
            try:
                value, end = self._decoder.raw_decode(self._text, self._at)
                # A number may go on in the next block.
                if end < len(self._text) - 2 or self._is_at_end:
                    value = self._checked(value, self._text[self._at : end], depth)
                    self._move(end)
                    return value
            except json.JSONDecodeError as error:
                is_cut = error.pos > len(self._text) - 16 or error.msg.startswith("Unterminated")
                if self._is_at_end and is_cut:
                    raise _BrokenError("the JSON is cut short") from None
                if not is_cut:
                    line = self._line + self._text.count("\n", self._at, error.pos)
                    raise _BrokenError(f"not valid JSON on line {line} ({error.msg})") from None
            except ValueError:
                raise _BrokenError("a number in the JSON is too long") from None
            except RecursionError:
                raise self._too_deep() from None
            if not self._grow():
                return self._in_pieces(depth)

    def _in_pieces(self, depth: int) -> Any:
        line, opening = self._line, self._next()
        if opening not in ("[", "{"):
            longest = self._limits.max_line_bytes
            raise limit_error(f"a JSON value is longer than {longest:,} bytes", "max_line_bytes", line)
        if depth >= self._limits.max_json_depth:
            raise self._too_deep()
        pieces = []
        for name in self._keys():
            value = self._value(depth + 1)
            pieces.append((name, self._shrink(value) if self._shrink and name is None else value))
            if len(pieces) > (most := self._limits.max_fields):
                raise limit_error(f"a JSON value has more than {most:,} members", "max_fields", line)
        return dict(pieces) if opening == "{" else [value for _, value in pieces]

    def _checked(self, value: Any, text: str, depth: int) -> Any:
        room = self._limits.max_json_depth - depth
        if _may_nest_deeper(text.encode(), room) and nesting_depth(value) > room:
            raise self._too_deep()
        if _SURROGATE.search(text):
            # Half a surrogate pair is valid JSON, but no valid text.
            return json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
        return value

    def _too_deep(self) -> Exception:
        cause = f"the JSON is nested more than {self._limits.max_json_depth} deep"
        return limit_error(cause, "max_json_depth", self._line)

    def _end_of_broken(self, indent: str | None) -> int | None:
        """Finds the end of an invalid member by its indentation, or in compact JSON by its brackets."""
        while True:
            if indent and self._ahead(3).replace("\r", "").startswith("{\n"):
                closing = re.compile(rf"\n(?:{indent}\}}|(?=\{{|### ))").search(self._text, self._at)
                if closing:
                    return closing.end() if closing[0].endswith("}") else None
            elif self._text[self._at : self._at + 1] in ("{", "["):
                depth = 0
                for token in _STRING_OR_BRACKET.finditer(self._text, self._at):
                    depth += {"[": 1, "{": 1, "]": -1, "}": -1}.get(token[0], 0)
                    if not depth:
                        return token.end()
            if self._is_at_end or not self._grow():
                return None

    def _skip_document(self) -> None:
        if self._indent == "" and self._ahead(1) in ("{", "#"):
            return
        while not (found := _NEXT_DOCUMENT.search(self._text, self._at)) and not self._is_at_end:
            self._move(max(self._at, len(self._text) - 8))
            self._read(BLOCK_BYTES)
        self._move(found.start() if found else len(self._text))

    def _next(self) -> str:
        """Passes blanks and commas, notes the indentation, and gives the next character, if any."""
        while True:
            filler = _FILLER.match(self._text, self._at)
            assert filler
            if "\n" in filler[0]:
                self._indent = filler[0].rpartition("\n")[2][:256]
            elif filler[0] and self._indent is not None:
                self._indent = self._indent + filler[0] if self._at == 0 and filler[0].isspace() else None
            self._move(filler.end(), keeps_indent=True)
            if self._at < len(self._text) or self._is_at_end:
                return self._text[self._at : self._at + 1]
            self._read(BLOCK_BYTES)

    def _ahead(self, characters: int) -> str:
        while len(self._text) - self._at < characters and not self._is_at_end:
            self._read(BLOCK_BYTES)
        return self._text[self._at : self._at + characters]

    def _move(self, to: int, keeps_indent: bool = False) -> None:
        self._line += self._text.count("\n", self._at, to)
        self._at = to
        if not keeps_indent:
            self._indent = None

    def _grow(self) -> bool:
        held = len(self._text) - self._at
        if held > self._limits.max_line_bytes:
            return False
        self._read(max(BLOCK_BYTES, held))
        return True

    def _read(self, size: int) -> None:
        self._text, self._at = self._text[self._at :] + self._bytes(size).decode(), 0

    def _bytes(self, size: int) -> bytes:
        """At least this many, unless the file ends. The last is ASCII, so that no character is cut."""
        pieces = [self._stream.read(size)]
        while not pieces[-1][-1:].isascii():
            pieces.append(self._stream.read(1))
        self._is_at_end, self._guesses = not pieces[0], 0
        return b"".join(pieces)


def _may_nest_deeper(data: bytes, room: int) -> bool:
    """Whether any part of the text opens more brackets than this. Those within strings count too."""
    steps = data.translate(_NESTING, _NOT_BRACKETS)
    if len(steps) <= room:
        return False
    depths = np.frombuffer(b"\0" + steps, np.int8).cumsum()
    return bool((depths - np.minimum.accumulate(depths)).max() > room)
