"""Every `console` example of the manual runs on the demo site, and prints what the page shows.

Each page starts with a fresh copy of the demo as its working folder. A block with `title="NAME"` is saved
under that name first, and one titled corehours.toml is merged into the demo's settings. In the output that
is shown, `...` stands for anything, and blanks may differ.
"""

import os
import re
import shlex
import shutil
import tomllib
from pathlib import Path

import pytest
import tomli_w

from corehours.schemas import contract
from tests.support.delta import limit_to, publish
from tests.support.files import DEMO_CAPTURES, ROOT, examples
from tests.support.manual import BLOCK, PAGES, blocks, not_printed
from tests.support.sites import command, query

pytestmark = pytest.mark.deep


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The site and what building it printed. COREHOURS_TEST_DEMO names a folder that keeps both."""
    folder = Path(os.environ.get("COREHOURS_TEST_DEMO") or tmp_path_factory.mktemp("manual"))
    if not (printed := folder / "printed.txt").exists():
        folder.mkdir(exist_ok=True)
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(folder)
            done = command("demo")
        assert done.code == 0, done.err
        printed.write_text(done.err + done.out)
    return folder / "demo", printed.read_text()


def merged(old, new):
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: merged(old.get(key), value) for key, value in new.items()}
    is_array_of_tables = isinstance(old, list) and all(isinstance(item, dict) for item in new)
    return old + new if is_array_of_tables else new


def save(path, text):
    if path.name == "corehours.toml" and path.exists():
        text = tomli_w.dumps(merged(tomllib.loads(path.read_text()), tomllib.loads(text)))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def printed_by(line, demo):
    program, *arguments = shlex.split(line, comments=True)
    if program == "cd":
        os.chdir(arguments[0])
        return ""
    if program == "cat":
        return Path(arguments[0]).read_text()
    assert program == "corehours", f"{line}: a `console` block can only run corehours, cd and cat"
    if arguments == ["demo"]:
        shutil.copytree(demo[0], "demo")
        return demo[1]
    target = None
    if arguments[-2:-1] == [">"]:
        *arguments, _, target = arguments
    done = command(*arguments)
    expected = re.search(r"# exits with (\d)", line)
    assert done.code == (int(expected[1]) if expected else 0), f"{line}\n{done.err}"
    if target:
        Path(target).write_text(done.out)
    return done.err + done.out


@pytest.mark.parametrize(
    "page", [p for p in PAGES if blocks(p, "console")], ids=lambda page: str(page.relative_to(ROOT))
)
def test_the_examples_print_what_the_page_shows(page, demo, tmp_path, monkeypatch):
    text, wrong = page.read_text(), []
    if page == ROOT / "docs/aliases.md":
        # An alias rebuilds all history, so only the cluster that the page asks about is kept.
        shutil.copytree(demo[0] / "dumps/alder", tmp_path / "dumps/alder")
        shutil.copy(DEMO_CAPTURES / "alder/cluster.toml", tmp_path / "corehours.toml")
    elif "$ corehours demo\n" not in text:
        shutil.copytree(demo[0], tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    for language, title, body in BLOCK.findall(text):
        if title:
            save(Path(title), body)
        elif language == "console":
            assert body.startswith("$ "), body
            for example in re.split(r"(?m)^\$ ", body.replace("\\\n", " "))[1:]:
                line, _, shown = example.partition("\n")
                printed = printed_by(line, demo)
                if missing := not_printed(shown, printed):
                    wrong.append("\n".join([f"$ {line}", printed[:4000], "It does not print:", *missing]))
    assert not wrong, "\n\n".join(wrong)


@pytest.mark.parametrize(
    "page", ["schedule", "reference/schedule", "reference/reservations", "reference/resources"]
)
def test_the_queries_find_rows(page, demo):
    (block,) = examples(f"{page}.md", "sql")
    assert all(query(demo[0], statement) for statement in block.split(";") if statement.strip())


def test_the_replacements_for_old_reports_run(demo):
    lines = re.findall(r"`corehours (usage --[^`]+)`", (ROOT / "docs/move-from-xdmod.md").read_text())
    assert lines
    for line in lines:
        assert command(*line.split(), "--site", demo[0], "--format", "json").json, line


def test_the_python_examples_print_what_the_pages_show(demo, tmp_path, monkeypatch, capsys):
    def run(page, *code):
        names = {}
        capsys.readouterr()
        exec("\n".join(code), names)
        assert capsys.readouterr().out == "".join(examples(page, "text")), page
        return names

    monkeypatch.chdir(demo[0])
    # The page's first example needs a dump of its own, so test_docs.py runs it.
    run("python.md", "import corehours", *examples("python.md", "python")[1:])
    assert len(run("bi.md", *examples("bi.md", "python"))["costs"])
    monkeypatch.chdir(shutil.copytree(demo[0], tmp_path / "demo"))
    limit_to({name: contract(name) for name in ("usage_daily", "charges")}, monkeypatch.setattr)
    publish(Path.cwd(), Path.cwd() / "lake")
    assert len(run("delta.md", *examples("delta.md", "python"))["charges"])
