import signal
import time
import zipfile
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from types import SimpleNamespace
from unittest.mock import patch

import pytest

from corehours.accounting.billing.closing import close_month
from corehours.core.site import Site
from tests.support import htcondor, lsf, pbs
from tests.support.privacy import HEADER, TRACE, aliases, erase, grow, job, site, users
from tests.support.processes import die_before_move, forked
from tests.support.searching import content_of, files_with
from tests.support.sites import build, command, make_site, one, one_cluster, query

# 4 core-hours cost 0.005, so two such lines would round to 0.02, and one of 8 core-hours to 0.01.
SETTINGS = """[clusters.c.fairshare]
half_life = "3650d"
shares = {lab = 1, "lab/zebedee" = 3, "lab/bo" = 1}
[[rates]]
from = 2015-01-01
core_hour = 0.00125
"""
CROSSING = "2|crossing|zebedee|1|lab|batch|COMPLETED|{0}|{0}|2026-02-01T05:00:00|4|/w\n".format(
    "2026-01-31T23:00:00"
)
ACTIVE = [
    job(1, "zebedee", "secret", hours=1),
    CROSSING,
    job(3, "zebedee", "young", "2026-03-05"),
    job(4, "bo", "young", "2026-03-06"),
]
SHARES = "SELECT date, path, usage, actual_share, factor FROM fairshare_daily WHERE {} ORDER BY ALL"
KEPT_SHARES = SHARES.format("month > '2026-01' OR kind != 'user' OR path = '/lab/bo'")
NAMED_IN_JANUARY = """
    SELECT list(DISTINCT job_id) FROM (FROM job_runs UNION ALL BY NAME FROM job_charges)
    WHERE user_name = 'zebedee' AND month = '2026-01'
"""


def clock_at(day):
    now = datetime.fromisoformat(f"{day}T12:00:00Z").timestamp()
    return patch("corehours.core.settings.retention.time", SimpleNamespace(time=lambda: now))


@pytest.fixture
def in_may():
    with clock_at("2026-05-15"):
        yield


def keep_names_for(folder, months):
    with (folder / "corehours.toml").open("a") as file:
        file.write(f"[retention]\nnames_after_months = {months}\n")


def approximately(rows):
    return [pytest.approx(row) for row in rows]


def archived_jobs_of(folder, name):
    texts = (content_of(path).decode() for path in (folder / "warehouse" / "archive").rglob("*.zst"))
    return {line.partition("|")[0] for text in texts for line in text.splitlines() if name in line}


def assert_counts_across_the_limit_warn(folder):
    def is_unknown(metric, first, *more):
        asked = command(
            "usage", "--metrics", metric, "--from", first, *more, "--format", "json", "--site", folder
        )
        unknown = any(row[metric] is None for row in asked.json)
        assert asked.json and unknown == (f"{metric} is unknown" in asked.err)
        return unknown

    assert is_unknown("active_users", "2026-01") and is_unknown("new_users", "2026-02")
    assert not is_unknown("active_users", "2026-02") and not is_unknown("core_hours", "2026-01")
    assert not is_unknown("active_users", "2026-01", "--by", "month")


def exported_closed_jobs(folder, user):
    exported = command("export", "person", user, "--out", folder / "own.zip", "--site", folder)
    assert exported.code == 0, exported.err
    return zipfile.ZipFile(folder / "own.zip").read("closed_statements/job_charges.csv").decode()


@pytest.mark.long
def test_a_leaver_gets_what_closed_statements_still_hold(tmp_path, in_may):
    close_month(Site(site(tmp_path, [*ACTIVE, job(5, "leaver", "own")], more=SETTINGS)), "2026-01")
    keep_names_for(tmp_path, 3)
    build(tmp_path)
    rows = exported_closed_jobs(tmp_path, "leaver")
    assert (rows.count("leaver"), rows.count("zebedee")) == (1, 0)


