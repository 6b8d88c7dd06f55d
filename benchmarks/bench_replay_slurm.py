"""The policy slurm on a synthetic cluster of 500 nodes at 90% load, beside EASY on one pool of its cores."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import Result, measure_command

_BEGINNING = 1_767_225_600
_YEAR, _JOBS_IN_A_YEAR, _LOAD = 365 * 86400, 1_000_000, 0.9
_CPU_NODES, _GPU_NODES, _CORES, _GPUS, _USERS, _ACCOUNTS = 460, 40, 64, 4, 2000, 200
_CONFIG = """Configuration data as of 2026-01-01T00:00:00
AccountingStorageEnforce = associations,limits,qos
PriorityCalcPeriod = 00:05:00
PriorityDecayHalfLife = 7-00:00:00
PriorityMaxAge = 7-00:00:00
PriorityType = priority/multifactor
PriorityWeightAge = 1000
PriorityWeightFairShare = 10000
PriorityWeightJobSize = 1000
PriorityWeightQOS = 2000
SelectTypeParameters = CR_CORE_MEMORY
Slurmctld(primary) at head is UP
"""
_QOS = "Name|Priority|UsageFactor|MaxTRESPU|MaxJobsPU\nnormal|10|1|cpu=4096,gres/gpu=16|\nhigh|100|2||4\n"


def _nodes() -> Iterator[str]:
    for number in range(_CPU_NODES + _GPU_NODES):
        partition, gres = ("cpu", "(null)") if number < _CPU_NODES else ("gpu", f"gpu:a100:{_GPUS}")
        yield (
            f"NodeName=n{number:03} CoresPerSocket=32 CPUTot={_CORES} Gres={gres} RealMemory=262144 "
            f"State=IDLE ThreadsPerCore=1 Partitions={partition} CfgTRES= AllocTRES=\n"
        )


def _tree() -> Iterator[str]:
    yield "Cluster - 'synthetic':Fairshare=1\nParent - 'root'\n"
    yield from (f"Account - 'a{number}':Fairshare={1 + number % 5}\n" for number in range(_ACCOUNTS))
    yield from (f"Parent - 'a{n % _ACCOUNTS}'\nUser - 'u{n}':Fairshare=1\n" for n in range(_USERS))


def _jobs(count: int) -> pd.DataFrame:
    """A third fill whole nodes. The cores of one partition and the GPUs of the other are 90% asked for."""
    chance, period = np.random.default_rng(27), _YEAR * count / _JOBS_IN_A_YEAR
    has_gpus = chance.random(count) < 0.1
    gpus = np.where(has_gpus, chance.choice([1, 1, 2, 4], count), 0)
    nodes = np.where(~has_gpus & (chance.random(count) < 0.15), 2 ** chance.integers(1, 5, count), 1)
    cpus = np.where(
        has_gpus, 8 * gpus, np.where(nodes > 1, nodes * _CORES, 2 ** chance.integers(0, 7, count))
    )
    run = np.minimum(chance.lognormal(0, 1.2, count), 15)
    for own, size, supply in ((has_gpus, gpus, _GPU_NODES * _GPUS), (~has_gpus, cpus, _CPU_NODES * _CORES)):
        run[own] *= _LOAD * supply * period / (run * size)[own].sum()
    run, submit = np.ceil(run).astype(int), _BEGINNING + np.sort(chance.integers(period, size=count))
    users = (_USERS * chance.random(count) ** 2).astype(int)
    sizes = pd.DataFrame(
        {"cpus": cpus, "nodes": nodes, "gpus": gpus, "mem": cpus * chance.integers(1, 5, count)}
    )
    text = sizes.astype(str)
    tres = "cpu=" + text["cpus"] + ",mem=" + text["mem"] + "G,node=" + text["nodes"]
    tres += (",gres/gpu:a100=" + text["gpus"] + ",gres/gpu=" + text["gpus"]).where(has_gpus, "")
    return pd.DataFrame(
        {
            "JobID": np.arange(1, count + 1),
            "User": np.char.add("u", users.astype(str)),
            "Account": np.char.add("a", (users % _ACCOUNTS).astype(str)),
            "Partition": np.where(has_gpus, "gpu", "cpu"),
            "QOS": np.where(chance.random(count) < 0.05, "high", "normal"),
            "State": "COMPLETED",
            "Submit": submit,
            "Eligible": submit,
            "Start": submit,
            "End": submit + run,
            "TimelimitRaw": 60 * np.ceil(run * chance.uniform(1, 4, count) / 3600).astype(int),
            "ReqTRES": tres,
            "AllocTRES": tres,
        }
    )


def write_site(folder: Path, count: int) -> Path:
    (dumps := folder / "dumps").mkdir(parents=True)
    _jobs(count).to_csv(dumps / "sacct.txt", sep="|", index=False)
    for command, text in (
        ("scontrol show config", _CONFIG),
        ("scontrol show node", "".join(_nodes())),
        ("sacctmgr dump", "".join(_tree())),
        ("sacctmgr show qos", _QOS),
    ):
        (dumps / f"{command.split()[-1]}.txt").write_text(f"### {_BEGINNING} {command}\n{text}")
    (folder / "corehours.toml").write_text('[clusters.synthetic]\nscheduler = "slurm"\nfiles = ["dumps/*"]\n')
    return folder


def run(scratch: Path, quick: bool) -> Iterator[Result]:
    count = 2000 if quick else int(os.environ.get("BENCH_JOBS", _JOBS_IN_A_YEAR))
    site = write_site(scratch / "replayed", count)
    source = sorted((site / "dumps").iterdir()) if quick else ["--site", site]
    if not quick:
        measure_command("run", "--site", site)
        # The first replay after an installation also compiles the simulator.
        measure_command("replay", *source, "--policy", "slurm", "--repeats", 1, "--to", "2026-01-01")
    pool = measure_command("replay", *source, "--policy", "easy")
    once = measure_command("replay", *source, "--policy", "slurm", "--repeats", 1)
    name = f"replay slurm, {count:,} jobs on 500 nodes"
    yield Result(name, once, count, "EASY on one pool", pool, "5,000 jobs/s, 1.5 GB")
