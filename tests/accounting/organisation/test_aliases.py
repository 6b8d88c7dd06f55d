from decimal import Decimal

import pytest

from corehours.accounting.billing.closing import close_month
from corehours.core.site import Site
from tests.support import pbs
from tests.support.sites import build, command, make_site, one_cluster, query

RATES = "[[rates]]\nfrom = 2026-01-01\ncore_hour = 1.0\n"
HEADER = "job_id,user_name,account,num_cores,max_mem_gb,num_hosts,submit_time,start_time,finish_time\n"


def job(number, user, account, day, hours=1):
    start = f"2026-{day}T00:00:00"
    return f"{number},{user},{account},1,1,1,{start},{start},2026-{day}T{hours:02}:00:00\n"


JOBS = [
    job(1, "asmith", "phys", "01-05", 2),
    job(2, "ann", "physics", "01-20", 3),
    job(3, "bo", "phys", "01-25", 5),
    job(4, "ann", "physics", "02-03", 7),
]


def site(folder, aliases, jobs=JOBS, more=RATES):
    make_site(folder, 'aliases = "aliases.csv"\n' + one_cluster("csv", "jobs.csv", more=more))
    (folder / "aliases.csv").write_text("kind,old,new,cluster,from,to\n" + aliases)
    (folder / "jobs.csv").write_text(HEADER + "".join(jobs))
    return folder


def hours_by(folder, column):
    return dict(query(folder, f"SELECT {column}, sum(core_hours) FROM usage_daily GROUP BY 1"))


def test_usage_and_charges_follow_the_present_name_and_fair_share_does_not(tmp_path):
    shares = "SELECT date, path, usage, factor FROM fairshare_daily ORDER BY ALL"
    build(site(tmp_path, ""))
    before = query(tmp_path, shares)
    build(site(tmp_path, "account,phys,physics,,,\nuser,asmith,ann,c,,\n"))
    assert hours_by(tmp_path, "account") == {"physics": 17}
    assert hours_by(tmp_path, "user_name") == {"ann": 12, "bo": 5}
    assert query(tmp_path, "SELECT account, sum(amount) FROM charges GROUP BY 1") == [("physics", 17)]
    words = "SELECT scheduler_user, scheduler_account FROM job_runs WHERE job_id = '1'"
    assert query(tmp_path, words) == [("asmith", "phys")]
    assert query(tmp_path, shares) == before
    assert "/phys/asmith" in {path for _, path, *_ in before}


@pytest.mark.parametrize(
    ("aliases", "expected"),
    [
        ("account,phys,physics,,,2026-01-24\n", {"physics": 12, "phys": 5}),
        ("account,phys,physics,,2026-01-25,\n", {"physics": 15, "phys": 2}),
        ("account,phys,physics,,,\naccount,physics,science,,,\n", {"science": 17}),
        ("account,phys,physics,,,2026-01-31\naccount,physics,old,,,2026-01-31\n", {"physics": 14, "old": 3}),
        ("user,phys,physics,,,\n", {"physics": 10, "phys": 7}),
    ],
)
def test_dates_and_chains(tmp_path, aliases, expected):
    build(site(tmp_path, aliases, more=""))
    assert hours_by(tmp_path, "account") == expected


OWN_RATE = '[[rates]]\nfrom = 2026-01-01\naccount = "{}"\ncore_hour = 0.5\n'
BUDGET = '[[budgets]]\naccount = "physics"\nfrom = 2026-01-01\nto = 2026-12-31\namount = 100\n'


