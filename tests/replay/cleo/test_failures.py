"""Modules that misbehave."""

import psutil
import pytest

from corehours.core.errors import CorehoursError
from corehours.replay.cleo import module
from tests.support.processes import wait_until
from tests.support.replays import T0, PerlReplay, job, needs_perl

pytestmark = needs_perl()
STOP = "sub stop { cleo_log 'stop'; 0 }"


def is_alive(process):
    try:
        return psutil.Process(int(process)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("\nsub do_schedule { $oops = 1 }", r'Global symbol "\$oops".* at my-module.pl line 2'),
        ("sub do_schedule {", "Missing right curly"),
        ("die 'not today'", "not today at my-module.pl line 1"),
        ("package Mine; sub do_schedule { 0 }", "no `package` line"),
        ("undef $cleo; sub do_schedule { 0 }", r"does not set \$cleo"),
        ("1 while 1", "ran for more than 0.5 s"),
    ],
)
def test_a_module_that_does_not_load(tmp_path, source, message):
    with pytest.raises(CorehoursError, match=message):
        PerlReplay(tmp_path, source, [job(1)], timeout=0.5 if "while" in source else None)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("die 'broken'", "do_schedule: broken at my-module.pl line 1."),
        ("return 3", "it returned 3, not 0"),
        ("exit 0", "it called exit at my-module.pl line 1"),
        ("run(99); 0", "run at my-module.pl line 1: there is no task 99"),
        ("block(undef, 'x'); 0", "there is no task undef"),
        ("move($_[0][0]{id}, 99); 0", "move at my-module.pl line 1: there is no task 99"),
    ],
)
def test_the_eleventh_failure_drops_the_module(tmp_path, body, message):
    jobs = [job(n, 100 * n) for n in range(1, 15)]
    done = PerlReplay(tmp_path, f"sub do_schedule {{ {body} }} {STOP}", jobs)
    assert (done.failures, done.module.dropped_at, done.timed_log) == (11, T0 + 1100, [(1100, "stop")])
    assert done.starts == [100 * n for n in range(1, 15)]
    assert message in done.notes and "was dropped at 2024-01-01T00:18:20Z" in done.notes


def test_events_fail_too_and_a_failed_start_drops_at_once(tmp_path):
    idle = "sub do_schedule { 0 }"
    in_event = PerlReplay(
        tmp_path, idle + "sub event { 1 }", [job(1), job(2, 7)], config="max_ext_sched_err = 1"
    )
    at_start = PerlReplay(tmp_path, idle + "sub start { 1 }", [job(1), job(2, 7)])
    assert (in_event.starts, at_start.starts, at_start.failures) == ([7, 7], [0, 7], 1)


@pytest.mark.parametrize("loop", ["1 while 1", "cleo_log 'x' while 1", "violates(1) while 1", "sleep 100"])
def test_an_endless_call_is_interrupted(tmp_path, loop):
    source = (
        f"my $calls; sub do_schedule {{ unless ($calls++) {{\n$calls++; {loop} }} run($_[0][0]{{id}}); 0 }}"
    )
    done = PerlReplay(tmp_path, source, [job(1), job(2, 5)], timeout=0.4)
    assert (done.starts, done.failures, done.module.dropped_at) == ([0, 5], 1, None)
    assert "ran for more than 0.4 s and was stopped at my-module.pl line 2" in done.notes


@pytest.mark.parametrize(
    ("body", "message"),
    [("eval { 1 while 1 } while 1", "so perl was killed"), ("kill 9, $$", "perl ended unexpectedly")],
)
def test_no_process_is_left_behind(tmp_path, monkeypatch, body, message):
    monkeypatch.setattr(module, "_GRACE_SECONDS", 0.1)
    source = f"""sub start {{ my $child = fork or exec 'sleep', 100; cleo_log $_ for $$, $child; 0 }}
        sub do_schedule {{ {body} }}"""
    done = PerlReplay(tmp_path, source, [job(1), job(2, 5)], timeout=0.5)
    assert (done.starts, done.module.dropped_at) == ([0, 5], T0) and message in done.notes
    perl, child = done.log
    assert not is_alive(perl)
    wait_until(lambda: not is_alive(child), "the signal to reach the module's child", seconds=20)


def test_printing_disturbs_nothing(tmp_path, capfd):
    source = """sub do_schedule { $\\ = $/ = $, = 'x'; print "Du\\n" x 50_000; warn 'w'; <STDIN>;
        run($_[0][0]{id}); 0 }"""
    done = PerlReplay(tmp_path, source, [job(1), job(2, 5)])
    assert (done.starts, done.failures, tuple(capfd.readouterr())) == ([0, 5], 0, ("", ""))
    assert "to standard output or error" in done.notes and done.notes.count("\n    Du") == 1


def test_hashes_and_random_numbers_repeat(tmp_path):
    source = "sub do_schedule { cleo_log join ',', rand, keys %{{map { $_ => 1 } 1 .. 30}}; 0 }"
    first, second = (PerlReplay(tmp_path, source, [job(1)]) for _ in range(2))
    assert (len(first.log), first.log, first.starts) == (1, second.log, [None])


def test_a_missing_perl_is_explained(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(CorehoursError, match="no `perl` on PATH"):
        PerlReplay(tmp_path, "sub do_schedule { 0 }", [job(1)])


def test_priority_events_that_cause_each_other_end_the_replay(tmp_path):
    source = "sub do_schedule { 0 } my $n; sub event { set_task_info(1, 'priority', ++$n); 0 }"
    with pytest.raises(CorehoursError, match=r"my-module\.pl loops for ever"):
        PerlReplay(tmp_path, source, [job(1)])
