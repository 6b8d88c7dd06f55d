"""Loads a user's policy from a Python file."""

import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from types import ModuleType

from corehours.core.errors import ConfigError, CorehoursError, InputError
from corehours.replay.config import text_of
from corehours.replay.policy import Policy


def load_policy(path: Path, class_name: str | None = None) -> Policy:
    """Runs the file anew for each replay, so that no state is left over from another."""
    module = sys.modules["corehours_policy"] = ModuleType("corehours_policy")
    module.__file__ = str(path)
    with users_code(path):
        exec(compile(text_of(path), path, "exec"), vars(module))
        classes = {
            name: found
            for name, found in vars(module).items()
            if isinstance(found, type) and issubclass(found, Policy) and found.__module__ == module.__name__
        }
        if not classes:
            raise ConfigError(
                f"{path} defines no subclass of corehours.Policy; docs/reference/replay.md has an example"
            )
        if class_name not in classes and (class_name or len(classes) > 1):
            raise ConfigError(f"{path} defines {', '.join(classes)}; name one as {path.name}:CLASS")
        return classes[class_name or next(iter(classes))]()


@contextmanager
def users_code(path: Path) -> Iterator[None]:
    """Sends what a user's code prints to standard error, and reports its errors by file and line."""
    try:
        with redirect_stdout(sys.stderr):
            yield
    except CorehoursError:
        raise
    except SyntaxError as error:
        raise InputError(f"{type(error).__name__}: {error.msg}", error.lineno, str(path)) from None
    except (Exception, SystemExit) as error:
        frames = reversed(traceback.extract_tb(error.__traceback__))
        line = next((frame.lineno for frame in frames if frame.filename == str(path)), None)
        raise InputError(f"{type(error).__name__}: {error}", line, str(path)) from None
