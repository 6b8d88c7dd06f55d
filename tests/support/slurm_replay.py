"""Replays under the policy slurm on small synthetic clusters, which are written as Slurm prints them."""

from dataclasses import dataclass

from corehours.accounting.jobs.direct import read_file
from corehours.core.settings.replay import ReplayOptions
from corehours.replay.slurm.source import as_if_on_a_site
from corehours.replay.slurm.study import SlurmStudy
from corehours.schemas.arrow import conform
from tests.support.replays import T0

# Both schedulers run within a second, so that a start can be worked out by hand to the nearest ten.
PROMPT = "bf_interval=1,bf_resolution=1,sched_interval=1,batch_sched_delay=0"
TREE = """Cluster - 'c':Fairshare=1
Parent - 'root'
Account - 'science':Fairshare=1{science}
Parent - 'science'
Account - 'bio':Fairshare=1{bio}
Account - 'geo':Fairshare=1
Parent - 'bio'
User - 'ann':Fairshare=1{ann}
User - 'bob':Fairshare=1
Parent - 'geo'
User - 'cy':Fairshare=1
"""


def tree(science="", bio="", ann=""):
    return TREE.format(science=science, bio=bio, ann=ann)


def node(name, cpus=4, gb=16, gres="(null)", partitions="p", threads=1, more="State=IDLE"):
    return (
        f"NodeName={name} CoresPerSocket=1 CPUTot={cpus} Gres={gres} RealMemory={gb * 1024} "
        f"ThreadsPerCore={threads} Partitions={partitions} {more} CfgTRES= AllocTRES=\n"
    )


def partition(name, more=""):
    return f"PartitionName={name} {more} Nodes=(null) TotalCPUs=0\n"


@dataclass
class SlurmJob:
    """Times are seconds after T0. Unless `start` is given, the record says that it did not wait."""

    submit: int = 0
    run: int = 100
    cpus: int = 4
    gb: int = 1
    nodes: int = 1
    more: str = ""
    minutes: int | None = None
    user: str = "ann"
    partition: str = "p"
    qos: str = "normal"
    start: int | None = None
    given: str | None = None
    node_list: str = ""
    constraints: str = ""
    cancelled: int | None = None

    def line(self, number):
        asked = f"cpu={self.cpus},mem={self.gb}G,node={self.nodes},{self.more}".rstrip(",")
        start = T0 + (self.submit if self.start is None else self.start)
        ran = ["COMPLETED", start, start + self.run, self.given or asked]
        if self.cancelled is not None:
            ran = ["CANCELLED", "None", T0 + self.cancelled, ""]
        owner = [self.user, "geo" if self.user == "cy" else "bio", self.partition, self.qos]
        minutes = self.minutes or -(-self.run // 60)
        cells = [number, *owner, T0 + self.submit, T0 + self.submit, *ran, asked, minutes, self.node_list]
        return "|".join(map(str, [*cells, self.constraints])) + "\n"


def write_cluster(folder, nodes, jobs, config="", scheduler=PROMPT, **listings):
    """`listings` are further files, whose text is taken as of T0 unless it has a label."""
    columns = "JobID|User|Account|Partition|QOS|Submit|Eligible|State|Start|End|AllocTRES|ReqTRES"
    lines = (job.line(number) for number, job in enumerate(jobs, 1))
    settings = (
        f"PriorityType=priority/multifactor AccountingStorageEnforce=safe SchedulerParameters={scheduler}"
    )
    settings = f"{settings} PriorityCalcPeriod=00:01:00 {config}".split()
    texts = {
        "sacct": f"{columns}|TimelimitRaw|NodeList|Constraints\n{''.join(lines)}",
        "nodes": "".join(nodes),
        "config": "Configuration data as of 2024-01-01T00:00:00\n"
        + "\n".join(settings)
        + "\nSlurmctld(primary) is UP\n",
        "tree": tree(),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in (texts | listings).items():
        (folder / f"{name}.txt").write_text(
            text if name == "sacct" or text[0] == "#" else f"### {T0} x\n{text}"
        )
    return [folder / f"{name}.txt" for name in texts | listings]


class Replayed:
    def __init__(self, folder, nodes, jobs, options=None, **cluster):
        readings = [read_file(path, validate=False) for path in write_cluster(folder, nodes, jobs, **cluster)]
        options = ReplayOptions.model_validate({"policy": "slurm", "repeats": 1} | (options or {}))
        with as_if_on_a_site(readings, "UTC") as files:
            study = SlurmStudy(files, options, None)
            self.outcomes = study.outcomes()
            self.remarks = "\n".join(study.remarks(self.outcomes))

    def rows(self, trial=0):
        """By job number, with `start` and `end` in seconds after T0."""
        table = conform("replay_jobs", self.outcomes[trial].job_columns())
        rows = {int(row["job_id"]): row for row in table.to_pylist()}
        for row in rows.values():
            row["start"] = row["start_time"] and row["start_time"].timestamp() - T0
            row["end"] = row["finish_time"] and row["finish_time"].timestamp() - T0
        return dict(sorted(rows.items()))

    def starts(self, trial=0):
        return [
            None if row["start"] is None else row["start"] // 10 * 10 for row in self.rows(trial).values()
        ]

    def column(self, name, trial=0):
        return [row[name] for row in self.rows(trial).values()]
