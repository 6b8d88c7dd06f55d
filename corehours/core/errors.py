"""Errors that reach users as a message, never as a traceback."""

from pathlib import Path


class CorehoursError(Exception):
    """A step failed for a reason that the user can act on."""

    exit_code = 1


class ConfigError(CorehoursError):
    """A wrong call or a mistake in corehours.toml."""

    exit_code = 2


class InputError(CorehoursError):
    """A whole file is refused. Whoever opened the file adds its name with `in_file`."""

    def __init__(self, cause: str, line: int | None = None, file: str | None = None) -> None:
        super().__init__(cause, line, file)
        self.cause = cause
        self.line = line
        self.file = file

    def in_file(self, file: str) -> "InputError":
        return InputError(self.cause, self.line, file)

    def __str__(self) -> str:
        place = ", ".join(part for part in (self.file, self.line and f"line {self.line}") if part)
        return f"{place}: {self.cause}" if place else self.cause


def limit_error(cause: str, setting: str, line: int | None = None) -> InputError:
    return InputError(f"{cause}; if that is right, raise {setting} under [limits] in corehours.toml", line)


def with_remedy(cause: str, remedy: str) -> str:
    """Adds a general remedy, unless the cause goes on to give its own after a semicolon or a full stop."""
    return cause if "; " in cause or ". " in cause else f"{cause}; {remedy}"


class IngestNeeded(CorehoursError):
    """Tables cannot be built until the site's files have been read."""


class DamagedFile(CorehoursError):
    """A file of the warehouse that can be rebuilt is not as it was written."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.path = path

    def __str__(self) -> str:
        return f"{self.path} is missing or damaged; `corehours run` rebuilds it"
