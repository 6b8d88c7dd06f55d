"""A site: the folder with corehours.toml and the warehouse."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from corehours.core.errors import ConfigError
from corehours.core.urls import is_url

if TYPE_CHECKING:
    from corehours.core.settings.load import Model
    from corehours.core.settings.site import Cluster, Settings

SITE_VARIABLE = "COREHOURS_SITE"


@dataclass(frozen=True)
class Site:
    root: Path
    # While someone is being erased, no replaced file is kept.
    is_erasing: bool = False

    @classmethod
    def locate(cls, folder: str | Path | None = None) -> "Site":
        """Uses the given folder, or else the one in COREHOURS_SITE, or else the current one."""
        folder = folder or os.environ.get(SITE_VARIABLE) or "."
        if is_url(folder):
            raise ConfigError(
                f"a site is a folder on this machine, but --site or {SITE_VARIABLE} is a URL; give the "
                "folder's path"
            )
        root = Path(folder).expanduser().resolve()
        return cls(root.parent if root.name == "corehours.toml" else root)

    @property
    def config_file(self) -> Path:
        return self.root / "corehours.toml"

    @cached_property
    def warehouse(self) -> Path:
        return self.root / "warehouse"

    @cached_property
    def settings(self) -> "Settings":
        from corehours.core.settings.load import load_settings

        return load_settings(self.config_file)

    def plugin_settings(self, name: str, model: "type[Model]") -> "Model | None":
        """The section [plugins.NAME], checked against the plug-in's model. None if there is none."""
        from corehours.core.settings.load import load_section

        content = self.settings.plugins.get(name)
        return None if content is None else load_section(self.config_file, ("plugins", name), content, model)

    @property
    def retention_mark(self) -> Path:
        """A file that is there from before retention edits the archive until all copies are cleared."""
        return self.warehouse / "retention.unfinished"

    @property
    def keep_superseded_days(self) -> float:
        is_clearing = self.is_erasing or self.retention_mark.exists()
        return 0 if is_clearing else self.settings.operations.keep_superseded_days

    def zone(self) -> str:
        return self.settings.timezone

    def cluster(self, name: str) -> "Cluster":
        if name not in self.settings.clusters:
            known = ", ".join(self.settings.clusters) or "none"
            raise ConfigError(f"{self.config_file} has no cluster {name!r}; it has: {known}")
        return self.settings.clusters[name]

    def check_cluster(self, name: str | None) -> None:
        """For a --cluster that may be left out."""
        if name:
            self.cluster(name)

    def one_cluster(self, name: str | None) -> str:
        """Returns the cluster that `name` names. Without a name, the site must have exactly one."""
        names = list(self.settings.clusters)
        if name is None and len(names) != 1:
            raise ConfigError(f"name one cluster with --cluster; the site has: {', '.join(names) or 'none'}")
        self.cluster(name := names[0] if name is None else name)
        return name

    def short_path(self, path: Path) -> str:
        """Makes a path inside the site relative, so that it stays valid when the site is moved."""
        text, root = os.path.normpath(path), str(self.root)
        text = "." if text == root else text.removeprefix(root.rstrip("/") + "/")
        return os.fsencode(text).decode("utf-8", "backslashreplace")
