"""The command groups and shared options. This module imports nothing slow, so that --help is quick."""

import os
import signal
import sys
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from corehours.cli.output import Format, say
from corehours.core.site import Site
from corehours.core.text import as_text

_SECTIONS = {
    "Set up and run": "demo init collector run ui",
    "Ask": "usage job fairshare promises reservations access replay report sql",
    "Money": "cost prices hcs statement budgets close",
    "Files": "status validate forget verify export",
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
export = typer.Typer(help="Write jobs or tables to a file for another tool.", no_args_is_help=True)
app.add_typer(export, name="export")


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


def _names_in(section: str, context: typer.Context) -> list[str]:
    try:
        data = Site.locate(context.params.get("site")).config_file.read_bytes()
        return list(tomllib.loads(as_text(data))[section])
    except (OSError, ValueError, KeyError, TypeError):
        return []


def cluster_names(context: typer.Context) -> list[str]:
    return _names_in("clusters", context)


def scenario_names(context: typer.Context) -> list[str]:
    return _names_in("scenarios", context) or ["default"]


def cluster_option(text: str) -> Any:
    return typer.Option("--cluster", metavar="NAME", help=text, autocompletion=cluster_names)


def completing(*words: str) -> Callable[[str], list[str]]:
    """Returns a completion function for an option that takes a comma-separated list of these words."""

    def complete(incomplete: str) -> list[str]:
        return [incomplete[: incomplete.rfind(",") + 1] + word for word in words]

    return complete


def _warn_of_new_settings(context: typer.Context, folder: Path | None) -> Path | None:
    if not context.resilient_parsing:
        from corehours.engine.applied import has_new_settings

        if has_new_settings(Site.locate(folder)):
            say(
                "Warning: corehours.toml has changed since the tables were built; `corehours run` applies it."
            )
    return folder


_SITE_HELP = "The site's folder. Default: COREHOURS_SITE, else this one."
SiteOption = Annotated[Path | None, typer.Option("--site", metavar="DIR", help=_SITE_HELP)]
BuiltSiteOption = Annotated[
    Path | None, typer.Option("--site", metavar="DIR", help=_SITE_HELP, callback=_warn_of_new_settings)
]
FormatOption = Annotated[Format, typer.Option("--format", help="How to print the result.")]
ClusterOption = Annotated[str | None, cluster_option("Only this cluster.")]
OneClusterOption = Annotated[str | None, cluster_option("The cluster. Needed if the site has several.")]
FromOption = Annotated[
    str | None, typer.Option("--from", metavar="DATE", help="The first month (YYYY-MM) or day (YYYY-MM-DD).")
]
ToOption = Annotated[
    str | None, typer.Option("--to", metavar="DATE", help="The last month or day, included.")
]
MonthOption = Annotated[
    str | None,
    typer.Option(
        "--month", metavar="MONTH", help="One month, in place of --from and --to: YYYY-MM, last or this."
    ),
]
AtOption = Annotated[
    str | None,
    typer.Option(
        "--at", metavar="TIME", help="ISO 8601; with no offset, in the site's zone. Default: the latest."
    ),
]
OutOption = Annotated[Path, typer.Option("--out", metavar="FILE", help="The file to write.")]