@pytest.mark.parametrize(
    "closes", ["before", *(pytest.param(when, marks=pytest.mark.long) for when in ("never", "after"))]
)
def test_an_active_user_loses_their_name_on_old_records_and_no_figure_changes(tmp_path, in_may, closes):
    def assert_no_figure_changed():
        amounts = query(tmp_path, "SELECT month, sum(amount) FROM charges GROUP BY month ORDER BY month")
        assert amounts == [(f"2026-0{n}", Decimal(c) / 100) for n, c in enumerate((1, 3, 2), 1)]
        assert one(tmp_path, "SELECT count(*) FROM charges WHERE is_correction") == 0
        assert (
            query(
                tmp_path, "SELECT month, count(*) FROM charges GROUP BY month, user_name HAVING count(*) > 1"
            )
            == []
        )

    site(tmp_path, ACTIVE, more=SETTINGS)
    shares = query(tmp_path, KEPT_SHARES)
    if closes == "before":
        close_month(Site(tmp_path), "2026-01")
    keep_names_for(tmp_path, 3)
    build(tmp_path)
    if closes == "after":
        close_month(Site(tmp_path), "2026-01")
    (tmp_path / "in" / "again.txt").write_text(HEADER + ACTIVE[0])
    build(tmp_path, full=closes == "never")
    assert users(tmp_path) == ["anon", "zebe", "zebe", "bo"]
    assert archived_jobs_of(tmp_path, "zebedee") == {"2", "3"}
    assert one(tmp_path, NAMED_IN_JANUARY) == ["2"]
    assert not [path for path in files_with(tmp_path, "secret") if "statements" not in path]
    assert query(tmp_path, SHARES.format("month = '2026-01' AND path LIKE '%zebedee'")) == []
    assert query(tmp_path, KEPT_SHARES) == approximately(shares)
    assert_no_figure_changed()
    if closes == "before":
        assert_counts_across_the_limit_warn(tmp_path)
        assert exported_closed_jobs(tmp_path, "zebedee").count("secret") == 1

    with clock_at("2026-06-01"):
        build(tmp_path)
    assert archived_jobs_of(tmp_path, "zebedee") == {"3"}
    assert one(tmp_path, "SELECT count(DISTINCT user_name) FROM job_runs") == 3
    assert_no_figure_changed()


@pytest.mark.long
def test_a_late_job_corrects_a_closed_month_under_the_pseudonym(tmp_path, in_may):
    close_month(Site(site(tmp_path, ACTIVE, more=SETTINGS)), "2026-01")
    grow(tmp_path, job(5, "zebedee", "secret", hours=2))
    close_month(Site(tmp_path), "2026-02")
    keep_names_for(tmp_path, 3)
    grow(tmp_path, job(6, "zebedee", "secret", hours=4))
    corrections = (
        "SELECT month, left(user_name, 4), amount::DOUBLE FROM charges WHERE is_correction ORDER BY 1"
    )
    assert query(tmp_path, corrections) == [("2026-02", "anon", 0.01), ("2026-03", "anon", 0.02)]
    assert query(tmp_path, "SELECT DISTINCT job_name FROM job_charges WHERE is_correction") == [(None,)]


@pytest.mark.deep
def test_the_command_clears_the_copies_and_fair_share_names_no_old_job(tmp_path, in_may):
    def fair_share(*options):
        return command("fairshare", *options, "--format", "json", "--site", tmp_path).json

    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "jobs.txt").write_text(HEADER + "".join(ACTIVE) + job(5, "leaver", "secret"))
    make_site(tmp_path, one_cluster("slurm", "in", more=SETTINGS))
    assert command("run", "--site", tmp_path, keeps_runs=True).code == 0
    assert [path for path in files_with(tmp_path, "secret|leaver") if "dagster" in path]
    before = {row["path"]: row["what_if_usage"] for row in fair_share("--half-life", "0")}
    keep_names_for(tmp_path, 3)
    assert command("run", "--site", tmp_path, keeps_runs=True).code == 0
    assert files_with(tmp_path, "secret|leaver") == []
    assert Site(tmp_path).keep_superseded_days == 7
    after = {row["path"]: row["what_if_usage"] for row in fair_share("--half-life", "0")}
    assert before["/lab/zebedee"] == after["/lab/zebedee"] == pytest.approx(4 * (1 + 6 + 2) * 3600)
    explained = command("fairshare", "--explain", "zebedee", "--site", tmp_path).out
    assert "2026-01-31" in explained and "2026-01-10" not in explained
    assert command("verify", "--site", tmp_path).code == 0


