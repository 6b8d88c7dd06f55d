"""Every host function and event, through a real Perl module."""

import json

import pytest

from corehours.replay.profile import Reserved
from tests.support.files import ROOT
from tests.support.replays import T0, PerlReplay, job, needs_perl

pytestmark = needs_perl("JSON::PP")
SHOW = "use JSON::PP; sub show { cleo_log(JSON::PP->new->canonical->encode([@_])) }"
FCFS = """
sub fcfs {
    my ($tasks, $reserved, @free) = @_;
    for (@$tasks) { next if violates($_->{id}, !$main::guide); last if $_->{np} > @free; run $_->{id}; last }
    0;
}"""
SCHEDULE = "sub do_schedule { &fcfs }"
EVENTS = "sub event { show(@_); 0 }"


@pytest.fixture
def replay(tmp_path):
    def run(source, jobs, **options):
        guide = f"$main::guide = {int(options.get('dialect') == 'guide')};"
        done = PerlReplay(tmp_path, f"{guide} {SHOW} {FCFS} {source}", jobs, **options)
        done.shown = [json.loads(line) for line in done.log]
        return done

    return run


def among(count, body):
    """Runs in the first call that sees this many tasks; then first come, first served."""
    return f"""my $done; sub do_schedule {{
        return 0 if @{{$_[0]}} < {count} && !$done;
        unless ($done++) {{ {body}; return 0 }}
        &fcfs }}"""


def test_arguments_start_and_stop(replay):
    source = "sub start { show(@_); 0 } sub stop { show(@_); 0 }" + among(2, "show(@_); run(1)")
    done = replay(source, [job(1, limit=60), job(2, cores=3, user="b\tö\\")], cores=3, cores_per_node=2)
    tasks = [
        {"id": 1, "user": "ann", "np": 1, "timelimit": 60, "is_own": 1, "blocked": 0},
        {
            "id": 2,
            "user": "b\tö\\".encode().decode("latin-1"),
            "np": 3,
            "timelimit": 10,
            "is_own": 1,
            "blocked": 0,
        },
    ]
    identity = [{"queue": "main", "version": "5.24"}]
    assert done.shown == [identity, [tasks, 0, "node1:1", "node1:2", "node2:1"], identity]
    assert (done.starts, done.failures) == ([0, 10], 0)


@pytest.mark.parametrize("count", [3, 40])
def test_the_list_is_a_fresh_copy(replay, count):
    body = """my $t = $_[0]; $t->[1]{np} = 9; delete +(shift @$t)->{id}; (splice @$t, 1, 1)->{np} = 9;
        @$t = reverse @$t; push @$t, {id => 0}; $t->[-1]{np} = 7;
        show(scalar @$t, $t->[-2]{id}, $t->[-2]{np}, $t->[-1]{np}); unblock(1, 'x')"""
    done = replay(among(count, body), [job(n) for n in range(1, count + 1)], cores=1)
    assert (done.shown, done.starts) == ([[count - 1, 2, 9, 7]], [10 * n for n in range(count)])


def test_a_pass_has_ten_calls_at_most(replay):
    jobs = [job(1, cores=12), *(job(n, 1) for n in range(2, 14))]
    assert replay(SCHEDULE, jobs, cores=12).starts == [0, *[10] * 10, 20, 20]


def test_events_as_the_code_sends_them(replay):
    done = replay(
        SCHEDULE + EVENTS, [job(1, cores=2, run=99, limit=60), job(2, 100, exit_status=3, limit=20)]
    )
    task, placed = {"id": 1, "user": "ann", "np": 2}, {"npextra": 0, "nodes": "node1:1,node2:1"}
    ending = {"start": T0, "worktime": 60, "timelimit": T0 + 60, "status": 0, "signal": 9, "core": 0}
    assert done.shown[:3] == [
        ["add", task | {"timelimit": 60, "is_own": 1}],
        ["start", task | placed | {"timelimit": 60, "time": T0}],
        ["finish", task | placed | ending | {"timedout": 1, "special": "Time limit exceeded"}],
    ]
    assert [done.shown[-1][1][name] for name in ("status", "signal", "special", "timedout")] == [3, 0, "", 0]
    assert len(done.shown) == 6


