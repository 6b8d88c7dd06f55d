from pathlib import Path
from typing import Annotated

from corehours.cli import options
from corehours.cli.app import option
from corehours.cli.commands.export import export
from corehours.cli.output import say
from corehours.core.errors import ConfigError
from corehours.core.site import Site
from corehours.core.words import counted

Url = Annotated[
    str | None,
    option(
        "URL",
        "The URL at which the BI tool reaches the copy in PostgreSQL. The default is url under [publish].",
        "--url",
    ),
]


@export.command("dbt")
def export_dbt(
    out: Annotated[
        Path, option("DIR", "The folder of a dbt project, or the folder for a new project.", "--out")
    ] = Path("dbt"),
    url: Url = None,
    site: options.BuiltSite = None,
) -> None:
    """Write the tables and views as dbt sources, with descriptions and tests.

    They work on the copy in PostgreSQL and on the site's DuckDB file. Your own files are never replaced.
    """
    from corehours.outputs.export.connection import postgres_address
    from corehours.outputs.export.dbt.project import write_project

    place = Site.locate(site)
    written = write_project(place, out, postgres_address(place, url))
    say(f"Wrote {written.tables} tables and views as the dbt source corehours:")
    for path in written.files:
        say(f"  {path}")
    if written.is_new_project:
        say(f"This is a new dbt project. Run `dbt build` in {out}.")


@export.command("superset")
def export_superset(
    out: options.Out = Path("superset.zip"),
    url: Url = None,
    name: Annotated[
        str,
        option("NAME", "The name of the database connection in Superset. Give each site a different name."),
    ] = "corehours",
    site: options.BuiltSite = None,
) -> None:
    """Write a bundle for Apache Superset, with datasets, metrics and a dashboard.

    Superset reads the copy in PostgreSQL. The bundle holds no password.
    """
    from corehours.outputs.database.address import shown
    from corehours.outputs.export.connection import postgres_address
    from corehours.outputs.export.superset.bundle import NO_ADDRESS, write_bundle

    if not name.strip():
        raise ConfigError("--name must not be empty")
    place = Site.locate(site)
    address = postgres_address(place, url)
    written = write_bundle(place, out, address or NO_ADDRESS, name)
    say(f"Wrote {counted(written.datasets, 'dataset')} and {counted(written.charts, 'chart')} to {out}")
    if address is None:
        say(
            "Warning: this site does not publish to PostgreSQL, so the bundle's connection leads nowhere.\n"
            'Set url = "postgresql://USER@HOST/DATABASE" under [publish] in corehours.toml, run '
            "`corehours run`, and export again. If the copy already exists, name it with --url."
        )
    else:
        say(f"Import it under Dashboards in Superset, and then enter the password for {shown(address)}.")
