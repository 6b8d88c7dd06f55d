"""The [publish] section."""

import os

from pydantic import Field

from corehours.core.settings.base import Section

URL_VARIABLE = "COREHOURS_DATABASE_URL"


class Publish(Section):
    url: str | None = Field(default=None, repr=False)
    """A database that gets a copy of the tables: a SQLAlchemy URL such as `postgresql://bi@db/hpc`, or the
    path of a SQLite file. COREHOURS_DATABASE_URL takes its place."""

    @property
    def effective_url(self) -> str | None:
        return os.environ.get(URL_VARIABLE) or self.url
