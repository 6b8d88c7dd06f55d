"""Against slurm2sql (PyPI) and Grid Engine's qacct, from the PATH, on the same synthetic records.

BENCH_JOBS sets the number of jobs, and BENCH_PEER picks one of the two.
"""

import os
import shlex
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import duckdb
import pyarrow as pa

from benchmarks.harness import Result, measure_command, measure_process
from benchmarks.sites import large_centre
from corehours.cli.demo.synthetic import synthetic_jobs
from corehours.core.database import literal

# The columns that slurm2sql 0.9.9 asks sacct for, in its order.
_SACCT_COLUMNS = """
    JobName User Group Account SubmitLine State Timelimit Elapsed Submit Start End Partition ExitCode NodeList
    Priority ReqNodes NNodes AllocNodes ReqTRES NTasks AllocTRES TRESUsageInTot TRESUsageOutTot NCPUS ReqCPUS
    AllocCPUS CPUTime TotalCPU UserCPU SystemCPU MinCPU MinCPUNode MinCPUTask ReqMem AveRSS MaxRSS MaxRSSNode
    MaxRSSTask MaxPages MaxVMSize AveDiskRead AveDiskWrite MaxDiskRead MaxDiskWrite Comment JobID JobIDRaw
    ConsumedEnergyRaw TRESUsageInAve TRESUsageOutTot
"""
_SACCT_VALUES = {
    "JobName": "'sim' || job_id % 500",
    "User": "user_name",
    "Group Account": "account",
    "SubmitLine": "'sbatch job.sh'",
    "State": "upper(state)",
    "Timelimit": "clock(time_limit_seconds)",
    "Elapsed": "clock(finish_time - start_time)",
    "Submit": "iso(submit_time)",
    "Start": "iso(start_time)",
    "End": "iso(finish_time)",
    "Partition": "queue",
    "ExitCode": "exit_status || ':0'",
    "NodeList": "'cn' || job_id % 300",
    "Priority ConsumedEnergyRaw": "0",
    "ReqNodes NNodes AllocNodes": "num_hosts",
    "ReqTRES AllocTRES": "format('billing={0},cpu={0},mem={1}G,node={2}', num_cores, max_mem_gb, num_hosts)",
    "NCPUS ReqCPUS AllocCPUS": "num_cores",
    "CPUTime": "clock(num_cores * (finish_time - start_time))",
    "TotalCPU UserCPU": "clock(cpu_seconds)",
    "SystemCPU": "clock(0)",
    "ReqMem": "max_mem_gb || 'G'",
    "JobID JobIDRaw": "job_id",
}
_ACCOUNTING = """format(
    '{}:node1:lab:{}:sim:{}:sge:0:{}:{}:{}:0:{}:{}:{}:0:0:0:0:0:0:0:0:0:0:0:0:0:0:0:0:'
    || '{}:default:smp:{}:0:{}:1.5:0:-l h_rt={}:0:NONE:0:0:0',
    queue, user_name, job_id, submit_time, start_time, finish_time, exit_status,
    finish_time - start_time, cpu_seconds, account, num_cores, cpu_seconds, time_limit_seconds)"""


def _site(root: Path, scheduler: str, jobs: pa.Table, header: str, line: str) -> Path:
    root.mkdir()
    (root / "corehours.toml").write_text(
        f'[clusters.synthetic]\nscheduler = "{scheduler}"\nfiles = ["log"]\n'
    )
    with duckdb.connect() as connection:
        connection.register("jobs", jobs)
        connection.execute(f"""
            CREATE MACRO iso(t) AS strftime(make_timestamp(t * 1000000), '%Y-%m-%dT%H:%M:%S');
            CREATE MACRO clock(s) AS CASE WHEN s >= 86400 THEN s // 86400 || '-' ELSE '' END
                || format('{{:02d}}:{{:02d}}:{{:02d}}', s // 3600 % 24, s // 60 % 60, s % 60);
            COPY (SELECT {literal(header)} UNION ALL SELECT {line} FROM jobs)
            TO {literal(root / "log")} (FORMAT csv, HEADER false, QUOTE '', DELIMITER '\t')
        """)
    return root / "log"


def _against_slurm2sql(scratch: Path, jobs: pa.Table, peer: str) -> Iterator[Result]:
    values = {name: value for names, value in _SACCT_VALUES.items() for name in names.split()}
    columns = _SACCT_COLUMNS.split()

    def dump(name: str, delimiter: str) -> Path:
        line = f"concat_ws('{delimiter}', {', '.join(values.get(name, literal('')) for name in columns)})"
        return _site(scratch / name, "slurm", jobs, delimiter.join(columns), line)

    ours, theirs = dump("ours", "|"), dump("theirs", ";|;")
    # slurm2sql calls sacct itself, so a stand-in prints the records.
    stand_in = theirs.with_name("sacct")
    stand_in.write_text(
        f'#!/bin/sh\n[ "$1" = --version ] && exec echo slurm 22.05.8\ncat {shlex.quote(str(theirs))}\n'
    )
    stand_in.chmod(0o755)
    path = f"PATH={stand_in.parent}{os.pathsep}{os.environ['PATH']}"
    run = measure_command("run", "--site", ours.parent)
    baseline = measure_process(["env", path, peer, scratch / "slurm.sqlite", "-a"])
    yield Result(
        f"`sacct` text to all tables, {len(jobs):,} jobs", run, len(jobs), "slurm2sql", baseline, "0.125"
    )


def _cell(scratch: Path) -> Path:
    """qacct insists on a cell, though for `-f FILE -o` it asks no master."""
    common = scratch / "sge" / "default" / "common"
    common.mkdir(parents=True)
    (common / "act_qmaster").write_text("localhost\n")
    settings = dict.fromkeys(("admin_user", "default_domain", "spooling_params", "security_mode"), "none")
    settings |= {"ignore_fqdn": "true", "spooling_method": "classic", "spooling_lib": "libspoolc"}
    settings |= {"binary_path": str(common), "qmaster_spool_dir": str(common)}
    (common / "bootstrap").write_text("".join(f"{name} {value}\n" for name, value in settings.items()))
    return scratch / "sge"


def _against_qacct(scratch: Path, jobs: pa.Table, peer: str) -> Iterator[Result]:
    log = _site(scratch / "gridengine", "gridengine", jobs, "# Version: 8.1.9", _ACCOUNTING)
    run = measure_command("run", "--site", log.parent)
    yield Result(f"Grid Engine `accounting` to all tables, {len(jobs):,} jobs", run, len(jobs))
    usage = measure_command("usage", "--by", "user", "--site", log.parent)
    yield Result(
        "Usage by owner from the store",
        usage,
        None,
        "`qacct -o`",
        measure_process(["env", f"SGE_ROOT={_cell(scratch)}", "SGE_CELL=default", peer, "-f", log, "-o"]),
        "0.2",
    )


def run(scratch: Path, quick: bool) -> Iterator[Result]:
    count = int(os.environ.get("BENCH_JOBS", 10**6))
    # A smaller site has fewer months, so that each is as full.
    workload = (
        large_centre(500, 1) if quick else large_centre(count, min(24, max(1, round(24 * count / 10**6))))
    )
    jobs = pa.concat_tables(synthetic_jobs(workload))
    for name, compare in (("slurm2sql", _against_slurm2sql), ("qacct", _against_qacct)):
        if os.environ.get("BENCH_PEER", name) != name:
            continue
        if peer := shutil.which(name):
            yield from compare(scratch, jobs, peer)
        else:
            print(f"{name} is not on the PATH, so it is left out.", file=sys.stderr)
