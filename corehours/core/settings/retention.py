"""The [retention] section."""

import time

from pydantic import Field

from corehours.core.months import add_months, month_of
from corehours.core.settings.base import Section


class Retention(Section):
    text_after_months: int | None = Field(default=None, ge=1, le=1200)
    """Job names, command lines, paths and mail addresses are removed from records that are older than this
    many whole months. This cannot be undone."""
    names_after_months: int | None = Field(default=None, ge=1, le=1200)
    """Records that are older than this many whole months lose their free text, and their user's name is
    replaced by a pseudonym. A person who has had no job for that long is erased. This cannot be undone."""

    @property
    def text_months(self) -> int | None:
        """Free text goes with the names at the latest."""
        return min(filter(None, (self.text_after_months, self.names_after_months)), default=None)


def first_month_kept(months: int | None, zone: str) -> str:
    """Whole months go at once, so that a long log is edited and read again only once a month."""
    return add_months(month_of(time.time(), zone), -months) if months else ""
