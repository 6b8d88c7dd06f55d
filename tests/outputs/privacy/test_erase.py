import csv
import io
import shutil
import signal
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest

from corehours.accounting.billing.closing import close_month, review
from corehours.core.site import Site
from corehours.outputs.mail.record import mail_folder
from corehours.readers.erasing import Chosen
from corehours.readers.registry import scheduler_named
from corehours.store.json_files import write_json
from tests.support import lsf
from tests.support.files import shared
from tests.support.postgres import execute, postgres_programs, postgres_server
from tests.support.privacy import (
    HEADER,
    JOBS,
    OTHERS,
    RATES,
    TRACE,
    aliases,
    erase,
    figures,
    grow,
    job,
    site,
    users,
)
from tests.support.processes import die_before_move, forked
from tests.support.searching import files_with
from tests.support.sites import build, command, csv_site, make_site, one, query


def test_no_trace_is_left_and_none_comes_back(tmp_path):
    (tmp_path / "names.csv").write_text("login,name,mail\nzebedee,Zeb Dee,zd@example.org\n")
    (tmp_path / "units.csv").write_text("user,parent\nzebedee,optics\n")
    site(tmp_path, top='names = "names.csv"\norganisation = "units.csv"\n')
    before, others = figures(tmp_path), query(tmp_path, OTHERS)
    assert "names.csv (line 2)" in erase(tmp_path).err
    assert files_with(tmp_path, TRACE) == []
    assert figures(tmp_path) == pytest.approx(before | {("display_names", 0): 0})
    assert query(tmp_path, OTHERS) == others
    assert one(tmp_path, "SELECT sum(core_hours) FROM usage_by_organisation WHERE path = '/optics'") == 20

    shutil.copy(tmp_path / "in" / "jobs.txt", tmp_path / "in" / "copy_of_zebedee.txt")
    (tmp_path / "in" / "wide.txt").write_text(HEADER + job(5, "zebedee", "secret"), encoding="utf-16")
    line = job(6, "zebedee", "secret") + job(7, "zebedee2", "plain")
    # The log is read while it ends within the other user's name.
    cut = line.index("zebedee2") + len("zebedee")
    grow(tmp_path, line[:cut])
    grow(tmp_path, line[cut:])
    build(tmp_path, full=True)
    assert files_with(tmp_path, TRACE) == []
    by_user = query(
        tmp_path, "SELECT left(user_name, 4), count(*) FROM job_runs GROUP BY user_name ORDER BY ALL"
    )
    assert by_user == [("anon", 4), ("zebe", 1), ("zebe", 2)]
    assert command("verify", "--site", tmp_path).code == 0

    shutil.rmtree(tmp_path / "warehouse" / "archive" / "segments")
    build(tmp_path, full=True)
    assert files_with(tmp_path, TRACE) == []

    erase(tmp_path, "zebedee", "--login-reused")
    grow(tmp_path, job(8, "zebedee", "new"))
    assert query(tmp_path, "SELECT job_id, job_name FROM job_runs WHERE user_name = 'zebedee'") == [
        ("8", "new")
    ]


def test_nothing_changes_for_a_wrong_name_or_without_a_yes(tmp_path, monkeypatch):
    def stored():
        files = (tmp_path / "warehouse").rglob("*")
        return {path: path.read_bytes() for path in files if path.is_file() and "writer" not in path.name}

    site(tmp_path, [*JOBS, job(5, "lab", "x"), job(6, "4", "x")])
    before = stored()
    for user, code, message in [
        ("Zebedee", 2, "no user 'Zebedee'; did you mean zebedee?"),
        ("lab", 2, "lab is also the name of an account"),
        ("4", 1, "would give other figures without 4"),
    ]:
        refused = command("erase", user, "--yes", "--site", tmp_path)
        assert (refused.code, message in refused.err) == (code, True), refused.err
    monkeypatch.setattr(sys, "stdin", io.StringIO("n\n"))
    asked = command("erase", "zebedee", "--site", tmp_path)
    assert asked.code == 1 and "2 runs" in asked.err and "the input files, backups" in asked.err
    assert stored() == before


def test_closed_statements_stay_unless_they_are_asked_for(tmp_path):
    folder, backup = site(tmp_path / "site"), tmp_path / "backup"
    close_month(Site(folder), "2026-01")
    build(folder)
    assert command("backup", backup, "--site", folder).code == 0

    def statement():
        return command(
            "statement", "--account", "lab", "--month", "2026-01", "--format", "csv", "--site", folder
        ).out

    before, billed = figures(folder), statement()
    assert "the closed statements of 2026-01" in erase(folder).err
    assert statement() == billed and "zebedee," in billed
    assert {Path(path).parent.name for path in files_with(folder, TRACE)} == {"2026-01"}
    assert all("statements" in path for path in files_with(folder, TRACE))
    assert figures(folder) == pytest.approx(before)
    erase(folder, "zebedee", "--closed-months")
    assert files_with(folder, TRACE) == []
    assert figures(folder) == pytest.approx(before)
    assert command("verify", "--site", folder).code == 0
    assert command("backup", backup, "--site", folder).code == 0
    assert files_with(backup, TRACE) == []
    shutil.copytree(folder / "in", backup / "in")
    grow(backup, job(9, "zebedee", "secret"))
    assert files_with(backup, TRACE) == []


