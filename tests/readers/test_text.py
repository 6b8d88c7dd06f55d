"""Bytes become the same text wherever a block or a chunk ends."""

import json

import pytest

from corehours.accounting.jobs.direct import read_file
from corehours.readers.driver import Checkpoint, file_source, read_batches
from corehours.readers.registry import recognise
from corehours.readers.text import normalise, read_text, utf8_blocks
from tests.support.job_csv import JOB, csv_of, saved
from tests.support.reading import outcome, read_in_chunks

MIXED = "\ufeff日本語 józef\n".encode() + "Müller 5 €\n".encode("cp1252") + b"\x81\xe9\n" + "😀".encode()
TEXT = "日本語 józef\nMüller 5 €\n\x81é\n😀"


@pytest.mark.parametrize("size", [1, 2, 5, 1000])
def test_mixed_encodings_in_blocks_of_any_size(size):
    blocks = (MIXED[start : start + size] for start in range(0, len(MIXED), size))
    assert b"".join(utf8_blocks(blocks, 100)).decode() == TEXT


def test_mixed_encodings_line_by_line():
    assert b"".join(map(normalise, MIXED.splitlines(keepends=True))).decode() == TEXT


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le"])
@pytest.mark.parametrize("text", ["", "x" * 2046 + "😀 Жук\n"], ids=["empty", "cut by the first block"])
def test_a_byte_order_mark_names_the_encoding(tmp_path, caplog, encoding, text):
    assert read_text(saved(tmp_path, f"\ufeff{text}".encode(encoding))) == text
    assert not caplog.records


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_without_a_mark_keeps_cyrillic_names(tmp_path, encoding):
    # One of the bytes of Њ is a line feed, and one of Ѐ's is NUL.
    text = csv_of({"user_name": "Жуков"}, {"user_name": "Њѐгош Ѐ"})
    path = saved(tmp_path, text.encode(encoding))
    assert read_text(path) == text
    assert read_file(path, validate=False).table()["user_name"].to_pylist() == ["Жуков", "Њѐгош Ѐ"]


@pytest.mark.parametrize("padding", [1, 2, 3, 4, 5000])
def test_nuls_at_the_start_of_a_log_do_not_make_it_utf16(tmp_path, padding):
    assert read_text(saved(tmp_path, b"\0" * padding + "job Жук\n".encode())) == "job Жук\n"


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_without_a_mark_resumes_from_a_checkpoint_of_the_first_release(tmp_path, encoding):
    path = saved(tmp_path, csv_of({}, {}, {}).encode(encoding))
    # That release counted the offset in the text as UTF-8.
    start = Checkpoint(len(csv_of({}, {})), 4, json.dumps({"line": 4, "delimiter": ",", "titles": list(JOB)}))
    source = file_source(path)
    rows, rejected, _ = outcome(batch for batch, _ in read_batches(recognise(source), source, start))
    assert (rows, rejected) == ([row for row in read_in_chunks(path, 2**20)[0] if '"job_id": "3"' in row], [])
    assert len(rows) == 1
