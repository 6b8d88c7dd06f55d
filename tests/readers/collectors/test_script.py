import subprocess

import pytest

from tests.support.files import program
from tests.support.head_node import HeadNode, visible_files, write_collector
from tests.support.sites import command

pytestmark = pytest.mark.deep


def test_every_script_passes_shellcheck(tmp_path):
    names = ("slurm", "pbs", "gridengine", "lsf", "htcondor")
    scripts = [write_collector(tmp_path / name, name) for name in names]
    result = subprocess.run([program("shellcheck"), *scripts], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "")


def test_option_values_stay_text(tmp_path):
    odd = 'ann\'s "größe" $HOME `pwd` $(pwd); * \\n [a]'
    logs, pushed, environment = (tmp_path / f"{odd} {name}" for name in ("logs", "pushed", "profile"))
    logs.mkdir()
    (logs / "lsb.acct").write_text("one\n")
    environment.write_text("echo loaded\n")
    node = HeadNode(tmp_path, "lsf", "--logs", logs, "--push", pushed, "--env-file", environment, folder=odd)
    assert node.run() == "loaded\n"
    assert node.texts() == [path.read_text() for path in visible_files(pushed)] == ["one\n"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["moab"], "slurm"),
        (["pbs", "--folder", "dumps"], "begins with /"),
        (["pbs", "--folder", "/two\nlines"], "--folder"),
        (["pbs", "--push", "backup"], "USER@HOST:FOLDER"),
        (["pbs", "--push", "backup:"], "USER@HOST:FOLDER"),
        (["pbs", "--push=-n:x"], "USER@HOST:FOLDER"),
        (["pbs", "--keep-days", "-1"], "--keep-days"),
        (["pbs", "--since", "2026-01"], "Slurm only"),
        (["slurm", "--since", "2026-02-30"], "YYYY-MM-DD"),
        (["slurm", "--logs", "/var/log"], "copies no log"),
    ],
)
def test_a_wrong_call_prints_no_script(arguments, cause):
    outcome = command("collector", *arguments)
    assert (outcome.code, outcome.out) == (2, "")
    assert cause in outcome.err