@pytest.mark.parametrize(
    ("aliases", "before", "after", "late_amount"),
    [
        ("account,phys,lab,,,\nuser,asmith,ann,,,\n", "phys", "lab", "2.00"),
        ("account,phys,lab,,,2026-01-10\n", "nobody", "nobody", "4.00"),
        ("account,phys,physics,,,\n", "physics", "physics", "4.00"),
    ],
)
def test_a_rename_corrects_no_closed_month_but_a_late_job_does(tmp_path, aliases, before, after, late_amount):
    closed = "SELECT * FROM charges WHERE month = '2026-01' ORDER BY ALL"
    corrections = "SELECT account, amount FROM charges WHERE is_correction"
    build(site(tmp_path, "", more=RATES + OWN_RATE.format(before)))
    close_month(Site(tmp_path), "2026-01")
    build(tmp_path)
    billed = query(tmp_path, closed)
    build(site(tmp_path, aliases, more=RATES + OWN_RATE.format(after)))
    assert query(tmp_path, closed) == billed
    assert query(tmp_path, corrections) == []
    late = [*JOBS, job(5, "asmith", "phys", "01-06", 4)]
    build(site(tmp_path, aliases, late, RATES + OWN_RATE.format(after)))
    assert query(tmp_path, corrections) == [(aliases.split(",")[2], Decimal(late_amount))]


def test_a_rename_corrects_no_run_that_was_moved(tmp_path):
    more = RATES + '[billing]\nadjustments = "moves.csv"\n'
    (tmp_path / "moves.csv").write_text("action,job,account,month,reason\nmove,1,chem,2026-01,wrong\n")
    build(site(tmp_path, "", more=more))
    close_month(Site(tmp_path), "2026-01")
    build(site(tmp_path, "account,phys,physics,,,\naccount,chem,chemistry,,,\n", more=more))
    assert query(tmp_path, "SELECT note FROM charges WHERE is_correction") == []


def test_idle_reserved_time_follows_the_present_names_and_corrects_no_closed_month(tmp_path):
    # Ann reserves 4 cores for an hour and leaves them idle. Her usual account pays.
    span = f"start={pbs.T - 7200} end={pbs.T - 3600}"
    reserved = pbs.line(-7200, "B", "R1.head", f"owner=ann@head {span} nodes=(n1:ncpus=4)")
    log = pbs.log(tmp_path, reserved, pbs.line(3600, "E", text=pbs.ended(0, 3600)))
    config = one_cluster("pbs", log, more=RATES + "charge_idle_reservations = true")
    make_site(tmp_path, 'aliases = "aliases.csv"\n' + config)
    (aliases := tmp_path / "aliases.csv").write_text("kind,old,new\nuser,ann,anna\naccount,chip,silicon\n")
    lines = "SELECT month, kind, account, user_name, amount FROM charges ORDER BY kind"
    expected = [("2026-01", kind, "silicon", "anna", 4) for kind in ("idle_reservation", "usage")]
    build(tmp_path)
    assert query(tmp_path, lines) == expected
    close_month(Site(tmp_path), "2026-01")
    aliases.write_text(aliases.read_text() + "user,anna,annie\naccount,silicon,wafers\n")
    build(tmp_path)
    assert query(tmp_path, lines) == expected


def test_a_budget_counts_what_was_billed_under_the_old_name(tmp_path):
    build(site(tmp_path, "", more=RATES + BUDGET))
    close_month(Site(tmp_path), "2026-01")
    build(site(tmp_path, "account,phys,physics,,,\n", more=RATES + BUDGET))
    assert query(tmp_path, "SELECT used FROM budgets") == [(17,)]


def test_cycles_and_overlaps_are_named_by_line(tmp_path):
    rows = "account,a,b,,,\naccount,b,a,,,\nuser,bo,x,,,2026-03-01\nuser,bo,y,c,2026-03-01,\n"
    ran = command("run", "--site", site(tmp_path, rows + "user,asmith,ann,,,\ngroup,a,b,,,\nuser,a,b,d,,\n"))
    assert ran.code == 1
    assert "line 2: lines 2, 3 make a cycle: a becomes b becomes a" in ran.err
    assert "line 5: it overlaps line 4: bo cannot become both x and y" in ran.err
    assert "line 7: kind is 'group'" in ran.err and "line 8: there is no cluster 'd'" in ran.err
    assert hours_by(tmp_path, "user_name") == {"ann": 12, "bo": 5}