def test_the_other_logins_go_too(tmp_path):
    (tmp_path / "aliases.csv").write_text("kind,old,new\nuser,zebedee,zachary\n")
    site(tmp_path, [*JOBS, job(5, "zachary", "secret")], top='aliases = "aliases.csv"\n')
    erase(tmp_path, "zachary")
    assert files_with(tmp_path, f"{TRACE}|zachary") == []
    joined = "SELECT count(DISTINCT user_name), count(DISTINCT scheduler_user), count(*) FROM job_runs"
    assert query(tmp_path, f"{joined} WHERE user_name LIKE 'anon%'") == [(1, 2, 3)]


def test_a_persons_export_has_their_rows_and_nobody_elses(tmp_path):
    out = tmp_path / "person.zip"
    assert command("export", "person", "zebedee", "--out", out, "--site", site(tmp_path)).code == 0
    with ZipFile(out) as zipped:
        texts = {name: zipped.read(name).decode("utf-8-sig") for name in zipped.namelist()}
    rows = {name: list(csv.DictReader(io.StringIO(text))) for name, text in texts.items()}
    assert [row["job_id"] for row in rows["tables/job_runs.csv"]] == ["1", "4"]
    assert sum(float(row["amount"]) for row in rows["tables/charges.csv"]) == 20
    assert {row["path"] for row in rows["tables/fairshare_daily.csv"]} == {"/lab/zebedee"}
    assert "/home/zebedee/secret" in texts["archived_lines.csv"]
    assert not [name for name, text in texts.items() if "zebedee2" in text or "plain" in text]
    assert command("export", "person", "nobody", "--site", tmp_path).code == 2


def test_what_only_contains_the_name_keeps_its_name_and_its_price(tmp_path):
    (tmp_path / "names.csv").write_text("login,name\nzebedee,Zeb Dee\n")
    accounts = ["pi/zebedee", "Zeb Dee", "Zeb Dee group"]
    jobs = [job(number, "bo", "x").replace("|lab|", f"|{own}|") for number, own in enumerate(accounts, 2)]
    rates = "".join(f'[[rates]]\nfrom = 2015-01-01\naccount = "{a}"\ncore_hour = 0.5\n' for a in accounts)
    site(tmp_path, [JOBS[0], *jobs], 'names = "names.csv"\n', RATES + rates)
    sent = mail_folder(Site(tmp_path)) / "advice-1-1.json"
    sent.parent.mkdir(exist_ok=True)
    write_json(sent, {"recipient": "zebedee.x@example.org", "subject": "Advice for zebedee"})
    assert "the longer names pi/zebedee" in erase(tmp_path).err
    assert one(tmp_path, "SELECT sum(amount) FROM charges") == 8 + 3 * 4
    assert "zebedee.x@" in sent.read_text() and "for anon" in sent.read_text()


def test_a_rate_or_budget_for_an_erased_account_says_what_to_write(tmp_path):
    rate = '[[rates]]\nfrom = 2015-01-01\naccount = "zebedee"\ncore_hour = 0.5\n'
    budget = '[[budgets]]\naccount = "zebedee"\nfrom = 2015-01-01\nto = 2035-01-01\ncore_hours = 900\n'
    site(tmp_path, [JOBS[3].replace("|lab|", "|zebedee|")], more=RATES + rate + budget)
    said = erase(tmp_path, "zebedee", "--with-account").err
    pseudonym = one(tmp_path, "SELECT account FROM job_runs")
    assert f"rates[2]: its account was erased and is now {pseudonym}; write that there" in said
    assert f"budgets[1]: its account was erased and is now {pseudonym}; write that there" in said


def test_closing_says_what_to_write_in_an_adjustment_for_an_erased_account(tmp_path):
    (tmp_path / "adjustments.csv").write_text(
        "action,account,month,amount,reason\ncredit,zebedee,2015-02,5,x\n"
    )
    more = f'{RATES}[billing]\nadjustments = "adjustments.csv"\n'
    site(tmp_path, [JOBS[3].replace("|lab|", "|zebedee|")], more=more)
    erase(tmp_path, "zebedee", "--with-account")
    pseudonym = one(tmp_path, "SELECT account FROM job_runs")
    obstacles = review(Site.locate(tmp_path), "2015-02").obstacles
    assert any(f"its account was erased and is now {pseudonym}" in text for text in obstacles), obstacles