@pytest.mark.long
def test_erasing_an_active_user_gives_the_rest_the_same_pseudonym(tmp_path, in_may):
    erase(site(tmp_path, ACTIVE, more=SETTINGS + "[retention]\nnames_after_months = 3\n"))
    assert files_with(tmp_path, TRACE) == []
    assert one(tmp_path, "SELECT count(DISTINCT user_name) FROM job_runs") == 2
    assert one(tmp_path, "SELECT max(shares) FROM fairshare_daily WHERE path LIKE '/lab/anon%'") == 3


def test_the_lines_of_one_job_or_reservation_keep_the_name_or_lose_it_together(tmp_path, in_may):
    # T is two hours before February, and job 8 ends after that.
    lines = [pbs.line(0, "Q", job_id, pbs.queued()) for job_id in ("7.head", "8.head")]
    lines += [pbs.line(10, "S", job_id, pbs.started(10)) for job_id in ("7.head", "8.head")]
    lines += [
        pbs.line(20, "E", "7.head", pbs.ended(10, 20)),
        pbs.line(9000, "E", "8.head", pbs.ended(10, 9000)),
    ]
    for at, number, end in [(9001, 1, 9999), (-9000, 1, 0), (-9000, 2, 0)]:
        times = f"start={pbs.T - 3600} end={pbs.T + end} nodes=(n1:ncpus=4)"
        lines.append(pbs.line(at, "B", f"R{number}.head", f"owner=ann@head {times}"))
    more = "[retention]\nnames_after_months = 3\n"
    build(make_site(tmp_path, one_cluster("pbs", pbs.log(tmp_path, *lines), more=more)))
    (text,) = (content_of(path).decode() for path in (tmp_path / "warehouse" / "archive").rglob("*.zst"))
    assert {line.split(";")[2] for line in text.splitlines() if "=anon" in line} == {"7.head", "R2.head"}
    assert [user == "anon" for user in users(tmp_path)] == [True, False]


def test_an_early_resize_goes_with_its_job_and_a_file_without_records_ages_too(tmp_path, in_may):
    start, day = -60 * 86400, 86400
    crossing = lsf.resize(start + day, ["a"], ["b"], since=start, start=start)
    crossing += lsf.record(submit=start, start=start, finish=day)
    old = lsf.record(8, submit=start, start=start, finish=start + day)
    settings = one_cluster("lsf", pbs.log(tmp_path, old, crossing))
    (tmp_path / "startd").write_text(htcondor.ad(StarterExitStatus=0, Cmd='"secret"'))
    settings += '[clusters.pool]\nscheduler = "htcondor"\nfiles = ["startd"]\n'
    in_january = SimpleNamespace(time=lambda: float(pbs.T), monotonic=time.monotonic)
    with patch("corehours.engine.ingest.archive.time", in_january):
        build(make_site(tmp_path, settings + "[retention]\nnames_after_months = 3\n"))
    texts = (content_of(path).decode() for path in (tmp_path / "warehouse" / "archive").rglob("*.zst"))
    lines = [line for text in texts for line in text.splitlines()]
    assert [line.split()[3] for line in lines if line.startswith('"JOB') and '"anon' in line] == ["8"]
    assert not [line for line in lines if "secret" in line or line == 'Owner = "ann"']


def test_a_name_that_cannot_go_does_not_hold_up_the_others(tmp_path, in_may):
    people = ["User", "lab", "zebedee"]
    jobs = [job(n, user, "x", f"2026-0{m}-10") for m in (1, 3) for n, user in enumerate(people, 10 * m)]
    site(tmp_path, jobs, more="[retention]\nnames_after_months = 3\n")
    assert users(tmp_path) == ["User", "lab", "anon", "User", "lab", "zebe"]