def test_events_as_the_guide_has_them(replay):
    done = replay("sub do_scedule { run($_[0][0]{id}, 'nowhere'); 0 }" + EVENTS, [job(1, cores=2, limit=60)])
    assert [fields["timelimit"] for _, fields in done.shown] == [T0 + 60] * 3
    assert (done.shown[1][1]["nodes"], done.starts) == (["node1:1", "node2:1"], [0])


def test_a_task_can_be_asked_about_in_its_last_event(replay):
    source = "sub event { show(get_task_info($_[1]{id}, 'user')) if $_[0] eq 'finish'; 0 }"
    done = replay(source + SCHEDULE, [job(1)], dialect="guide")
    assert (done.shown, done.failures) == ([["ann"]], 0)


def test_priority_and_delete(replay):
    body = "set_task_info(3, 'priority', 20); set_task_info(2, 'wait_for_fail', [3]); run(3)"
    done = replay(among(3, body) + EVENTS, [job(1), job(2), job(3)], cores=1)
    task = {"user": "ann", "np": 1, "timelimit": 10}
    assert ["priority", task | {"id": 3, "is_own": 1, "old_priority": 10, "new_priority": 20}] in done.shown
    assert [fields for name, fields in done.shown if name == "delete"] == [task | {"id": 2}]
    assert done.starts == [10, None, 0]


def test_the_queue_is_in_order_of_priority(replay):
    jobs = [job(1), job(2, 1), job(3, 2, user="bob")]
    assert replay(SCHEDULE, jobs, cores=1, config="[users]\nbob.def_priority = 11").starts == [0, 20, 10]


def test_time_is_simulated(replay):
    body = "show(time, get_time, scalar(localtime), scalar(gmtime), (localtime 0)[2]); run(1)"
    done = replay(among(1, body), [job(1, 5)], zone="Asia/Tokyo")
    assert done.shown == [[T0 + 5, T0 + 5, "Mon Jan  1 09:00:05 2024", "Mon Jan  1 00:00:05 2024", 9]]


@pytest.mark.parametrize(
    ("calls", "dialect", "times"),
    [
        ("disturb_at(time + 5); disturb_at(time + 7)", "code", [7]),
        ("disturb_at(time + 5); disturb_at(0)", "code", []),
        ("disturb_at(time - 5)", "code", [0]),
        ("disturb_at(time + 5); disturb_at(time - 5)", "guide", []),
        ("disturb_if(30, 1, '', '', '', 1)", "code", [5400, 91_800]),
        (
            "disturb_if(0, 2, 2, 2, 0, 1); disturb_if(30, 1, 1, 1, 0, 1); disturb_if('', 1, '', '', '', 0)",
            "code",
            [93_600],
        ),
    ],
)
def test_alarms(replay, calls, dialect, times):
    source = f"sub start {{ {calls}; 0 }} sub event {{ show(@_) if $_[0] eq 'alarm'; 0 }} {SCHEDULE}"
    done = replay(source, [job(1, run=100_000)], dialect=dialect)
    assert done.timed_log == [(time, '["alarm",null]') for time in times]


@pytest.mark.parametrize(("dialect", "count"), [("code", 2), ("guide", 1)])
def test_blocks(replay, dialect, count):
    source = """my $calls; sub do_schedule {
        my $blocks = sub { show(get_task_info(1, 'blocked'), get_task_info(1, 'blocks')) };
        if ($calls++) { show($_[0][0]{blocked}); unblock 1, 'a'; &$blocks;
            unblock 1, 'Total'; &$blocks; run 1 }
        else { block 1, $_ for qw(a b a); &$blocks }
        0 }"""
    expected = [[1, ["scheduler:a", "scheduler:b"]], [count], [1, ["scheduler:b"]], [0, []]]
    assert replay(source, [job(1)], dialect=dialect).shown == expected


