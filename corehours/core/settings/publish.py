"""The [publish] section."""

import os
from collections.abc import Sequence

from pydantic import Field

from corehours.core.settings.base import Section

URL_VARIABLE = "COREHOURS_DATABASE_URL"


class Publish(Section):
    url: str | None = Field(default=None, repr=False)
    """A database that gets a copy of the tables: a SQLAlchemy URL such as `postgresql://bi@db/hpc`, or the
    path of a SQLite file. COREHOURS_DATABASE_URL takes its place."""

    def effective_url(self, key_prefix: Sequence[str] = ()) -> str | None:
        """Sites that share a Dagster have a variable each, or they would replace each other's rows."""
        return os.environ.get("_".join([URL_VARIABLE, *key_prefix]).upper()) or self.url
