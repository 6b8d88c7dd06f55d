"""The options that several commands share. Like `app`, this module imports nothing slow."""

import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from corehours.cli.app import option
from corehours.cli.output import Format, say
from corehours.core.site import Site
from corehours.core.text import as_text


def _names_in(section: str, context: typer.Context) -> list[str]:
    try:
        data = Site.locate(context.params.get("site")).config_file.read_bytes()
        return list(tomllib.loads(as_text(data))[section])
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        return []


def cluster_names(context: typer.Context) -> list[str]:
    return _names_in("clusters", context)


def scenario_names(context: typer.Context) -> list[str]:
    return _names_in("scenarios", context) or ["default"]


def cluster(text: str) -> Any:
    return option("NAME", text, "--cluster", autocompletion=cluster_names)


def completing(*words: str) -> Callable[[str], list[str]]:
    """Returns a completion function for an option that takes a comma-separated list of these words."""

    def complete(incomplete: str) -> list[str]:
        return [incomplete[: incomplete.rfind(",") + 1] + word for word in words]

    return complete


def _warn_of_new_settings(context: typer.Context, folder: Path | None) -> Path | None:
    if not context.resilient_parsing:
        from corehours.engine.applied import has_new_settings, has_new_views

        if has_new_settings(Site.locate(folder)):
            say(
                "Warning: corehours.toml has changed since the tables were built; `corehours run` applies it."
            )
        if has_new_views(Site.locate(folder)):
            say("Warning: views/ has changed since the tables were built; `corehours run` applies it.")
    return folder


LSF_DIMENSIONS = ("application", "job_group", "license_project")
_SITE_HELP = "The site's folder. The default is $COREHOURS_SITE, or else the current folder."
SiteFolder = Annotated[Path | None, option("DIR", _SITE_HELP, "--site")]
BuiltSite = Annotated[Path | None, option("DIR", _SITE_HELP, "--site", callback=_warn_of_new_settings)]
OutputFormat = Annotated[Format, typer.Option("--format", help="The format in which the result is printed.")]
Cluster = Annotated[str | None, cluster("Include only this cluster.")]
OneCluster = Annotated[str | None, cluster("The name of the cluster. It is needed if the site has several.")]
From = Annotated[
    str | None, option("DATE", "The first month (YYYY-MM) or day (YYYY-MM-DD) to include.", "--from")
]
To = Annotated[str | None, option("DATE", "The last month or day to include.", "--to")]
Month = Annotated[
    str | None,
    option("MONTH", "One month, instead of --from and --to. Write YYYY-MM, `last` or `this`.", "--month"),
]
Quarter = Annotated[
    str | None,
    option("QUARTER", "A quarter such as 2026-Q1, or a fiscal quarter such as FY2026-Q1.", "--quarter"),
]
FiscalYear = Annotated[str | None, option("YEAR", "The fiscal year that ends in this year.", "--fiscal-year")]
At = Annotated[
    str | None,
    option(
        "TIME",
        "A time in ISO 8601. Without an offset, it is in the site's time zone. The default is the "
        "latest time in the records.",
        "--at",
    ),
]
Out = Annotated[Path, option("FILE", "The file to write.", "--out")]