def test_old_share_trees_lose_names_and_a_leavers_usage_stays_in_a_newer_one(tmp_path, in_may):
    def tree(day):
        rows = [
            "c||root|||1",
            f"c|root|lab|||{day[-2:]}",
            *(f"c||lab|{user}||{n}" for n, user in enumerate(people, 1)),
        ]
        return f"assoc-{day}T000000Z.txt", "\n".join(
            ["Cluster|ParentName|Account|User|Partition|Share", *rows, ""]
        )

    people = ["zebedee", "bo", "leaver"]
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "jobs.txt").write_text(HEADER + "".join(ACTIVE) + job(5, "leaver", "x"))
    for name, text in map(tree, ["20260102", "20260120"]):
        (tmp_path / "in" / name).write_text(text)
    make_site(tmp_path, one_cluster("slurm", "in", more='[clusters.c.fairshare]\nhalf_life = "0"'))
    keep_names_for(tmp_path, 3)
    build(tmp_path)
    name, text = tree("20260301")
    (tmp_path / "in" / name).write_text(text)
    build(tmp_path)
    first_named = "SELECT min(valid_from)::DATE::VARCHAR FROM share_trees WHERE name = 'zebedee'"
    assert one(tmp_path, first_named) == "2026-01-20"
    hours = "SELECT left(path, 9), usage / 3600 FROM fairshare_daily WHERE date = '2026-03-06' AND usage > 0"
    expected = {"/": 52, "/lab": 52, "/lab/zebe": 36, "/lab/bo": 8, "/lab/anon": 8}
    assert dict(query(tmp_path, hours)) == pytest.approx(expected)


def build_until_killed(folder, moves):
    die_before_move(moves)
    with clock_at("2026-05-15"):
        build(folder)


@pytest.mark.deep
@pytest.mark.parametrize("moves", [6, *(pytest.param(moves, marks=pytest.mark.long) for moves in (4, 8))])
def test_the_next_run_finishes_what_a_kill_cut_short(tmp_path, in_may, moves):
    shares = query(site(tmp_path, ACTIVE, more=SETTINGS), KEPT_SHARES)
    keep_names_for(tmp_path, 3)
    (process := forked(build_until_killed, tmp_path, moves)).join()
    assert process.exitcode == -signal.SIGKILL
    build(tmp_path)
    assert archived_jobs_of(tmp_path, "zebedee") == {"2", "3"}
    assert files_with(tmp_path, "secret") == []
    assert query(tmp_path, KEPT_SHARES) == approximately(shares)


def test_retention_drops_old_text_and_then_those_who_have_left(tmp_path):
    def ago(days):
        return f"{datetime.now(UTC) - timedelta(days):%Y-%m-%d}"

    jobs = [job(1, "ann", "young", ago(20)), job(2, "zebedee", "secret", ago(800))]
    site(tmp_path, [*jobs, job(3, "ann", "secret", ago(200)), job(4, "ann", "young", ago(10))])
    config, names = (
        (tmp_path / "corehours.toml").read_text(),
        "SELECT user_name, job_name FROM job_runs ORDER BY job_id",
    )
    config += "[retention]\ntext_after_months = 3\n"
    build(make_site(tmp_path, config))
    assert query(tmp_path, names) == [("ann", "young"), ("zebedee", None), ("ann", None), ("ann", "young")]
    build(make_site(tmp_path, config + "names_after_months = 12\n"))
    grow(tmp_path, job(5, "ann", "secret", ago(300)) + job(6, "ann", "young", ago(5)))
    build(tmp_path, full=True)
    assert files_with(tmp_path, TRACE) == []
    assert one(tmp_path, "SELECT sum(amount) FROM charges") == 6 * 8
    grow(tmp_path, job(7, "zebedee", "back", ago(2)))
    assert [user[:4] for user, _ in query(tmp_path, names)] == ["ann", "anon", *["ann"] * 4, "zebe"]


def test_retention_goes_by_the_person_and_not_by_the_login(tmp_path):
    old, young = "2015-01-01", f"{datetime.now(UTC) - timedelta(9):%Y-%m-%d}"
    top = aliases(tmp_path, "user,asmith,ann,\nuser,bob2,bo,\nuser,cc,carol,\n")
    jobs = [("asmith", old), ("ann", young), ("bo", old), ("bob2", young), ("cc", old)]
    jobs = [job(number, user, "x", day) for number, (user, day) in enumerate(jobs, 1)]
    site(tmp_path, jobs, top, "[retention]\nnames_after_months = 12\n")
    assert users(tmp_path) == ["anon", "ann", "anon", "bo", "anon"]
    assert one(tmp_path, "SELECT count(job_name) FROM job_runs") == 2
    assert one(tmp_path, "SELECT count(DISTINCT user_name) FROM job_runs") == 5
    grow(tmp_path, job(6, "cc", "x", young))
    assert users(tmp_path)[4:] == ["anon", "caro"]
