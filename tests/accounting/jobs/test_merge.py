from itertools import permutations

import pytest

import corehours
from corehours.accounting.jobs.choice import disagreement_warnings
from corehours.core.site import Site
from corehours.store.catalogue import load_published
from tests.support.jobs import DAY, JANUARY
from tests.support.sites import build, make_site, one_cluster, query

HEADER = "JobID|State|Submit|Start|End|ElapsedRaw|NCPUS|Account|Group\n"
T = JANUARY + 20 * DAY


def row(job="1", state="COMPLETED", submit=T, start=T + 10, end=T + 110, elapsed=100, cpus=1, account="a"):
    return f"{job}|{state}|{submit}|{start or 'Unknown'}|{end or 'Unknown'}|{elapsed}|{cpus}|{account}|g\n"


def merged(tmp_path, *dumps):
    """The same in every order of arrival."""
    outcomes = []
    for order in permutations(dumps):
        files = [tmp_path / f"dump{number}" for number in range(len(order))]
        for file, rows in zip(files, order, strict=True):
            file.write_text(HEADER + rows)
        outcomes.append(corehours.read_jobs(*files).drop_columns(["source_file", "source_line"]).to_pylist())
    assert all(outcome == outcomes[0] for outcome in outcomes)
    return outcomes[0]


def test_finished_beats_running_beats_waiting_even_from_an_earlier_file(tmp_path):
    later = row("2", end=T + 999)
    waiting, running = row("1", "PENDING", start=0, end=0, elapsed=0), row("1", "RUNNING", end=0, elapsed=40)
    assert [run["state"] for run in merged(tmp_path, waiting + later, running) if run["job_id"] == "1"] == [
        "running"
    ]
    (run,) = [run for run in merged(tmp_path, waiting, running + later, row()) if run["job_id"] == "1"]
    assert (run["state"], run["run_seconds"]) == ("completed", 100)


def test_a_running_job_counts_to_its_last_reported_elapsed_time(tmp_path):
    (run,) = merged(tmp_path, row("1", "RUNNING", end=0, elapsed=40), row("1", "RUNNING", end=0, elapsed=70))
    assert (run["finish_time"], run["counted_until"].timestamp()) == (None, T + 80)


def test_fuller_beats_thinner_and_then_the_later_file_wins(tmp_path):
    later = row("2", start=T + 20, end=T + 999)
    assert merged(tmp_path, row(account="full"), row(account="") + later)[0]["account"] == "full"
    for old, new in permutations(["x", "y"]):
        assert merged(tmp_path, row(account=old), row(account=new) + later)[0]["account"] == new


def test_a_tie_is_settled_the_same_in_any_order(tmp_path):
    with pytest.warns(UserWarning, match="differ in the account of 1 run"):
        assert len(merged(tmp_path, row(account="x"), row(account="y"), row(account="z"))) == 1


def test_a_job_number_alone_is_no_key(tmp_path):
    runs = merged(tmp_path, row(), row(submit=T + 500, start=T + 500, end=T + 600))
    assert len({run["run_id"] for run in runs}) == 2


def test_run_ids_are_stable_and_differ_by_cluster(tmp_path):
    (tmp_path / "dump").write_text(HEADER + row("19_3"))
    ids = [
        corehours.read_jobs(tmp_path / "dump", cluster=name)["run_id"][0].as_py() for name in ("alder", "b")
    ]
    # printf 'alder|19|3|1768953600000000|' | md5sum
    assert ids[0] == "560feb171afcd8e9" != ids[1]


def test_a_waiting_row_yields_to_a_run_that_starts_months_later(tmp_path):
    site = make_site(tmp_path, one_cluster("slurm", "dump*"))
    (site / "dump1").write_text(
        HEADER + row("1", "PENDING", start=0, end=0) + row("7_[1-2]", "PENDING", start=0, end=0)
    )
    build(site)
    assert query(site, "SELECT month, count(*) FROM job_runs GROUP BY 1") == [("2026-01", 2)]
    start = T + 60 * DAY
    (site / "dump2").write_text(
        HEADER + "".join(row(job, start=start, end=start + 100) for job in ("1", "7_1", "7_2"))
    )
    build(site)
    assert query(site, "SELECT month, count(*) FROM job_runs GROUP BY 1") == [("2026-03", 3)]
    assert query(site, "SELECT kept, duplicate FROM input_files ORDER BY path") == [(0, 2), (3, 0)]


@pytest.mark.parametrize(("field", "payer"), [("group", "g"), ("account", "a")])
def test_account_field_names_who_pays(tmp_path, field, payer):
    site = make_site(tmp_path, one_cluster("slurm", "dump", more=f'account_field = "{field}"'))
    (site / "dump").write_text(HEADER + row())
    build(site)
    assert query(site, "SELECT account FROM usage_daily") == [(payer,)]


