"""`corehours export limits`. tests/readers/collectors/test_real_servers.py gives them to a real Slurm."""

import shlex

import pytest

from tests.support.files import DEMO_CAPTURES
from tests.support.larch import edited, expected_rows, larch_site
from tests.support.sites import build, command, make_site, one_cluster

SETUP = ("sacct/full.txt", "scontrol/partition.txt", "sacctmgr/qos.txt", "sacctmgr/assoc_parent.txt")
AWARDS = '[[rates]]\nfrom = 2026-01-01\nbilling_hour = 0.5\n[billing]\nawards = "awards.csv"\n'
MINUTES = {
    row["account"]: float(row["billed_seconds"]) / 60 for row in expected_rows("billed") if not row["user"]
}


def limits(folder, rows, *files, options=()):
    folder.mkdir(exist_ok=True)
    (folder / "awards.csv").write_text("\n".join(["account,amount,unit,from,to", *rows, ""]))
    outcome = command("export", "limits", *options, "--site", larch_site(folder, *files, more=AWARDS))
    commands = [shlex.split(line) for line in outcome.out.splitlines() if line and not line.startswith("#")]
    assert all(words[6] == "cluster=larch" for words in commands)
    return {
        words[5].removeprefix("name="): words[8].removeprefix("GrpTRESMins=") for words in commands
    }, outcome


def test_the_limit_is_slurm_s_counter_and_what_is_left(tmp_path):
    rows = [
        "chem,100,billing_hours,2026-12,2026-12",
        "chem,50,core_hours,2026-01,2026-06",
        "chem,50,gpu_hours,2026-01,2026-06",
        "chem,50,USD,2026-01,2026-06",
        "engineering,100,,2026-12,2026-12",
        "teaching,1,billing_hours,2026-12,2026-12",
        "genomics,10,billing_hours,2026-12-16,2026-12-31",
        '"x; rm -rf ~",10,billing_hours,2026-12,2026-12',
    ]
    found, outcome = limits(tmp_path, rows, *SETUP, "scontrol/config.txt")
    # Each of its charges is rounded to a cent, which is 1.2 minutes.
    assert int(found.pop("engineering").removeprefix("billing=")) == pytest.approx(100 / 0.5 * 60, abs=3)
    assert found == {
        "chem": "billing=6000,cpu=-1,gres/gpu=0",
        "teaching": "billing=0",
        "genomics": "billing=0",
    }
    assert "x; rm -rf ~ gets no limit" in outcome.err
    later = command("export", "limits", "--account", "genomics", "--at", "2026-12-17", "--site", tmp_path)
    assert f"billing={round(MINUTES['genomics'] + 600)}" in later.out
    (tmp_path / "awards.csv").write_text("account,amount,from,to\nchem,5,2026-12,2026-12\n")
    assert "apply the changes with `corehours run`" in command("export", "limits", "--site", tmp_path).err


def test_sshare_s_counter_goes_before_ours(tmp_path):
    def reset(text):
        return text.replace("1797329695", "1797332700").replace(
            f"billing={int(MINUTES['genomics'])},", "billing=0,"
        )

    report = edited("sshare/end_tres.txt", tmp_path / "sshare.txt", reset)
    rows = ["genomics,100,billing_hours,2026-12,2026-12"]
    found, _ = limits(tmp_path / "site", rows, *SETUP, "scontrol/config.txt", report)
    assert found == {"genomics": f"billing={round(6000 - MINUTES['genomics'])}"}


@pytest.mark.parametrize(
    ("old", "new", "kept", "note"),
    [
        (
            "PriorityDecayHalfLife   = 00:00:00",
            "PriorityDecayHalfLife   = 7-00:00:00",
            0.5,
            "halves its counter",
        ),
        ("PriorityUsageResetPeriod = NONE", "PriorityUsageResetPeriod = WEEKLY", 0, "resets its counter"),
    ],
)
def test_decay_and_resets(tmp_path, old, new, kept, note):
    config = edited("scontrol/config.txt", tmp_path / "config.txt", lambda text: text.replace(old, new))
    rows, a_week_on = ["chem,100,billing_hours,2026-12,2026-12"], ("--at", "2026-12-22T11:00")
    found, outcome = limits(tmp_path / "site", rows, *SETUP, config, options=a_week_on)
    assert int(found["chem"].removeprefix("billing=")) == pytest.approx(
        6000 - (1 - kept) * MINUTES["chem"], abs=1
    )
    assert note in outcome.err


def test_a_retired_cluster_is_named_as_the_reason(tmp_path):
    build(make_site(tmp_path, one_cluster("slurm", DEMO_CAPTURES / "alder/sacct", more="retired = true")))
    outcome = command("export", "limits", "--site", tmp_path)
    assert outcome.code == 2 and "`retired = true` for c" in outcome.err