def test_a_name_that_is_a_columns_title_is_refused(tmp_path):
    (csv_site(tmp_path) / "in" / "jobs.csv").write_text(
        JOB_CSV.replace("user_name", "user").replace("slalice", "user")
    )
    build(tmp_path)
    refused = command("erase", "user", "--yes", "--site", tmp_path)
    assert refused.code == 1 and "would give other figures" in refused.err


def test_a_login_that_two_people_had(tmp_path):
    site(tmp_path, top=aliases(tmp_path, "user,zebedee,lee,2026-01-31\n"))
    assert command("export", "person", "zebedee", "--out", tmp_path / "z.zip", "--site", tmp_path).code == 0
    with ZipFile(tmp_path / "z.zip") as zipped:
        assert not [name for name in zipped.namelist() if "tables/" in name and b",lee," in zipped.read(name)]
    assert "the runs of lee under the login zebedee too" in erase(tmp_path).err


def test_a_reused_login_inherits_no_runs_and_a_renamed_file_can_be_forgotten(tmp_path):
    site(tmp_path, JOBS[:1], aliases(tmp_path, "user,zebedee,zachary,\n"))
    (own := tmp_path / "in" / "zebedee.txt").write_text(HEADER + JOBS[1])
    build(tmp_path)
    erase(tmp_path, "zachary")
    erase(tmp_path, "zachary", "--login-reused")
    assert command("forget", own, "--site", tmp_path).code == 0
    grow(tmp_path, job(5, "zachary", "x"))
    assert users(tmp_path) == ["anon", "zach"]


def test_a_rotated_log_does_not_bring_back_the_first_owner_of_a_reused_login(tmp_path):
    erase(site(tmp_path, more=RATES + "[operations]\nkeep_superseded_days = 0\n"))
    erase(tmp_path, "zebedee", "--login-reused")
    rotated = (tmp_path / "in" / "jobs.txt").rename(tmp_path / "in" / "jobs.txt.1")
    rotated.write_text(rotated.read_text() + job(5, "zebedee", "new", "2026-03-01"))
    build(tmp_path)
    assert users(tmp_path) == ["anon", "zebe", "zebe", "anon", "zebe"]
    assert one(tmp_path, "SELECT job_name FROM job_runs WHERE job_id = '5'") == "new"
    assert files_with(tmp_path, "secret") == []


def test_a_reason_that_names_the_person_causes_no_correction(tmp_path):
    (tmp_path / "refunds.csv").write_text("action,job,month,reason\nrefund,1,2026-01,zebedee lost data\n")
    close_month(Site(site(tmp_path, more=RATES + '[billing]\nadjustments = "refunds.csv"\n')), "2026-01")
    build(tmp_path)
    erase(tmp_path, "zebedee", "--closed-months")
    assert one(tmp_path, "SELECT count(*) FROM charges WHERE is_correction") == 0
    assert files_with(tmp_path, TRACE) == []


def erase_until_killed(folder, moves):
    die_before_move(moves)
    erase(folder, "zebedee", "--closed-months")


@pytest.mark.deep
@pytest.mark.parametrize("moves", [3, 7, 25])
def test_a_second_try_finishes_what_a_kill_cut_short(tmp_path, moves):
    close_month(Site(site(tmp_path)), "2026-01")
    build(tmp_path)
    before, process = figures(tmp_path), forked(erase_until_killed, tmp_path, moves)
    process.join()
    assert process.exitcode == -signal.SIGKILL
    assert "an erasure was cut short" in command("status", "--site", tmp_path).out
    erase(tmp_path, "zebedee", "--closed-months")
    assert files_with(tmp_path, TRACE) == []
    assert figures(tmp_path) == pytest.approx(before)
    assert command("verify", "--site", tmp_path).code == 0


CAPTURES = {
    "slurm": "jobcomp.txt sacct/full_all_D.txt sacct/full.json.gz sacct/full_short_fixed.txt "
    "sacct/full_headerless_xdmod.txt sacct/full_headerless_hcs.txt sacct/full_short_comma.txt "
    "sshare/fairtree_fixed.txt sacctmgr/assoc.txt sreport/account_by_user_fixed.txt reservations",
    "gridengine": "accounting reporting schedule sge_share_mon.tsv config snapshots/qrstat.txt",
    "pbs": "accounting/20261030 qstat-fx.json qstat-fx.txt fairshare/resource_group "
    "snapshots/20261030T121000Z",
}
CLEO = """[Fri Oct 30 11:55:00 2026] regular :ADDED regular-1793361300-17; regular;0; slalice; 3; /bin/secret
[Fri Oct 30 11:56:00 2026] regular :RUN regular-1793361300-17; slalice; 3; /bin/secret -p x
[Fri Oct 30 12:56:00 2026] regular :END_TASK regular-1793361300-17; slalice; 0; 0; 1:0:0
"""
JOB_CSV = """job_id;user_name;job_name;note;num_cores;max_mem_gb;num_hosts;submit_time;start_time;finish_time
1;slalice;"secret;
secret";secret;1;1;1;2026-10-30T10:00:00;2026-10-30T10:00:00;2026-10-30T11:00:00
"""