@pytest.mark.parametrize(
    ("call", "order"),
    [
        ("3, -1", [3, 1, 2]),
        ("1, -2", [2, 3, 1]),
        ("1, 2", [2, 1, 3]),
        ("3, 1", [1, 3, 2]),
        ("2, 2", [1, 2, 3]),
    ],
)
def test_move(replay, call, order):
    body = f"move({call}); show(map $_->{{id}}, @{{list_queued()}}); unblock(1, 'x')"
    done = replay(among(3, body), [job(1), job(2), job(3)], cores=1)
    assert (done.shown, done.starts) == ([order], [10 * order.index(n) for n in (1, 2, 3)])


def test_task_fields(replay):
    names = "user group np priority timelimit added time queue owner task task_args args outfile nothing"
    source = among(
        1, f"show(map {{ get_task_info(1, $_) }} qw({names})); show(get_task_info(9, 'np')); run(1)"
    )
    common, config = ["ann", "lab", 2, 10, 60, T0], "def_queue = big\noutfile = $dir/out"

    def jobs():
        return [job(1, cores=2, limit=60, group="lab", name="sim")]

    code, guide = (replay(source, jobs(), config=config, dialect=dialect) for dialect in ("code", "guide"))
    assert code.shown == [[*common, None, "big", "big", "sim", ["sim"], None, "$dir/out", None], [None]]
    assert guide.shown[0] == [*common, T0, "big", "big", "sim", ["sim"], ["sim"], "$dir/out", None]
    assert (code.failures, guide.failures) == (0, 1)


def test_overwriting_fields_and_attributes(replay):
    body = """set_task_info(1, $_->[0], $_->[1]) for ['np', 4], ['timelimit', 5], ['dir', '/x'], ['new', 1];
        set_task_attr(2, 'aftertime', time + 50);
        show(map(get_task_info(1, $_), qw(np dir new)),
            get_task_attr(2, 'aftertime'), get_task_attr(2, 'ppn'));
        run(1)"""
    jobs = [job(1), job(2), job(3)]
    done = replay(among(3, body), jobs)
    assert (done.shown, done.starts) == ([[4, "/x", None, str(T0 + 50), None]], [0, 50, 5])


def test_a_running_task_has_a_deadline_that_can_be_moved(replay):
    source = """sub event { my ($name, $task) = @_;
        show(get_task_info(1, 'timelimit')) if $name =~ /start|add/;
        set_task_info(1, 'timelimit', time + 2) if $name eq 'add' && $task->{id} == 2; 0 }"""
    done = replay(source + SCHEDULE, [job(1, run=60), job(2, 5)], cores=1)
    assert (done.shown[:3], done.starts) == ([[60], [60], [T0 + 60]], [0, 7])


CONFIG = """
max_np = 1   # the server's
[groups]
staff = cy, dee
[clusters]
main.max_np = 2
[users]
ann.max_np = 3
b.ob.max_np = 3
+staff.max_np = 6
[clusterusers]
main.b.ob.max_np = 4
[profiles]
wide.max_np = 5
[mod]
my-module.*.*.a = 'any'
my_module.*.ann.a = ann
my-module.*.ann.b = ann
my-module.main.*.b = "queue"
my-module.main.*.c = queue
my-module.main.ann.c = both
other.*.*.d = no
"""


