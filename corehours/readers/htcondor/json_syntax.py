"""Ads as JSON: an array from `-json`, and an object on each line from `-jsonl`."""

import json
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa

from corehours.plugins import Batch, Chunk, DocumentReader, LineReader, json_members
from corehours.readers.htcondor.classads import AdReader, Ads
from corehours.readers.htcondor.long_syntax import outputs_of

_KEY = re.compile(r'"(\w+)"\s*:')
_ARRAY = re.compile(r"(?:#.*\n|\s)*\[\s*\{")
_OBJECT_LINE = re.compile(r'(?:#.*\n|\s)*\{ *"')
_ADS_IN_A_BATCH = 2000
_NO_OBJECT = "it is not a JSON object"


class JsonSyntax(AdReader, DocumentReader):
    @classmethod
    def recognises(cls, head: str) -> bool:
        return bool(_ARRAY.match(head)) and cls.is_own_kind(_names(head))

    def read(self) -> Iterator[Batch]:
        self.state = {}
        batch, held = Batch(), list[tuple[int, dict[str, Any]]]()
        for member in json_members(self.source, ""):
            is_next_output = member.label_time not in (None, self.state.get("time"))
            if held and (is_next_output or len(held) >= _ADS_IN_A_BATCH):
                self.read_ads(_as_ads(self, held), batch)
                yield batch
                batch, held = Batch(), []
            if is_next_output:
                self.begin_output(member.label_time, member.command, batch)
            if isinstance(member.value, dict):
                held.append((member.line, member.value))
            else:
                self.reject(member.line, member.fault or _NO_OBJECT, batch, member.text)
        self.read_ads(_as_ads(self, held), batch)
        self.end_output(batch)
        yield batch


class JsonLinesSyntax(AdReader, LineReader):
    @classmethod
    def recognises(cls, head: str) -> bool:
        return bool(_OBJECT_LINE.match(head)) and cls.is_own_kind(_names(head))

    def is_whole(self, last_line: bytes) -> bool:
        return isinstance(_decoded(last_line.decode()), dict)

    def parse(self, chunk: Chunk) -> Batch:
        batch = Batch()
        for label, output in outputs_of(chunk):
            if label:
                self.begin_output(int(label[1]), label[2], batch)
            objects = []
            for number, line in output.lines():
                if isinstance(value := _decoded(line), dict):
                    objects.append((number, value))
                elif line.strip() and not line.startswith("#"):
                    self.reject(number, _NO_OBJECT, batch)
            self.read_ads(_as_ads(self, objects), batch)
        if chunk.is_last:
            self.end_output(batch)
        return batch


def _names(head: str) -> set[str]:
    return {name.lower() for name in set(_KEY.findall(head))}


def _decoded(line: str) -> Any:
    try:
        return json.loads(line, strict=False)
    except (ValueError, RecursionError):
        return None


def _as_ads(reader: AdReader, objects: Sequence[tuple[int, dict[str, Any]]]) -> Ads:
    names: dict[str, int] = {}

    @lru_cache(None)
    def code_of(key: str) -> int | None:
        return names.setdefault(key.lower(), len(names)) if reader.is_read(key.lower()) else None

    owners, codes, values = [], [], []
    for index, (_, ad) in enumerate(objects):
        for key, value in ad.items():
            if (code := code_of(key)) is not None:
                owners.append(index)
                codes.append(code)
                values.append(_as_written(value))
    lines = np.array([line for line, _ in objects], np.int64)
    return Ads(lines, names, np.array(owners, np.int64), np.array(codes), pa.array(values, pa.string()))


def _as_written(value: Any) -> str:
    """In the syntax of `-long`."""
    if isinstance(value, str):
        # Half a surrogate pair is valid JSON, but no valid text.
        value = value.encode(errors="replace").decode()
        if value.startswith("/Expr(") and value.endswith(")/"):
            return str(value[6:-2])
        return '"{}"'.format(value.replace('"', '\\"'))
    if isinstance(value, dict):
        return "[ {} ]".format("; ".join(f"{key} = {_as_written(own)}" for key, own in value.items()))
    return "undefined" if value is None else str(value).lower()
