"""The [retention] section."""

from pydantic import Field

from corehours.core.settings.base import Section


class Retention(Section):
    text_after_months: int | None = Field(default=None, ge=1, le=1200)
    """Job names, command lines, paths and mail addresses are dropped from records that are older than this
    many whole months. That cannot be undone."""
    names_after_months: int | None = Field(default=None, ge=1, le=1200)
    """Records that are older than this many whole months lose their free text, and get a pseudonym for their
    user. Whoever has had no job for that long is erased. That cannot be undone."""

    @property
    def text_months(self) -> int | None:
        """Free text goes with the names at the latest."""
        return min(filter(None, (self.text_after_months, self.names_after_months)), default=None)