def test_user_settings(replay):
    body = """show(map(get_user_info($_, 'max_np'), qw(zed ann b.ob dee)), get_user_info('ann', 'max_time'));
        set_user_info('ann', 'max_np', 9); set_user_info('ann', 'mine', 8);
        show(map(get_user_info('ann', $_), qw(max_np __max_np mine)), get_user_info('zed', 'mine'));
        show(map get_user_profile_info('ann', $_, 'max_np'), qw(wide none)); run(1)"""
    code, guide = (replay(among(1, body), [job(1)], config=CONFIG, dialect=d) for d in ("code", "guide"))
    assert code.shown == [["2", "3", "4", "6", "360000"], [9, None, 8, None], ["5", "3"]]
    assert guide.shown[1] == ["3", 9, 8, None]


@pytest.mark.parametrize(("dialect", "scalar"), [("code", 1), ("guide", "any")])
def test_module_settings(replay, dialect, scalar):
    source = (
        "show(get_settings('ann', qw(a b c d))); show(get_settings('*', 'a'), scalar get_settings('', 'a'));"
    )
    done = replay(source + SCHEDULE, [job(1)], config=CONFIG, dialect=dialect)
    assert done.shown == [["ann", "queue", "both", None], ["any", scalar]]


def test_mode_and_stored_data(replay):
    source = "sub start { save_data 'k', {n => 1}; 0 } sub stop { show(get_data 'k', get_data 'no'); 0 }"
    done = replay(
        source + among(1, "show(get_mode, get_mode & MODE_RUN_ALLOW, MODE_QUEUE_ALLOW); run(1)"), [job(1)]
    )
    assert done.shown == [[9, 1, 8], [{"n": 1}, None]]


def test_processors_and_lists(replay):
    body = """run(1, 'b:2'); show(get_free_cpus, list_future);
        my @names = qw(blocked blocked_reasons ids own max);
        show(map { my $pe = $_; [map get_pe_info($pe, $_), @names] } qw(b:1 c:1 z));
        show(map { [@$_{qw(id npextra extranodes time)}] } @{list_running()}, @{list_queued()})"""
    config = "occupy_full_node = 1\n[clusters]\nmain.pe = a:1 a:2\nmain.pe = b:1 b:2 c:1"
    reserved = [Reserved(T0 - 5, T0 + 500, 1)]
    done = replay(
        among(2, body), [job(1, limit=60), job(2, cores=3)], cores=5, config=config, reserved=reserved
    )
    assert done.shown == [
        [["a:1", "a:2"], {"1": {"id": 1, "np": 1, "npextra": 1, "time": T0 + 60, "user": "ann"}}],
        [[0, None, [1], 1, 1], [1, ["reservation"], [], 1, 1], [None] * 5],
        [[1, 1, ["b:1"], T0], [2, 0, None, None]],
    ]
    assert done.starts == [0, 10]


def test_select_cpus(replay):
    source = """sub select_cpus { my ($id, $free, $out) = @_;
            @$out = $id == 1 ? $free->[-1] : $id == 2 ? '!no room'
                : get_time > get_task_info($id, 'added') ? @$free : (); 0 }
        sub event { show($_[1]{nodes}, get_task_info(2, 'blocks')) if $_[0] eq 'start'; 0 }"""
    done = replay(source + SCHEDULE, [job(1), job(2), job(3)], config="pe_select = scheduler")
    assert (done.shown, done.starts) == (
        [["node4:1", None], ["node1:1", ["scheduler:no room"]]],
        [0, None, 10],
    )


def test_a_task_that_is_too_wide_takes_what_is_free_and_waits(replay):
    source = "sub do_schedule { show(scalar @_ - 2); run($_[0][0]{id}); 0 }"
    done = replay(source, [job(1, cores=2), job(2, 1, cores=3), job(3, 2, cores=2), job(4, 3)])
    assert (done.shown, done.starts) == ([[4], [2], [0], [0]], [0, 10, 20, 20])


