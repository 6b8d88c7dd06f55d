"""Writes the sources into a dbt project, and starts a project where the folder has none."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from sqlalchemy import URL

from corehours.core.errors import ConfigError, CorehoursError
from corehours.core.files import output_text
from corehours.core.site import Site
from corehours.outputs.export.dbt.sources import SOURCE, sources, without_jinja
from corehours.outputs.export.yaml_text import yaml_text
from corehours.store.views import database_file, require_published

# A file is ours to replace only if its first line has these words.
_MARK = "Written by `corehours export dbt`"
_NOTICE = f"{_MARK}, which will replace this file. Make your changes in other files."
_PROJECT: dict[str, Any] = {
    "name": "hpc",
    "profile": "hpc",
    "require-dbt-version": ">=1.10.5",
    "flags": {"send_anonymous_usage_stats": False, "require_generic_test_arguments_property": True},
    # A view would need the site's DuckDB file to be attached wherever it is read.
    "models": {"hpc": {"+materialized": "table"}},
}
_EXAMPLE = """\
select month_date, account, sum(core_hours) as core_hours
from {{ source('corehours', 'usage_daily') }}
group by month_date, account
"""


@dataclass(frozen=True)
class WrittenProject:
    files: list[Path]
    tables: int
    is_new_project: bool


def write_project(site: Site, folder: Path, postgres: URL | None) -> WrittenProject:
    catalogue = require_published(site)
    tables = [*catalogue.tables(), *catalogue.views()]
    project_file = folder / "dbt_project.yml"
    is_new = not project_file.exists()
    models, macros = ("models", "macros") if is_new else _folders(project_file)
    tests = Path(__file__).with_name("tests.sql").read_text(encoding="utf-8")
    files = {
        folder / models / "corehours_sources.yml": f"# {_NOTICE}\n{yaml_text(sources(tables))}",
        folder / macros / "corehours_tests.sql": f"{{# {_NOTICE} #}}\n{tests}",
    }
    for path in files:
        if path.is_file() and _MARK.encode() not in path.read_bytes().partition(b"\n")[0]:
            raise CorehoursError(
                f"{path} is not a file that corehours wrote, so nothing was changed. Rename it and try again."
            )
    if is_new:
        starters = {
            folder / models / "core_hours_by_account.sql": _EXAMPLE,
            folder / "profiles.yml": yaml_text(_profiles(site, postgres)),
            project_file: yaml_text(_PROJECT),
        }
        files |= {path: text for path, text in starters.items() if not path.exists()}
    for path, text in files.items():
        with output_text(path) as file:
            file.write(text)
    return WrittenProject(list(files), len(tables), is_new)


def _folders(project_file: Path) -> tuple[str, str]:
    """The first folders in which the project looks for models and for macros."""
    try:
        project = yaml.safe_load(project_file.read_bytes())
    except yaml.YAMLError as error:
        raise ConfigError(f"{project_file} is not YAML: {' '.join(str(error).split())}") from None
    if not isinstance(project, dict):
        raise ConfigError(
            f"{project_file} does not describe a dbt project; correct it, or name another folder"
        )

    def first(setting: str, default: str) -> str:
        match project.get(setting, [default]):
            case [str(name), *_] if "{{" not in name:
                return name
        raise ConfigError(f"{project_file}: {setting} must be a list that begins with a folder's plain name")

    return first("model-paths", "models"), first("macro-paths", "macros")


def _profiles(site: Site, postgres: URL | None) -> dict[str, Any]:
    attached = {"path": without_jinja(str(database_file(site))), "alias": SOURCE, "read_only": True}
    outputs: dict[str, Any] = {"duckdb": {"type": "duckdb", "path": "analytics.duckdb", "attach": [attached]}}
    if postgres is not None:
        options = {name: values[0] for name, values in postgres.normalized_query.items()}
        user = options.get("user", postgres.username or "")
        port = options.get("port", str(postgres.port or 5432))
        outputs["postgres"] = {
            "type": "postgres",
            "host": without_jinja(options.get("host", postgres.host or "")),
            "port": int(port) if port.isdecimal() else port,
            "user": without_jinja(user),
            "password": "{{ env_var('DBT_ENV_SECRET_PASSWORD', '') }}",
            "dbname": without_jinja(options.get("dbname", postgres.database or user)),
            "schema": "analytics",
            **({"sslmode": options["sslmode"]} if "sslmode" in options else {}),
        }
    return {_PROJECT["profile"]: {"target": "duckdb" if postgres is None else "postgres", "outputs": outputs}}
