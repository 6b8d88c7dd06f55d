"""Grid Engine's files for tests: the captures, and synthetic records."""

import json

from tests.support.files import DATA, DEMO_CAPTURES

BIRCH = DEMO_CAPTURES / "birch"
GRIDENGINE = DATA / "gridengine"
T = 1_767_225_600  # 2026-01-01T00:00:00Z

# In the order of accounting(5).
_NAMES = """
    qname hostname group owner job_name job_number account priority submission_time start_time end_time
    failed exit_status ru_wallclock ru_utime ru_stime ru_maxrss ru_ixrss ru_ismrss ru_idrss ru_isrss
    ru_minflt ru_majflt ru_nswap ru_inblock ru_oublock ru_msgsnd ru_msgrcv ru_nsignals ru_nvcsw ru_nivcsw
    project department granted_pe slots task_number cpu mem io category iow pe_taskid maxvmem arid
    ar_submission_time
"""
FIELDS = _NAMES.split()
_TEXTS = {
    "qname": "all.q",
    "hostname": "n1",
    "group": "lab",
    "owner": "ann",
    "job_name": "sim",
    "account": "sge",
}
_TEXTS |= dict.fromkeys(("project", "department", "granted_pe", "category", "pe_taskid"), "NONE")


def account(start=T + 10, seconds=100, **values):
    """A synthetic accounting line."""
    times = {"submission_time": T, "start_time": start, "end_time": start + seconds, "ru_wallclock": seconds}
    fields = (
        dict.fromkeys(FIELDS, 0) | _TEXTS | {"job_number": 7, "slots": 1, "cpu": seconds} | times | values
    )
    return ":".join(str(fields[name]) for name in FIELDS)


def job_log(time, event, job=7, task=0, submit=T):
    return f"{time}:job_log:{time}:{event}:{job}:{task}:NONE:r:master:head:0:1024:{submit}:sim:ann:lab:::sge:"


def written(path, *lines):
    path.write_text("".join(line + "\n" for line in lines))
    return path


def as_json(line, totals="eusage", **extra):
    """A 45-field accounting line in Open Cluster Scheduler's form."""
    record, usage = dict(extra), {"rusage": {}, totals: {}}
    for name, text in zip(FIELDS, line.split(":"), strict=True):
        if name.startswith("ru_") or name in ("cpu", "mem", "io", "iow", "maxvmem"):
            usage["rusage" if name.startswith("ru_") else totals][name] = float(text)
        elif text != "NONE":
            record[name] = text if name in _TEXTS else int(text) * (10**6 if name.endswith("_time") else 1)
    return json.dumps(record | {"usage": usage}, separators=(",", ":"))
