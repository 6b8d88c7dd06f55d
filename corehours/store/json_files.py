"""The store's JSON files. Each begins with a checksum of the rest, and is replaced in one step."""

import hashlib
import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from corehours.core.errors import CorehoursError, DamagedFile
from corehours.core.files import replacing

FORMAT_VERSION = 2
_CHECKSUM = re.compile(rb'\{"checksum": "(.{32})", ', re.DOTALL)
_PRESENT_VERSION = b'"format_version": %d,' % FORMAT_VERSION
Result = TypeVar("Result")
# By function and name: the last file and bytes that it was given, and its result.
_converted: dict[Any, tuple[tuple[Path, bytes], Any]] = {}


def _checksum(data: bytes) -> bytes:
    return hashlib.sha256(data).hexdigest()[:32].encode()


def read_json(path: Path) -> dict[str, Any]:
    """Empty if there is no such file."""
    try:
        return _parsed(path, path.read_bytes())
    except FileNotFoundError:
        return {}


def read_converted(path: Path, convert: Callable[[Path, dict[str, Any]], Result]) -> Result:
    """For long lists that a run asks for often. The same bytes give the same objects: do not change them."""
    try:
        data = path.read_bytes()
    except FileNotFoundError:
        return convert(path, {})
    if not (last := _converted.get((convert, path.name))) or last[0] != (path, data):
        last = _converted[convert, path.name] = (path, data), convert(path, _parsed(path, data))
    result: Result = last[1]
    return result


def require_sound(path: Path) -> None:
    """Raises what `read_json` would, but does not parse a file that its checksum vouches for."""
    data = path.read_bytes()
    if not (stated := _CHECKSUM.match(data)) or not data.startswith(_PRESENT_VERSION, stated.end()):
        _parsed(path, data)
    elif stated[1] != _checksum(data[stated.end() :]):
        raise DamagedFile(path)


def _parsed(path: Path, data: bytes) -> dict[str, Any]:
    try:
        # Release 0.1.0 wrote no checksums.
        if (stated := _CHECKSUM.match(data)) and stated[1] != _checksum(data[stated.end() :]):
            raise DamagedFile(path)
        content: dict[str, Any] = json.loads(data)
        version = int(content["format_version"])
    except (ValueError, KeyError, TypeError):
        raise DamagedFile(path) from None
    if version > FORMAT_VERSION:
        raise CorehoursError(
            f"{path}: the store has format version {version}, but this corehours reads up to "
            f"{FORMAT_VERSION}. A newer corehours wrote it: upgrade to use this site. Nothing was changed."
        )
    return {key: value for key, value in content.items() if key != "checksum"}


def write_json(path: Path, content: dict[str, Any], mode: int = 0o666) -> None:
    rest = json.dumps({"format_version": FORMAT_VERSION, **content}).encode()[1:]
    with replacing(path) as partial:
        partial.touch(mode)
        partial.write_bytes(b'{"checksum": "%s", %s' % (_checksum(rest), rest))
