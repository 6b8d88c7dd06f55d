"""A small Slurm site with someone to erase."""

from corehours.schemas import published_contracts
from tests.support.sites import build, command, make_site, one_cluster, query

RATES = "[[rates]]\nfrom = 2015-01-01\ncore_hour = 1.0\n"
HEADER = "JobID|JobName|User|UID|Account|Partition|State|Submit|Start|End|AllocCPUS|WorkDir\n"
TRACE = r"zebedee(?![2.])|secret|Zeb Dee|zd@example|\|77123\|"
OTHERS = "SELECT * FROM job_runs WHERE user_name IN ('zebedee2', 'zebedee.x') ORDER BY job_id"


def job(number, user, name, day="2026-01-10", hours=2):
    times = f"{day}T00:00:00|{day}T00:00:00|{day}T{hours:02}:00:00"
    uid = 77123 if user == "zebedee" else 500
    return f"{number}|{name}|{user}|{uid}|lab|batch|COMPLETED|{times}|4|/home/{user}/{name.split()[0]}\n"


JOBS = [
    job(1, "zebedee", "secret one\nsecret|two"),
    job(2, "zebedee2", "plain"),
    job(3, "zebedee.x", "plain"),
    job(4, "zebedee", "secret", "2026-02-10", 3),
]


def site(folder, jobs=JOBS, top="", more=RATES):
    (folder / "in").mkdir(parents=True)
    (folder / "in" / "jobs.txt").write_text(HEADER + "".join(jobs))
    build(make_site(folder, top + one_cluster("slurm", "in", more=more)))
    return folder


def figures(folder):
    """Each table's number of rows, and the sum of each of its figures."""
    found = {}
    for table in published_contracts():
        names = [f.name for f in table.fields if f.type in ("number", "integer", "decimal")]
        sums = "".join(f', sum("{name}")::DOUBLE' for name in names if name != "source_line")
        if table.name != "input_files":
            (row,) = query(folder, f"SELECT count(*){sums} FROM {table.name}")
            found |= {(table.name, at): value or 0 for at, value in enumerate(row)}
    return found


def erase(folder, user="zebedee", *options, keeps_runs=False):
    erased = command("erase", user, "--yes", *options, "--site", folder, keeps_runs=keeps_runs)
    assert erased.code == 0, erased.err
    return erased


def grow(folder, text):
    with (folder / "in" / "jobs.txt").open("a") as file:
        file.write(text)
    build(folder)


def aliases(folder, rows):
    (folder / "aliases.csv").write_text("kind,old,new,to\n" + rows)
    return 'aliases = "aliases.csv"\n'


def users(folder):
    found = query(folder, "SELECT user_name FROM job_runs ORDER BY job_id")
    return [user[:4] for (user,) in found]
