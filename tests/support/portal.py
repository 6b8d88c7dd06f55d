"""A site for the portal, in which each name is a word that appears nowhere else."""

import csv
import os
import subprocess
import sys
from contextlib import contextmanager

from tests.support.jobs import DAY, JANUARY, iso
from tests.support.sites import build, make_site

SECRET = "a-secret-of-the-proxy"
HOSTILE = "<script>alert(1)</script>\"'&=,"
# By user: the account and the name of their jobs. Ulla is a user, Leif leads her account, and Stina is staff.
PEOPLE = {
    "ulla": ("quarks", f"ullajob{HOSTILE}"),
    "mats": ("quarks", "matsjob"),
    "leif": ("quarks", "leifjob"),
    "xeno": ("zebras", "xenojob"),
    HOSTILE: (f"evil{HOSTILE}", "=eviljob"),
}
COLUMNS = (
    "job_id,user_name,account,job_name,queue,state,num_cores,num_gpus,max_mem_gb,num_hosts,cpu_seconds,"
    "submit_time,start_time,finish_time\r\n"
)
PROXY = 'user_header = "X-User"'
CONFIG = """
names = "names.csv"
organisation = "org.csv"
advice.flags_of = "slurm"
rates = [{from = 2026-01-01, core_hour = 0.5}]
billing.awards = "awards.csv"
clusters.alder = {scheduler = "csv", files = ["jobs.csv"], cores = 400}
[portal]
staff = ["stina"]
user_domain = "example.org"
"""


def portal_site(folder):
    make_site(folder, CONFIG + PROXY)
    with (folder / "jobs.csv").open("w", newline="") as file:
        rows = csv.writer(file)
        file.write(COLUMNS)
        for place, (user, (account, name)) in enumerate(PEOPLE.items(), 1):
            for day in range(20):
                start = JANUARY + (day + 20) * DAY + 600
                sizes = (f"{user[0]}queue", "completed", 16, 1, 4, 1, 3000)
                rows.writerow(
                    [
                        7000 * place + day,
                        user,
                        account,
                        name,
                        *sizes,
                        *map(iso, (start - 60, start, start + 3600)),
                    ]
                )
    (folder / "names.csv").write_text("user,name,mail\nulla,Ulla Umeå,\nxeno,Xeno Xerxes,xeno@else.org\n")
    (folder / "org.csv").write_text("account,parent\nquarks,physics\nzebras,zoology\n")
    (folder / "awards.csv").write_text(
        "account,amount,from,to,contact\nquarks,1000,2026-01,2026-06,leif@example.org\n"
        "zebras,777,2026-01,2026-06,ulla@else.org\n"
    )
    build(folder)
    return folder


def headers_of(user):
    return {"X-User": user, "X-Proxy-Secret": SECRET} if user else {}


def get(app, address, user="stina"):
    return app.test_client().get(address, headers=headers_of(user))


@contextmanager
def serving(site, *options):
    """The installed command. Yields its process once it listens."""
    environment = os.environ | {"COREHOURS_PROXY_SECRET": SECRET, "COREHOURS_OIDC_SECRET": "any"}
    arguments = [sys.executable, "-m", "corehours.cli", "portal", "--site", site, *map(str, options)]
    with subprocess.Popen(
        arguments, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            assert "The portal is at" in (line := server.stderr.readline()), line
            yield server
        finally:
            # A test of `corehours ui` in this process leaves SIGTERM ignored, and children inherit that.
            server.kill()
