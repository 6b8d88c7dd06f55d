"""Finds and reads the files in a site's folder views/."""

import re
from pathlib import Path

from corehours.core.errors import ConfigError
from corehours.core.site import Site
from corehours.core.text import as_text

_LEADING_COMMENT = re.compile(r"\s*(?:--+(?P<line>[^\n]*)|/\*+(?P<block>.*?)\*+/)", re.DOTALL)


def view_files(site: Site) -> list[Path]:
    """Leaves out the hidden files, locks and backups that editors write. Some add .txt to every name."""
    paths = sorted((site.root / "views").glob("[!.#~]*"))
    return [path for path in paths if path.name.lower().endswith((".sql", ".sql.txt")) and not path.is_dir()]


def name_of(path: Path) -> str:
    """In lower case, since SQL's names ignore case."""
    return path.name.lower().removesuffix(".txt").removesuffix(".sql")


def read_sql(path: Path) -> str:
    try:
        return re.sub(r"\r\n?", "\n", as_text(path.read_bytes()))
    except OSError as error:
        raise ConfigError(
            f"{path}: {error.strerror}; check that it is a file and that you may read it"
        ) from None


def split_description(text: str) -> tuple[str, str]:
    """The words of the leading comments, and what follows them."""
    lines: list[str] = []
    position = 0
    while comment := _LEADING_COMMENT.match(text, position):
        lines += (comment["line"] or comment["block"] or "").split("\n")
        position = comment.end()
    return " ".join(word for line in lines for word in line.lstrip(" \t*").split()), text[position:].strip()
