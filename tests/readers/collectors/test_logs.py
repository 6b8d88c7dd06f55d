"""Copying across rotation, pushing, clearing and locking, with the smallest collector."""

import gzip
import os
import random
import shutil
import signal

import pytest

from tests.support.head_node import DAY, HeadNode, visible_files
from tests.support.processes import wait_until

pytestmark = pytest.mark.deep


def head(tmp_path, *options):
    (tmp_path / "logs").mkdir()
    return HeadNode(tmp_path, "lsf", "--logs", tmp_path / "logs", *options), tmp_path / "logs" / "lsb.acct"


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def rotate(live, style):
    for number in range(30, 0, -1):
        for old in live.parent.glob(f"{live.name}.{number}*"):
            if old.name.split(".")[2] == str(number):
                old.rename(old.with_name(old.name.replace(f".{number}", f".{number + 1}")))
    first = live.with_name(f"{live.name}.1")
    if style == "copytruncate":
        shutil.copy(live, first)
    elif style == "compress":
        first.with_name(f"{first.name}.gz").write_bytes(gzip.compress(live.read_bytes()))
        live.unlink()
    else:
        live.rename(first)
    live.write_text("# header\n")


def date_changes(folder, day):
    """The test's days pass within a second, which is all that a log's signature tells apart."""
    for path in folder.iterdir():
        if path.stat().st_mtime > 1_000_000_000 + 100 * DAY:
            os.utime(path, (1_000_000_000 + day * DAY,) * 2)


@pytest.mark.parametrize("seed", range(3))
def test_each_generation_is_copied_once_and_whole(tmp_path, seed):
    node, live = head(tmp_path)
    chance, generations = random.Random(seed), []
    live.write_text("# header\n")
    for day in range(14):
        append(live, f"record {day}")
        date_changes(live.parent, day)
        if chance.random() < 0.6:
            node.night()
        append(live, " and its end\n")
        if chance.random() < 0.5:
            generations.append(live.read_text())
            rotate(live, chance.choice(["rename", "copytruncate", "compress"]))
    node.night()
    assert sorted(node.texts()) == sorted([*generations, live.read_text()])


def test_generations_that_begin_alike_stay_apart(tmp_path):
    node, live = head(tmp_path)
    live.write_text("::::::::\n" * 2)
    node.night()
    live.rename(f"{live}-20270101")
    live.write_text("::::::::\n" * 5)
    node.night()
    assert node.texts() == ["::::::::\n" * 2, "::::::::\n" * 5]


def test_rotated_files_beside_a_links_target_are_found_and_lock_files_are_not(tmp_path):
    node, live = head(tmp_path)
    (tmp_path / "local").write_text("new\n")
    (tmp_path / "local.1").write_text("old\n")
    live.symlink_to(tmp_path / "local")
    live.with_name("lsb.acct.lock").write_text("4711\n")
    live.with_name("lsb.acct.2019").mkdir()
    node.night()
    assert sorted(node.texts()) == ["new\n", "old\n"]


def test_lost_state_doubles_nothing(tmp_path):
    node, live = head(tmp_path)
    live.write_text("new\n")
    live.with_name("lsb.acct.1.gz").write_bytes(gzip.compress(b"old\n"))
    node.night()
    shutil.rmtree(node.folder / ".state")
    node.night()
    assert sorted(node.texts()) == ["new\n", "old\n"]


def test_a_log_that_is_being_compressed_waits_and_costs_no_other(tmp_path):
    node, live = head(tmp_path)
    live.write_text("new\n")
    packed, whole = live.with_name("lsb.acct.1.gz"), gzip.compress(b"old\n")
    packed.write_bytes(whole[:-6])
    assert f"cannot copy {packed}" in node.run(status=1)
    assert node.texts() == ["new\n"]
    packed.write_bytes(whole)
    node.night()
    assert node.texts() == ["new\n", "old\n"]


def test_missing_logs_are_a_failure(tmp_path):
    node, live = head(tmp_path)
    assert f"no lsb.acct can be read in {live.parent}" in node.run(status=1)


def test_old_copies_go_only_after_a_push_and_do_not_come_back(tmp_path):
    pushed = tmp_path / "share" / "pushed"
    node, live = head(tmp_path, "--push", pushed, "--keep-days", 10)
    old = live.with_name("lsb.acct.1")
    old.write_text("old\n")
    os.utime(old, (1e9, 1e9))
    live.write_text("new\n")
    node.run(status=1)
    (notes := node.folder / "logs" / "notes.txt").write_text("mine\n")
    os.utime(notes, (1e9, 1e9))
    node.now += 12 * DAY
    assert "the files stay" in node.run(status=1)
    assert node.texts("lsb") == ["old\n", "new\n"]

    pushed.parent.mkdir()
    node.night()
    node.night()
    assert node.texts() == ["new\n", "mine\n"]
    assert [path.read_text() for path in visible_files(pushed)] == ["old\n", "new\n", "mine\n"]
    assert not list(pushed.rglob(".*"))


@pytest.mark.parametrize("name", ["plain", "ann's $HOME"])
def test_a_push_through_a_remote_shell(tmp_path, name):
    node, live = head(tmp_path, "--push", f"stand-in:{tmp_path / name}")
    node.stand_in("remote", 'shift; exec sh -c "$*"')
    node.environment["RSYNC_RSH"] = str(node.bin / "remote")
    for line in ("one\n", "two\n"):
        append(live, line)
        node.night()
    assert [path.read_text() for path in visible_files(tmp_path / name)] == ["one\ntwo\n"]


@pytest.mark.parametrize(("keep_days", "days"), [(10, 9), (0, 4000)])
def test_a_log_that_was_old_when_copied_is_kept_like_any_other(tmp_path, keep_days, days):
    node, live = head(tmp_path, "--keep-days", keep_days)
    live.write_text("old\n")
    os.utime(live, (1e9, 1e9))
    node.night()
    node.night(days)
    assert [path.stat().st_mtime for path in visible_files(node.folder)] == [1e9]


def test_a_second_run_yields_and_a_killed_one_leaves_no_half_file_or_lock(tmp_path):
    node, live = head(tmp_path)
    live.write_text("whole\n")
    node.stand_in("cat", f"printf wh; touch '{tmp_path}/begun'; exec sleep 100")
    with node.start() as first:
        try:
            wait_until((tmp_path / "begun").exists, "the copy to begin")
            assert "another run is at work" in node.run()
        finally:
            os.killpg(first.pid, signal.SIGKILL)
        first.communicate()
    assert node.texts() == []
    (node.bin / "cat").unlink()
    wait_until(lambda: node.run() == "", "the lock to go")
    assert node.texts() == ["whole\n"]


def test_a_failed_write_keeps_the_last_copy(tmp_path):
    node, live = head(tmp_path)
    live.write_text("one\n")
    node.night()
    append(live, "two\n")
    node.stand_in("cat", "head -c 6; echo 'No space left on device' >&2; exit 1")
    assert "No space left" in node.run(status=1)
    assert node.texts() == ["one\n"]
    (node.bin / "cat").unlink()
    node.night()
    assert node.texts() == ["one\ntwo\n"]