@pytest.mark.parametrize("scheduler", [*CAPTURES, "lsf", "cleo", "csv"])
def test_dropping_text_a_second_time_takes_nothing_more(scheduler):
    """Every log that grows after an erasure is edited again."""
    paths = [shared(f"captures/{scheduler}/{name}") for name in CAPTURES.get(scheduler, "").split()]
    texts = [path.read_text(errors="replace") for path in paths if path.is_file() and path.suffix != ".gz"]

    def dropped(text):
        lines = io.StringIO(text, newline="\n")
        return "".join(scheduler_named(scheduler).drop_text(lines, Chosen(old_lines=[0])))

    for text in texts or [{"lsf": lsf.record(), "cleo": CLEO, "csv": JOB_CSV}[scheduler]]:
        once = dropped(text)
        assert dropped(once).split("\n") == once.split("\n")


@pytest.mark.deep
@pytest.mark.skipif(not postgres_programs(), reason="PostgreSQL is not installed")
def test_every_schedulers_capture_and_the_published_copies(tmp_path):
    record = lsf.record(name="secret", command="secret\nsecret").replace('"/w"', '"/secret"')
    made = {"lsf": record.replace("ann", "slalice") + lsf.record(8), "cleo": CLEO, "csv": JOB_CSV}
    config = ""
    for scheduler, names in CAPTURES.items():
        files = [str(shared(f"captures/{scheduler}/{name}")) for name in names.split()]
        config += f'[clusters.{scheduler}]\nscheduler = "{scheduler}"\nfiles = {files}\n'
    for scheduler, text in made.items():
        (tmp_path / scheduler).write_text(text)
        config += f'[clusters.{scheduler}]\nscheduler = "{scheduler}"\nfiles = ["{scheduler}"]\n'
    # Accelerator's export names no user, so its runs must come through as they are.
    sample = shared("public/accelerator/sql_output.txt")
    config += f'[clusters.accelerator]\nscheduler = "accelerator"\nfiles = ["{sample}"]\n'
    (tmp_path / "aliases.csv").write_text("kind,old,new\nuser,gealice,slalice\nuser,pbalice,slalice\n")
    trace = "(sl|ge|pb)alice|secret(?!-of)|synth_top|in_standup\\b"
    with postgres_server() as server:
        url = server.new_database()
        config += f'{RATES}[publish]\nurl = "{url}"\ndelta = "report/delta"\n'
        make_site(tmp_path, f'timezone = "America/New_York"\naliases = "aliases.csv"\n{config}')
        assert command("run", "--site", tmp_path, keeps_runs=True).code == 0
        before, others = (
            figures(tmp_path),
            "SELECT run_id, job_name FROM job_runs WHERE user_name LIKE '%bob' OR cluster = 'accelerator'",
        )
        kept = sorted(query(tmp_path, others))
        erase(tmp_path, "slalice", keeps_runs=True)
        assert files_with(tmp_path, trace) == []
        tables = execute(
            url, "SELECT schemaname, tablename FROM pg_tables WHERE schemaname !~ '^(pg_|inform)'"
        )
        rows = " UNION ALL ".join(f'SELECT t::text AS text FROM "{a}"."{b}" AS t' for a, b in tables)
        assert execute(url, f"SELECT count(*) FROM ({rows}) AS rows WHERE text ~ '(sl|ge|pb)alice'") == [(0,)]
        assert execute(url, f"SELECT count(*) > 0 FROM ({rows}) AS rows WHERE text ~ 'anon'") == [(True,)]
    assert figures(tmp_path) == pytest.approx(before)
    assert sorted(query(tmp_path, others)) == kept
    assert one(tmp_path, "SELECT count(*) FROM job_runs WHERE cluster = 'accelerator'") == 271
    assert query(
        tmp_path, "SELECT count(DISTINCT cluster), count(job_name) FROM job_runs WHERE user_name LIKE 'anon%'"
    ) == [(6, 0)]
    build(tmp_path, full=True)
    assert files_with(tmp_path, trace) == []
    assert command("verify", "--site", tmp_path).code == 0
