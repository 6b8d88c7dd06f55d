"""The real pool's files and answers, and synthetic ads."""

import re
from collections import Counter

from corehours.accounting.jobs.direct import merge_readings, read_file
from tests.support.files import DEMO_CAPTURES

POOL = DEMO_CAPTURES / "larch"
EPOCHS, QUEUE, STATUS = POOL / "spool" / "epoch_history", POOL / "condor_q.txt", POOL / "condor_status.txt"
HISTORY = (POOL / "spool" / "history.20261228T205231", POOL / "spool" / "history")
# The capture's own answers: core-seconds of the runs that ended, and then their GPU-seconds.
BY_OWNER = {"hcann": 304, "hcben": 491, "hccora": 447, "hcdev": 56}, {"hccora": 177}
BY_GROUP = (
    {"group_bio": 473, "group_physics.cms": 344, "group_physics": 263, "chem": 22, None: 196},
    {"group_bio": 177},
)
# 2026-01-31 12:00 UTC.
NOON = 1_769_860_800


def seconds_by(rows, key):
    cores, gpus = Counter(), Counter()
    for row in rows:
        if row["start_time"] and row["finish_time"]:
            cores[row[key]] += row["num_cores"] * row["run_seconds"]
            gpus[row[key]] += row["num_gpus"] * row["run_seconds"]
    return dict(+cores), dict(+gpus)


def reading(path):
    return read_file(path, validate=False)


def runs_of(*paths):
    return merge_readings([reading(path) for path in paths]).to_pylist()


def history_ads(*paths):
    return re.findall(r"(?ms).*?^\*\*\*.*?\n", "".join(path.read_text() for path in paths))


def ad(banner="*** Offset = 0", **changes):
    """A job that ran once, for 100 s on 2 cores. Values are ClassAd text, and None leaves one out."""
    attributes = {
        **{"ClusterId": 1, "ProcId": 0, "GlobalJobId": '"ap#1.0#1"', "Owner": '"ann"', "QDate": NOON},
        **{"JobStatus": 4, "JobUniverse": 5, "ExitBySignal": "false", "ExitCode": 0, "RequestCpus": 1},
        **{"JobStartDate": NOON + 10, "JobCurrentStartDate": NOON + 10, "CumulativeSlotTime": 200.0},
        **{"RemoteWallClockTime": 100.0, "LastRemoteWallClockTime": 100.0},
        **{"CpusProvisioned": 2, "MachineAttrCpus0": 2, "MachineAttrSlotWeight0": 2},
    } | changes
    lines = (f"{name} = {value}\n" for name, value in sorted(attributes.items()) if value is not None)
    return "".join(lines) + f"{banner}\n"


def saved(folder, text, name="history"):
    folder.mkdir(exist_ok=True, parents=True)
    (folder / name).write_text(text)
    return folder / name
