"""A file's content, however it was saved."""

from pathlib import Path
from typing import BinaryIO

from corehours.core.errors import InputError
from corehours.core.settings.reading import Limits
from corehours.core.streams import without_first
from corehours.readers.tables.workbook import first_sheet_as_csv
from corehours.readers.text import file_blocks, normalise, text_opener


def open_bytes(path: Path, offset: int = 0) -> BinaryIO:
    """Decompressed, and as UTF-8 if it was UTF-16."""
    limits = Limits()
    return text_opener(lambda start: without_first(file_blocks(path, limits), start), limits)(offset)


def read_text(path: Path) -> str:
    if path.suffix.lower() in (".xls", ".ods"):
        raise InputError("this kind of workbook is not read; save it as .xlsx or CSV")
    if path.suffix.lower() == ".xlsx":
        data = b"".join(first_sheet_as_csv(file_blocks(path, Limits()), Limits()))
    else:
        with open_bytes(path) as stream:
            data = stream.read()
    return normalise(data).decode().replace("\xa0", " ")
