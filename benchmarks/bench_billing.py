"""Charges and statements for one month of synthetic jobs, beside a plain loop that only adds up the lines."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Result, measure_command, measure_python
from benchmarks.sites import write_site
from corehours.cli.demo.synthetic import SyntheticWorkload
from corehours.core.site import Site
from corehours.engine.registry import step_of
from corehours.engine.workspace import open_workspace

_MONTH = "2026-01"
_RATES = """
[[rates]]
from = 2026-01-01
core_hour = 0.03
gpu_hour = 0.90
[[rates]]
from = 2026-01-16
core_hour = 0.035
[[rates]]
from = 2026-01-01
queue = "bigmem"
memory_gb_hour = 0.004
"""

_BILL = f"""
import sys
from pathlib import Path
from corehours.accounting.billing.monthly_charges import MonthlyCharges
from corehours.accounting.billing.documents import write_statements
from corehours.engine.registry import step_of
from corehours.core.site import Site
from corehours.store.catalogue import published_file
from corehours.engine.workspace import open_workspace

site = Site.locate(sys.argv[1])
with open_workspace(site) as workspace:
    workspace.build(step_of("charges"))
    workspace.state.staged.notes = {{"zone": "UTC"}}
    workspace.state.staged.save(site, published_file(site))
assert len(write_statements(MonthlyCharges(site, "{_MONTH}"), site.root / "html", "html")) == int(sys.argv[2])
"""

_LOOP = """
import csv, sys
from collections import Counter
from datetime import datetime
from decimal import Decimal

change, lines = datetime(2026, 1, 16), Counter()
for job in csv.DictReader(open(sys.argv[1])):
    start, end = datetime.fromisoformat(job["start_time"]), datetime.fromisoformat(job["finish_time"])
    middle, who = min(max(start, change), end), (job["account"], job["user_name"])
    parts = [("num_cores", "0.03", middle - start), ("num_cores", "0.035", end - middle)]
    parts += [("num_gpus", "0.9", end - start)]
    parts += [("max_mem_gb", "0.004", end - start)] * (job["queue"] == "bigmem")
    for size, rate, time in parts:
        lines[who, size, rate] += Decimal(job[size]) * int(time.total_seconds()) * Decimal(rate) / 3600
"""


def run(scratch: Path, quick: bool) -> Iterator[Result]:
    jobs, accounts = (5_000, 10) if quick else (1_000_000, 500)
    root = scratch / "billing"
    dump = write_site(root, SyntheticWorkload(jobs, 1, _MONTH, users=4 * accounts, accounts=accounts), _RATES)
    with open_workspace(Site(root)) as workspace:
        workspace.ingest()
        workspace.build(step_of("job_runs"))
    yield Result(
        f"Charges, and HTML statements for {accounts} accounts",
        measure_python(_BILL, root, accounts),
        jobs,
        "a Python loop that only adds up the lines",
        measure_python(_LOOP, dump),
        "at most 15 s for 1 million jobs and 500 accounts",
    )
    if not quick:
        every = ("statement", "--site", root, "--month", _MONTH, "--all", "--jobs", "--out", root / "jobs")
        for form in ("csv", "html"):
            yield Result(
                f"The statements down to the jobs, as {form}", measure_command(*every, "--format", form), jobs
            )
