"""Ads as lines of `Name = value`, each ended by a banner in history files and by a blank line in `-long`."""

import re
from collections.abc import Iterator
from dataclasses import replace
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.plugins import LABEL, Batch, Chunk, LineReader, lines_of
from corehours.readers.htcondor.classads import AdReader, Ads

_NAME = re.compile(r"[ \t]*([A-Za-z_][\w.]*|'[^']+')[ \t]*")
_ASSIGNMENT = re.compile(r"^([A-Za-z_]\w*) ?= ?\S", re.MULTILINE)
_BANNER = r"^\*\*\* (?P<epochadtype>[A-Z]+) (?:.*\bCurrentTime ?= ?(?P<epochwritedate>\d{10}))?"
_LABEL_LINE = re.compile(rb"###(?<![^\n]###) [^\n]*\n")
# An ad that repeats so many names is the beginning of one ad and then another.
_REPEATS_OF_TWO_ADS = 3
_UNFINISHED = (
    "the last ad is unfinished, so it will be read when it is complete. If the file is still being "
    "written, no action is needed"
)


class _Line(IntEnum):
    ATTRIBUTE = 0
    BLANK = 1
    BANNER = 2
    COMMENT = 3
    OTHER = 4


class _Lines(NamedTuple):
    texts: pa.Array
    kinds: np.ndarray
    names: dict[str, int]
    # For each line the code of its name, and the place of its value in `pieces`.
    codes: np.ndarray
    places: np.ndarray
    pieces: pa.Array


class LongSyntax(AdReader, LineReader):
    @classmethod
    def recognises(cls, head: str) -> bool:
        first = [line for line in head.split("\n", 60)[:60] if line and not line.startswith(("#", "*", "--"))]
        # A text that only quotes an ad is none.
        is_ads = sum(bool(_ASSIGNMENT.match(line)) for line in first) >= 0.8 * len(first)
        return is_ads and cls.is_own_kind({name.lower() for name in set(_ASSIGNMENT.findall(head))})

    def boundary(self, data: bytes) -> int:
        end = 0
        for opening in (b"\n***", b"\n\n", b"\n### "):
            if (found := data.rfind(opening, max(end - 1, 0))) >= 0:
                end = data.index(b"\n", found + 1) + 1
        return end

    def is_whole(self, last_line: bytes) -> bool:
        """`parse` judges the line together with its ad."""
        return not last_line.startswith(b"#")

    def parse(self, chunk: Chunk) -> Batch:
        batch = Batch()
        for label, output in outputs_of(chunk):
            if label:
                self.begin_output(int(label[1]), label[2], batch)
            if output.data:
                self.read_ads(self._ads(output, batch), batch)
        if chunk.is_last:
            self.end_output(batch)
        return batch

    def _ads(self, chunk: Chunk, batch: Batch) -> Ads:
        lines = _split(chunk.data)
        kinds, count = lines.kinds, len(lines.kinds)
        is_end = (kinds == _Line.BLANK) | (kinds == _Line.BANNER)
        rows = np.flatnonzero(kinds == _Line.ATTRIBUTE)
        opens = np.diff(np.cumsum(is_end)[rows], prepend=-1) > 0
        owners, firsts = np.cumsum(opens) - 1, rows[opens]
        all_ends = np.append(np.flatnonzero(is_end), count)
        ends = all_ends[np.searchsorted(all_ends, firsts)]
        has_banner = np.append(kinds, _Line.OTHER)[ends] == _Line.BANNER
        self.state["has_banners"] = self.state.get("has_banners") or bool(has_banner.any())

        is_sound = np.ones(len(firsts), bool)
        others = np.flatnonzero(kinds == _Line.OTHER)
        if len(ends) and ends[-1] == count:
            self.state["is_damaged"] = True
            if self._is_unfinished(lines, firsts[-1], chunk.is_cut):
                is_sound[-1], others = False, others[others < firsts[-1]]
                batch.records += 1
                batch.skip("unfinished last ad")
                batch.warn(_UNFINISHED, chunk.first_line + firsts[-1])
        for row in others.tolist():
            reason = "the line is not of the form Name = value"
            self.reject(chunk.first_line + row, reason, batch, lines.texts[row].as_py())

        for ad in _run_together(owners, lines.codes[rows], is_sound).tolist():
            if has_banner[ad]:
                self.reject(
                    chunk.first_line + firsts[ad], "the ad is cut short, and another follows it", batch
                )
                firsts[ad] = _start_of_last_ad(lines, firsts[ad], ends[ad])
            else:
                reason = "several ads follow one another here with no blank line or banner between them"
                self.reject(chunk.first_line + firsts[ad], reason, batch)
                is_sound[ad] = False
        for hole in chunk.holes:
            row = hole - chunk.first_line
            self.state["is_damaged"] = True
            for ad in np.flatnonzero(is_sound & (firsts < row) & (row <= ends)).tolist():
                self.reject(
                    chunk.first_line + firsts[ad], "part of the ad is lost in a block of NUL bytes", batch
                )
                is_sound[ad] = False

        is_read = np.array([*map(self.is_read, lines.names), False])
        kept = is_read[lines.codes[rows]] & (rows >= firsts[owners])
        values = pc.ascii_trim_whitespace(lines.pieces.take(lines.places[rows[kept]]))
        ads = Ads(chunk.first_line + firsts, lines.names, owners[kept], lines.codes[rows[kept]], values)
        banners = lines.texts.take(pa.array(ends, mask=~has_banner))
        return _with_banners(ads, banners).only(is_sound)

    def _is_unfinished(self, lines: _Lines, first: int, is_cut: bool) -> bool:
        """Nothing follows this ad, which is as it should be in a file for one job."""
        names = list(lines.names)
        own = [names[code] for code in lines.codes[first:][lines.kinds[first:] == _Line.ATTRIBUTE]]
        if self.state["has_banners"] or ("condorplatform" in own and self.late_attribute not in own):
            return True
        may_matter = lines.kinds[-1] != _Line.ATTRIBUTE or self.is_read(own[-1])
        return is_cut and may_matter and not re.search(r'= *".*"\s*$', lines.texts[-1].as_py())


