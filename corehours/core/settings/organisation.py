"""The setting `organisation` in the form that takes XDMoD's files."""

from typing import Annotated, Any

from pydantic import Discriminator, Tag

from corehours.core.settings.base import Section, SitePath


class XdmodFiles(Section):
    hierarchy: SitePath
    """The path of XDMoD's hierarchy.csv, unchanged. It has no header, and its columns are the unit's key, its
    name and its parent's key."""
    groups: SitePath
    """The path of XDMoD's group-to-hierarchy.csv, unchanged. It has no header, and its columns are the
    account and its unit's key."""


def _form(value: Any) -> str:
    return "xdmod" if isinstance(value, dict | XdmodFiles) else "file"


OrganisationFiles = Annotated[
    Annotated[SitePath, Tag("file")] | Annotated[XdmodFiles, Tag("xdmod")], Discriminator(_form)
]
