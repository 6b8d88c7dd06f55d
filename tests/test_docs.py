"""The manual is as the product is."""

import re
import shutil

import pytest
import typer

from corehours.cli import application, reference
from tests.support.files import DEMO_CAPTURES, ROOT, examples
from tests.support.manual import PAGES
from tests.support.sites import command
from tests.support.traces import swf_line


@pytest.mark.parametrize("name", ["commands.md", "settings.md", "metrics.md", "tables.md"])
def test_the_reference_is_current(name):
    assert (reference.FOLDER / name).read_text() == reference.pages()[name], "run `make docs`"


def test_links_outside_the_manual_lead_somewhere():
    """`make site` checks the links in docs/."""
    pages = [*ROOT.glob("*.md"), *ROOT.glob("deploy/**/*.md"), *ROOT.glob("examples/**/*.md")]
    links = [(page, link) for page in pages for link in re.findall(r"\]\(([\w./-]+)[#)]", page.read_text())]
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []


def test_every_command_in_the_manual_has_the_options_that_it_is_given():
    root = typer.main.get_command(application())
    for page in PAGES:
        for line in re.findall(r"(?m)(?:^|`|\$ )corehours ([a-z]+ [^`#\n]*--[^`#\n]*)", page.read_text()):
            words, found = line.split(), root
            while words[0] in getattr(found, "commands", ()):
                found = found.commands[words.pop(0)]
            known = {option for parameter in found.params for option in parameter.opts}
            assert {word for word in words if word.startswith("--")} <= known, (page.name, line)


def test_the_example_policy_runs(tmp_path):
    (tmp_path / "shortest.py").write_text(examples("reference/replay.md", "python")[0])
    # Job 3 is the shorter, so it goes first when job 1 ends: the waits are 0, 105 - 10 and 100 - 20.
    jobs = (swf_line(1, 0, 100), swf_line(2, 10, 50, limit=50), swf_line(3, 20, 5, limit=5))
    (tmp_path / "trace.swf").write_text("; MaxProcs: 1\n" + "".join(f"{job}\n" for job in jobs))
    (row,) = command(
        "replay", tmp_path / "trace.swf", "--policy", tmp_path / "shortest.py", "--format", "json"
    ).json
    assert row["mean_wait_seconds"] == pytest.approx(175 / 3)


def test_the_python_page_as_typed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "dumps").mkdir()
    shutil.copyfile(DEMO_CAPTURES / "alder" / "sacct" / "full_epoch.txt", "dumps/sacct.txt")
    assert command("init", "dumps", "--timezone", "America/New_York").code == 0
    assert command("run").code == 0
    names = {}
    exec(examples("python.md", "python")[0], names)
    assert (len(names["runs"]), sorted(names["frame"].account)) == (
        58,
        ["physical", "research", "rtl", "verif"],
    )
