"""Installs the example plug-in as a folder on the path, with the files that pip would leave."""

import importlib
import shutil
import sys
import tomllib

from tests.support.files import ROOT

EXAMPLE = ROOT / "examples" / "tally"
REMEMBERING = ("core.plugins", "schemas.files", "schemas.checks", "engine.ingest.archive", "assets.graph")
REGISTRIES = ("readers.registry", "engine.registry", "outputs.registry")


class Packages:
    def __init__(self, folder):
        self.folder = folder

    def install(self, *edits, package="corehours_tally"):
        """The example, with each edit as a file, its old text and its new text."""
        shutil.copytree(EXAMPLE / "corehours_tally", self.folder / package, dirs_exist_ok=True)
        about = self.folder / f"{package}-1.0.dist-info"
        about.mkdir(exist_ok=True)
        (about / "METADATA").write_text(f"Name: {package.replace('_', '-')}\nVersion: 1.0\n")
        groups = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]["entry-points"]
        entries = "".join(f"[{group}]\ntally = {names['tally']}\n" for group, names in groups.items())
        (about / "entry_points.txt").write_text(entries.replace("corehours_tally", package))
        for name, old, new in edits:
            path = (about if name == "entry_points.txt" else self.folder / package) / name
            text = path.read_text() if old else ""
            assert old in text
            path.write_text(text.replace(old, new))
        self.start_anew()

    def uninstall(self):
        for path in self.folder.iterdir():
            shutil.rmtree(path)
        self.start_anew()

    def start_anew(self):
        """As in a new process."""
        for name in [name for name in sys.modules if name.startswith("corehours_")]:
            del sys.modules[name]
        for name in (*REMEMBERING, *REGISTRIES):
            module = importlib.import_module(f"corehours.{name}")
            for value in vars(module).values():
                # Reading all of our own contracts again would take longer than most of these tests.
                if hasattr(value, "cache_clear") and value.__module__ == module.__name__:
                    value.cache_clear()
        importlib.invalidate_caches()
