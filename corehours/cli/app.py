"""The top-level command and its help. This module imports nothing slow, so that --help is quick."""

import os
import signal
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from corehours.core.urls import refuse_url

_SECTIONS = {
    "Set up and run": "demo init collector run ui portal plugins",
    "Usage and scheduling": "usage job advice fairshare promises reservations access replay report sql",
    "Costs and billing": "cost prices hcs charges statement budgets allocations reconcile close mail",
    "Look after the data": "status validate forget erase verify backup export",
}


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        """If the output is closed early, as by `| head`, exits with SIGPIPE's code like other programs."""
        try:
            try:
                return super().invoke(ctx)
            finally:
                sys.stdout.flush()
        except typer.BadParameter as error:
            error.message = error.message.removeprefix("Value error, ")
            raise
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes once more.
            raise typer.Exit(128 + signal.SIGPIPE) from None

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        """Lists the commands by purpose, each with the whole first sentence of its help."""
        sections = {title: names.split() for title, names in _SECTIONS.items()}
        others = [name for name in self.commands if not any(name in names for names in sections.values())]
        width = max(map(len, self.commands))
        for title, names in (sections | ({"More": others} if others else {})).items():
            with formatter.section(title):
                formatter.write_dl(
                    [(n.ljust(width), self.commands[n].get_short_help_str(200)) for n in names]
                )


app = typer.Typer(
    name="corehours",
    cls=_Commands,
    help="Nightly HPC accounting: usage, fair share, reservations and cloud cost from scheduler logs.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"corehours {version('corehours')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    pass


def option(metavar: str, text: str, *names: str, **more: Any) -> Any:
    """An option that takes a value. Without `names`, it is named after its parameter."""
    if metavar in ("FILE", "DIR", "FOLDER", "PATH"):
        more.setdefault("callback", local_path)
    return typer.Option(*names, metavar=metavar, help=text, **more)


def local_path(value: Any) -> Any:
    """The callback of every option and argument that names a file or a folder to write."""
    try:
        for path in value if isinstance(value, list) else [value]:
            refuse_url(path or "")
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None
    return value