def outputs_of(chunk: Chunk) -> Iterator[tuple[re.Match[str] | None, Chunk]]:
    """Cuts a chunk at its labels, and gives each part with the label above it."""
    label, start, line = None, 0, chunk.first_line
    for found in _LABEL_LINE.finditer(chunk.data):
        if following := LABEL.match(found[0].decode()):
            data = chunk.data[start : found.start()]
            end = line + data.count(b"\n")
            yield label, Chunk(data, line, holes=[hole for hole in chunk.holes if line <= hole <= end])
            label, start, line = following, found.end(), end + 1
    holes = [hole for hole in chunk.holes if hole >= line]
    yield label, chunk._replace(data=chunk.data[start:], first_line=line, holes=holes)


def _split(data: bytes) -> _Lines:
    texts = lines_of(data)
    halves = pc.split_pattern(texts, "=", max_splits=1)
    offsets, pieces = halves.offsets.to_numpy(), halves.flatten()
    beginnings = pieces.take(offsets[:-1]).dictionary_encode()
    names: dict[str, int] = {}
    kinds, codes = [], []
    for text in beginnings.dictionary.to_pylist():
        name = _NAME.fullmatch(text)
        kinds.append(_Line.ATTRIBUTE if name else _kind_of(text))
        codes.append(names.setdefault(name[1].lower(), len(names)) if name else -1)
    index = beginnings.indices.to_numpy()
    by_line, has_value = np.array(kinds, np.int8)[index], np.diff(offsets) == 2
    by_line[np.where(has_value, by_line == _Line.BLANK, by_line == _Line.ATTRIBUTE)] = _Line.OTHER
    return _Lines(texts, by_line, names, np.array(codes)[index], offsets[:-1] + 1, pieces)


def _kind_of(text: str) -> _Line:
    if text.startswith("***"):
        return _Line.BANNER
    if text.startswith(("#", "-- Schedd:", "-- Submitter:")):
        return _Line.COMMENT
    return _Line.OTHER if text.strip(" \t\x1a") else _Line.BLANK


def _run_together(owners: np.ndarray, codes: np.ndarray, is_sound: np.ndarray) -> np.ndarray:
    pairs = np.sort(owners << 32 | codes)
    repeats = np.bincount(pairs[1:][pairs[1:] == pairs[:-1]] >> 32, minlength=len(is_sound))
    return np.flatnonzero(is_sound & (repeats >= _REPEATS_OF_TWO_ADS))


def _start_of_last_ad(lines: _Lines, first: int, end: int) -> int:
    """Goes back from the end until a name comes again."""
    seen, start = set(), end
    for row in range(end - 1, first - 1, -1):
        if lines.kinds[row] == _Line.ATTRIBUTE:
            if lines.codes[row] in seen:
                break
            seen.add(lines.codes[row])
            start = row
    return start


def _with_banners(ads: Ads, banners: pa.Array) -> Ads:
    """Older releases have the kind and the time of an epoch ad only in its banner."""
    kind, time = pc.extract_regex(banners, _BANNER).flatten()
    given = {
        "epochadtype": pc.binary_join_element_wise('"', kind, '"', ""),
        "epochwritedate": pc.if_else(pc.equal(time, ""), None, time),
    }
    for name, values in given.items():
        if len(owners := np.flatnonzero(values.is_valid().to_numpy(zero_copy_only=False))):
            names = {name: len(ads.names)} | ads.names
            ads = replace(
                ads,
                names=names,
                owners=np.concatenate([owners, ads.owners]),
                codes=np.concatenate([np.full(len(owners), names[name]), ads.codes]),
                values=pa.concat_arrays([values.drop_null(), ads.values]),
            )
    return ads
