"""The [publish] section."""

import os
from collections.abc import Sequence

from pydantic import Field

from corehours.core.settings.base import Section

URL_VARIABLE = "COREHOURS_DATABASE_URL"
DELTA_VARIABLE = "COREHOURS_DELTA_URL"


class Publish(Section):
    url: str | None = Field(default=None, repr=False)
    """The database that gets a copy of the tables. Give a SQLAlchemy URL such as `postgresql://bi@db/hpc`, or
    the path of a SQLite file. The environment variable COREHOURS_DATABASE_URL overrides this setting."""
    delta: str | None = Field(default=None, repr=False)
    """A folder, or `s3://BUCKET/PREFIX`, that gets every table and view as a Delta Lake table. corehours must
    be installed with the extra `delta`. The environment variable COREHOURS_DELTA_URL overrides this
    setting."""

    def effective_url(self, key_prefix: Sequence[str] = ()) -> str | None:
        return _variable(URL_VARIABLE, key_prefix) or self.url

    def effective_delta(self, key_prefix: Sequence[str] = ()) -> str | None:
        return _variable(DELTA_VARIABLE, key_prefix) or self.delta


def _variable(name: str, key_prefix: Sequence[str]) -> str | None:
    """Sites that share a Dagster have a variable each, or they would replace each other's rows."""
    return os.environ.get("_".join([name, *key_prefix]).upper())
