"""HTCondor with the rest of corehours: nights, charges, erasures and the collector."""

import re
import shutil

import pytest

from corehours.core.renaming import Renaming
from corehours.readers.erasing import Chosen
from corehours.readers.htcondor.erasing import drop_text
from corehours.readers.htcondor.jobs import ATTRIBUTES
from tests.support.files import shared
from tests.support.head_node import HeadNode, visible_files
from tests.support.htcondor import (
    BY_GROUP,
    EPOCHS,
    HISTORY,
    NOON,
    POOL,
    QUEUE,
    STATUS,
    ad,
    reading,
    runs_of,
    saved,
    seconds_by,
)
from tests.support.searching import files_with
from tests.support.sites import build, command, make_site, one, one_cluster, query, records

RATES = "[[rates]]\nfrom = 2026-01-01\ncore_hour = 3600\ngpu_hour = 36000\n"
DAY = 86400


@pytest.mark.deep
def test_a_pool_night_by_night_and_an_erasure(tmp_path):
    site = make_site(tmp_path, one_cluster("htcondor", "in", more=RATES))
    saved(site / "in", HISTORY[0].read_text()[:50_000])
    shutil.copy(shared("captures/htcondor/condor_q/mid.json.gz"), site / "in")
    build(site)
    shutil.copytree(POOL / "spool", site / "in", dirs_exist_ok=True)
    for path in (QUEUE, STATUS, shared("captures/htcondor/condor_status/mid_long.txt")):
        shutil.copy(path, site / "in")
    build(site)

    def check():
        assert seconds_by(records(site, "FROM job_runs"), "account") == BY_GROUP
        assert one(site, "SELECT sum(amount) FROM charges") == 1298 + 10 * 177
        assert one(site, "SELECT count(*) FROM rejected_records") == 0

    check()
    # Each of the 37 runs and waiting jobs rests on one ad, and each of two snapshots has four slots.
    assert one(site, "SELECT sum(kept) FROM input_files") == 37 + 2 * 4
    sql = "SELECT DISTINCT name FROM resource_hourly WHERE resource = 'gpu' AND used_hours > 0"
    assert query(site, sql) == [("nvidia a100-sxm4-40gb",)]
    assert "task 1" in command("job", "2.1", "--site", site).out

    shutil.rmtree(site / "in")
    (site / "in").mkdir()
    assert files_with(site, "hccora")
    outcome = command("erase", "hccora", "--yes", "--site", site)
    assert outcome.code == 0, outcome.err
    assert files_with(site, "hccora|/srv/bin/ckpt") == []
    check()


def test_a_late_ad_fills_in_earlier_months_and_an_epoch_replaces_the_estimate(tmp_path):
    site = make_site(tmp_path, one_cluster("htcondor", "in"))
    times = {"JobLastStartDate": NOON + 10 * DAY, "JobCurrentStartDate": NOON + 40 * DAY}
    times |= {"LastVacateTime": NOON + 10 * DAY + 70}
    saved(site / "in", ad(**times, RemoteWallClockTime=200.0, CumulativeSlotTime=400.0))
    sql = "SELECT month, run_seconds, usage_is_estimate FROM job_runs ORDER BY month"
    build(site)
    assert query(site, sql) == [("2026-01", 30, True), ("2026-02", 70, True), ("2026-03", 100, False)]
    saved(site / "in", ad(JobStatus=2, EpochWriteDate=NOON + 40, RemoteWallClockTime=0), "epoch_history")
    build(site)
    assert query(site, sql) == [("2026-01", 30, False), ("2026-02", 70, True), ("2026-03", 100, False)]


@pytest.mark.parametrize("name", ["end_long.txt", "end.json", "end.jsonl"])
def test_old_ads_lose_their_text_and_keep_their_figures(tmp_path, name):
    path = shared(f"captures/htcondor/condor_history/{name}")
    text = "".join(drop_text(iter(path.read_text().splitlines(True)), Chosen(old_lines=[0])))
    assert not re.search(r"srv|portal\.eve|scan 7|naïve|flow\.dag", text)
    assert "".join(drop_text(iter(text.splitlines(True)), Chosen(old_lines=[0]))) == text
    before, after = (reading(own).table() for own in (path, saved(tmp_path, text)))
    assert before.drop_columns("job_name") == after.drop_columns("job_name")


@pytest.mark.parametrize(
    ("owner", "group", "submitter", "expected", "account"),
    [
        ("bob", "lab.bob", "lab.bob.bob", "lab.bob.anon", "lab.bob"),
        ("bob", None, "lab.bob.bob", "lab.bob.anon", "lab.bob"),
        ("bob", "lab", "lab.eve", "lab.anon", "lab"),
        ("bob", None, "lab", "lab", "lab"),
        ("bob", None, "bob", "anon", None),
        ("b.ob", None, "lab.b.ob", "lab.anon", "lab"),
        # The account has the erased name too.
        ("bob", "bob", "bob.bob", "anon.anon", "anon"),
        ("ann", "bob", "bob.ann", "anon.ann", "anon"),
    ],
)
def test_an_erasure_renames_group_and_user_apart(tmp_path, owner, group, submitter, expected, account):
    renaming = Renaming({b"bob": b"anon", b"b.ob": b"anon"})
    text = ad(Owner=f'"{owner}"', AcctGroup=group and f'"{group}"', AccountingGroup=f'"{submitter}"')
    chosen = Chosen(users={"anon"}, renamed=renaming.of)
    text = "".join(drop_text(iter(renaming.of(text).splitlines(True)), chosen))
    assert f'AccountingGroup = "{expected}"' in text
    assert [run["account"] for run in runs_of(saved(tmp_path, text))] == [account]


def test_validate_names_the_line_of_a_bad_ad(tmp_path):
    good = ad()
    outcome = command("validate", saved(tmp_path, good + ad(JobStatus=9)), "--format", "csv")
    assert outcome.code == 1
    assert f"{len(good.splitlines()) + 1},error,1,the ad has no valid JobStatus" in outcome.out


@pytest.mark.deep
def test_the_collector(tmp_path):
    node = HeadNode(tmp_path, "htcondor")
    spool = shutil.copytree(POOL / "spool", tmp_path / "spool")
    node.stand_in(
        "condor_config_val",
        f"case $1 in HISTORY) echo {spool}/history ;; JOB_EPOCH_HISTORY) echo {spool}/{EPOCHS.name} ;; esac",
    )
    of_the_queue = sorted(
        set(ATTRIBUTES) - {"EpochAdType", "EpochWriteDate", "StarterExitStatus"}, key=ATTRIBUTES.index
    )
    node.prints("condor_q", f"-allusers -long -attributes {','.join(of_the_queue)}", QUEUE)
    node.prints("condor_status", "-long -constraint DynamicSlot =!= true", STATUS)
    node.night()
    (spool / "history").rename(spool / "history.20261229T000000")
    node.night()
    paths = visible_files(node.folder)
    assert len(node.texts("history")) == 3
    assert seconds_by(runs_of(*paths), "account") == BY_GROUP
    nodes = reading(paths[-2]).table("node_records")
    assert (sum(nodes["cores"].to_pylist()), any(nodes["is_partial"].to_pylist())) == (36, False)

    node.stand_in("condor_q", "echo '-- Failed to fetch ads from: ap1' >&2; exit 1")
    assert "failed with status 1" in node.run(status=1)
