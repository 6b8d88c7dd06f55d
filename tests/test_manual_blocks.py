"""The product accepts the manual's commands, settings and files. None of these needs a built site."""

import re
import shlex
import tomllib

import pytest
import tomli_w
import typer

from corehours.accounting.billing.adjustments import load_adjustments
from corehours.accounting.billing.funds import load_funds
from corehours.accounting.energy.intensity import IntensityFile
from corehours.accounting.organisation.names import load_names
from corehours.accounting.organisation.spellings import Spellings
from corehours.accounting.organisation.tree import load_organisation
from corehours.cli import application
from corehours.core.settings.load import load_settings
from tests.support.files import ROOT, examples
from tests.support.manual import PAGES, blocks, not_printed
from tests.support.sites import command, csv_site

GUIDES = [page for page in PAGES if page.parent.name != "reference"]
CLUSTER = {"scheduler": "slurm", "files": ["dumps"]}


def test_the_command_line_accepts_every_command_in_a_script_or_a_service(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scripts = [block for page in PAGES for block in blocks(page, "sh")]
    scripts += [examples("operations.md", "text")[0], *(u.read_text() for u in ROOT.glob("deploy/*.service"))]
    lines = re.findall(r"(?m)(?:^|bin/)corehours (.*)", "\n".join(scripts).replace("\\\n", " "))
    assert len(lines) > 20
    root = typer.main.get_command(application())
    for line in lines:
        words, found = shlex.split(re.split(r" [>|&]", line)[0], comments=True), root
        while hasattr(found, "commands"):
            found = found.commands[words.pop(0)]
        found.make_context(line, words)


def settings_of(folder, content):
    (folder / "corehours.toml").write_text(tomli_w.dumps(content))
    return load_settings(folder / "corehours.toml")


@pytest.mark.parametrize("page", [p for p in GUIDES if blocks(p, "toml")], ids=lambda page: page.name)
def test_the_settings_load(page, tmp_path):
    for block in blocks(page, "toml"):
        content = tomllib.loads(block)
        if "project" in content:
            continue  # A plug-in's pyproject.toml, which test_example_plugin.py checks.
        if page.name == "mail.md" and "mail" not in content:
            content = {"mail": tomllib.loads(blocks(page, "toml")[0])["mail"] | content}
        # A block may add to a cluster that the site already has, or name one.
        clusters = {name: {} for name in re.findall(r'(?m)^cluster = "(\w+)"', block) or ["farm"]}
        clusters |= content.get("clusters", {})
        whole = {name: own if CLUSTER.keys() & own else CLUSTER | own for name, own in clusters.items()}
        settings_of(tmp_path, content | {"clusters": whole})


def test_the_typed_files_are_read_without_a_fault(tmp_path):
    def settings(page, number, section, key):
        (tmp_path / "typed.csv").write_text(examples(page, "csv")[number])
        named = {section: {key: "typed.csv"}} if section else {key: "typed.csv"}
        return settings_of(tmp_path, named | {"clusters": {"alder": CLUSTER}})

    adjustments = load_adjustments(settings("billing.md", 0, "billing", "adjustments"))
    assert (len(adjustments.rows), adjustments.omissions()) == (3, [])
    funds = load_funds(settings("billing.md", 1, "billing", "funds"), Spellings([]))
    assert (funds.split("physics", "2026-03"), funds.problems) == ([["4100-77", "60"], ["4100-92", "40"]], [])
    units = load_organisation(settings("bi.md", 0, None, "organisation").organisation)
    assert (units.problems, units.warnings) == ([], [])
    names = load_names(settings("statistics.md", 0, None, "names").names)
    assert (names.people["ann"], names.warnings) == (("Ann Smith", "ann@example.org"), [])
    hours, problems = IntensityFile.of(settings("energy.md", 0, "energy", "intensity").energy).read()
    assert (len(hours), problems) == (2, [])


@pytest.mark.parametrize(
    ("page", "language", "file", "right", "wrong"),
    [
        ("own-columns.md", "toml", "corehours.toml", "job_name", "jobname"),
        ("own-views.md", "sql", "views/hours_by_account.sql", "usage_daily", "usage_dayly"),
    ],
)
def test_a_mistake_gives_the_error_that_is_shown(page, language, file, right, wrong, tmp_path, monkeypatch):
    monkeypatch.chdir(csv_site(tmp_path))
    (tmp_path / "views").mkdir()
    with (tmp_path / file).open("a") as saved:
        saved.write(blocks(ROOT / "docs" / page, language)[0].replace(right, wrong))
    done = command("validate")
    (shown,) = examples(page, "text")
    assert done.code == 2 and not not_printed(shown, done.err), done.err
