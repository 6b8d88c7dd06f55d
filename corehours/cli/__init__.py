"""The `corehours` command. Each module in `commands` adds a subcommand."""

import codecs
import gc
import importlib
import io
import os
import pkgutil
import sys

import typer

from corehours.cli import commands
from corehours.cli.app import app
from corehours.cli.output import say
from corehours.cli.trouble import system_trouble
from corehours.core.errors import CorehoursError


def application() -> typer.Typer:
    for module in pkgutil.iter_modules(commands.__path__):
        importlib.import_module(f"{commands.__name__}.{module.name}")
    return app


def main(arguments: list[str] | None = None) -> None:
    # Importing Dagster and Great Expectations makes millions of objects, none of them garbage.
    gc.set_threshold(200_000, 20, 20)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Under cron the locale may be ASCII, but users' and jobs' names need not be.
        is_ascii = codecs.lookup(sys.stdout.encoding).name == "ascii"
        sys.stdout.reconfigure(encoding="utf-8" if is_ascii else None, errors="backslashreplace")
    try:
        application()(arguments, prog_name="corehours")
    except CorehoursError as error:
        _fail(str(error), error.exit_code)
    except Exception as error:
        if os.environ.get("COREHOURS_DEBUG") or not (cause := system_trouble(error)):
            raise
        _fail(cause, 1)
    finally:
        if arguments is None:
            gc.freeze()  # Otherwise Python would search all those objects for garbage as it exits.


def _fail(message: str, code: int) -> None:
    say(f"Error: {message}")
    sys.exit(code)