@pytest.mark.parametrize("local_has_ended", [True, False])
@pytest.mark.filterwarnings("ignore:.*in the repeated hour")
def test_a_run_in_the_repeated_hour_counts_once_from_local_times_and_epochs(tmp_path, local_has_ended):
    second_one_oclock = 1_762_063_200  # 2025-11-02T01:00:00-05:00
    submit, start, end = (second_one_oclock + 60 * minutes for minutes in (5, 10, 20))
    clock = [f"2025-11-02T01:{minutes:02}:00" for minutes in (5, 10, 20)]
    local, exact = tmp_path / "local", tmp_path / "exact"
    for exact_has_ended in (True, not local_has_ended):
        files = ((local, clock, local_has_ended), (exact, [submit, start, end], exact_has_ended))
        for file, times, has_ended in files:
            ending = ("COMPLETED", *times, 600) if has_ended else ("RUNNING", *times[:2], 0, 100)
            file.write_text(HEADER + row("1", *ending))
        (run,) = corehours.read_jobs(local, exact, timezone="America/New_York").to_pylist()
        assert (run["run_seconds"], run["time_is_ambiguous"]) == (600, not exact_has_ended)
        assert run["start_time"].timestamp() == start - 3600 * (not exact_has_ended)


@pytest.mark.filterwarnings("ignore:.*in the repeated hour")
def test_an_hourly_job_keeps_both_runs_of_the_repeated_hour(tmp_path):
    hours = [row("1", "REQUEUED", t, t, t + 100) for t in (1_762_059_600, 1_762_063_200)]
    local = row("1", "REQUEUED", "2025-11-02T01:00:00", "2025-11-02T01:00:00", "2025-11-02T01:01:40")
    (tmp_path / "exact").write_text(HEADER + "".join(hours))
    (tmp_path / "local").write_text(HEADER + local * 2)
    assert len(corehours.read_jobs(tmp_path / "exact", tmp_path / "local", timezone="America/New_York")) == 2


def accounts_after(folder, *dumps):
    """Each dump is a name and its text, and arrives on a night of its own."""
    site = make_site(folder, one_cluster("slurm", "in"))
    (site / "in").mkdir(exist_ok=True)
    for name, text in dumps:
        (site / "in" / name).write_text(text)
        build(site)
    accounts = query(site, "SELECT account, count(*) FROM job_runs GROUP BY 1")
    return accounts, disagreement_warnings(load_published(Site(site)))


def dump_of(account):
    return HEADER + "".join(row(str(job), account=account) for job in range(20))


@pytest.mark.parametrize(("old", "new"), [("astro", "physics"), ("physics", "astro")])
@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("z_1775008800.txt", "a_1775613600.txt"),
        ("z-2026-04-01", "a-2026-04-08"),
        ("20260401.txt", "20260408T020000Z.txt"),
        ("january.txt", "again_2026_04_08.txt"),
    ],
)
def test_the_time_in_its_name_makes_a_dump_the_later_one(tmp_path, earlier, later, old, new):
    assert accounts_after(tmp_path, (later, dump_of(new)), (earlier, dump_of(old))) == ([(new, 20)], [])


@pytest.mark.parametrize(("old", "new"), [("astro", "physics"), ("physics", "astro")])
def test_a_dump_that_takes_anothers_place_is_the_later_one(tmp_path, old, new):
    longer = dump_of(old) + row("7", submit=T + DAY, start=T + DAY, end=T + DAY + 100, account=new)
    assert accounts_after(tmp_path, ("dump", longer), ("dump", dump_of(new))) == ([(new, 21)], [])


@pytest.mark.parametrize(("old", "new"), [("astro", "physics"), ("physics", "astro")])
def test_the_later_of_two_dumps_in_one_file_wins(tmp_path, old, new):
    accounts, (warning,) = accounts_after(tmp_path, ("all", dump_of(old) + dump_of(new)))
    assert accounts == [(new, 20)]
    assert (
        warning
        == "in/all: its records differ in the account of 20 runs, such as job 0; the later line counts. "
        "No action is needed"
    )


def test_dumps_of_unknown_age_go_one_way_with_a_warning_until_one_gets_a_date(tmp_path):
    accounts, (warning,) = accounts_after(tmp_path, ("x", dump_of("physics")), ("y", dump_of("astro")))
    assert accounts == [("astro", 20)]
    assert warning.startswith("in/y and in/x differ in the account of 20 runs")
    (tmp_path / "in/x").rename(tmp_path / "in/x-2026-04-08")
    assert accounts_after(tmp_path, ("y", dump_of("astro"))) == ([("physics", 20)], [])


def test_figures_that_differ_are_warned_of_and_equal_records_are_not(tmp_path):
    assert accounts_after(tmp_path, ("x", HEADER + row()), ("y", HEADER + row() + row()))[1] == []
    (warning,) = accounts_after(tmp_path, ("z", HEADER + row(cpus=8)))[1][:1]
    assert "differ in the num_cores of 1 run" in warning


@pytest.mark.parametrize(("written", "expected"), [("new", "new"), ("ol+", "old")])
def test_a_later_dump_with_fewer_columns_still_renames_unless_it_cut_the_name(tmp_path, written, expected):
    thin = HEADER.replace("|Group", "") + row(account=written).replace("|g\n", "\n")
    accounts_after(tmp_path, ("2026-04-01", HEADER + row(account="old")), ("2026-04-08", thin))
    assert query(tmp_path, "SELECT account, group_name FROM job_runs") == [(expected, "g")]
