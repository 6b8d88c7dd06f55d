"""Turns the bytes of an input file into text."""

import logging
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bs4.dammit import UnicodeDammit

# The library logs a warning whenever the text is empty, as it is for a byte-order mark alone.
logging.getLogger("bs4.dammit").setLevel(logging.ERROR)


def decode(data: bytes) -> "UnicodeDammit":
    """Decodes by the byte-order mark, or else with the first of these encodings that fits."""
    from bs4.dammit import UnicodeDammit

    return UnicodeDammit(data, user_encodings=["utf-8", "windows-1252", "latin-1"])


def as_text(data: bytes) -> str:
    # Importing bs4 takes a tenth of a second, which is not worth spending on ASCII.
    return data.decode() if data.isascii() else decode(data).unicode_markup or ""