@pytest.mark.parametrize(
    ("config", "reason", "expected"),
    [
        ("max_sum_np = 3", "maximum np reached", [0, 3600, 7200]),
        ("max_cpuh = 4", "maximum cpu*hours reached", [0, 0, 3600]),
        ("max_run = 1", "maximum runned reached", [0, 0, 3600]),
        ("time_restrict_file = windows", "time restrictions", [7200, 7200, 7200]),
        ("", "wait for blocked cpus", [50, 50, 50]),
    ],
)
def test_the_limits_of_violates(replay, tmp_path, config, reason, expected):
    (tmp_path / "windows").write_text(
        "# Mondays\nmain: 1 0 0 0:30 1 - 2:00 1 ann bob\nother: 1 0 0 0:00 1 - 9:00 1\n"
    )
    source = "sub do_schedule { &fcfs; show(map @{$_->{blocks}}, @{list_queued()}); 0 }"
    jobs, reserved = (
        [job(n, cores=2, run=3600) for n in (1, 2, 3)],
        [] if config else [Reserved(T0, T0 + 50, 7)],
    )
    done = replay(source, jobs, cores=8, config=config, reserved=reserved)
    assert {block for blocks in done.shown for block in blocks} == {f"__internal__:{reason}"}
    assert done.starts == expected


@pytest.mark.parametrize(("dialect", "blocked"), [("code", [0, 1]), ("guide", [1, 0])])
def test_the_flag_of_violates(replay, dialect, blocked):
    body = "show(violates(1), violates(2, 1)); show(map get_task_info($_, 'blocked'), 1, 2)"
    done = replay(
        among(2, body), [job(1, cores=2), job(2, cores=2)], config="max_sum_np = 1", dialect=dialect
    )
    assert done.shown == [[1, 1], blocked]


@pytest.mark.parametrize(("dialect", "expected"), [("code", [0, 0]), ("guide", [0, 10])])
def test_only_the_guide_knows_max_tasks(replay, dialect, expected):
    assert replay(SCHEDULE, [job(1), job(2)], config="max_tasks = 1", dialect=dialect).starts == expected


@pytest.mark.parametrize(
    ("kind", "condition", "start"), [("run", "a", 0), ("ok", "o", 10), ("fail", "o", 20), ("ok", "a", None)]
)
def test_dependencies(replay, kind, condition, start):
    body = f"""set_task_info(3, 'wait_for_{kind}', [1, 2]); set_task_info(3, 'wait_cond_type', '{condition}');
        run(1)"""
    assert replay(among(3, body), [job(1), job(2, run=20, exit_status=1), job(3)]).starts[2] == start


def test_the_daily_quota_example(tmp_path):
    jobs = [
        job(1, run=100, limit=900),
        job(2, 1, run=800),
        job(3, 2, run=800),
        job(4, 3, run=5000, user="bob"),
    ]
    config, module = (
        "[mod]\ndaily_quota.*.ann.seconds = 1000",
        ROOT / "corehours/replay/examples/daily_quota.pl",
    )
    done = PerlReplay(tmp_path, module, jobs, config=config, zone="Asia/Kolkata")
    assert (done.starts, done.notes) == ([0, 100, 18.5 * 3600, 3], "")


@pytest.mark.parametrize(
    "source",
    [
        "$cleo = 1.0; sub do_schedule { run $_[0][0]{id}; 0 }",
        "$cleo = 1.0; sub do_scedule { ($tasks) = @_; run $tasks->[0]{id}; 0 }",
        "my $cleo = 1.0; sub do_scedule { run $_[0][0]{id}; 0 }",
    ],
)
def test_a_module_need_not_declare_what_the_guide_does_not_ask_for(tmp_path, source):
    (tmp_path / "plain").write_text(source)
    done = PerlReplay(tmp_path, tmp_path / "plain", [job(1)])
    assert (done.starts, done.failures) == ([0], 0)


def test_settings_under_the_name_that_cleo_gives_a_file(replay):
    done = replay("show(get_settings('', 'a'));" + SCHEDULE, [job(1)], config="[mod]\nmy_module_pl.*.*.a = 7")
    assert done.shown == [["7"]]
