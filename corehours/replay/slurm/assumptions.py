"""Says what a replay had to assume, because the files lack it or the model does."""

from collections.abc import Iterator

import numpy as np

from corehours.core.columns import flags, floats
from corehours.core.words import listed
from corehours.replay.slurm.configuration import SlurmConfiguration
from corehours.replay.slurm.simulation import RecordedWork, Simulation

_NOT_IN_RECORDS = (
    "Preemption and users' reactions to other waits are not modelled. Nor is what Slurm's records lack: "
    "holds, nice values, an array's limit on running tasks, named nodes and a job's other partitions. "
    "A job with a dependency arrives when it really became eligible. "
    "The parts of a heterogeneous job start separately."
)


def of_jobs(work: RecordedWork, configuration: SlurmConfiguration) -> Iterator[str]:
    runs = work.jobs.workload.runs
    yield from work.owners.assumptions(work.jobs.measured)
    requests, used = work.requests, work.request_of_run[work.jobs.measured]
    for is_affected, text in (
        (
            ~work.jobs.has_request[work.jobs.measured],
            "have no ReqTRES, so they ask for what they were given",
        ),
        (
            np.array([request.model_is_assumed for request in requests])[used],
            "may have asked for any GPU, but ask for the model that they got",
        ),
        (flags(runs["queue"].is_null()), "have no partition in their record, so they may use any node"),
        (
            flags(runs["qos"].is_null()) & bool(configuration.qos),
            "have no QOS in their record, so they escape its limits and lack its priority",
        ),
        (
            flags(runs["account"].is_null()) & bool(configuration.associations),
            "have no account in their record, so they escape its limits",
        ),
        (
            flags(runs["eligible_time"].is_null()) & flags(runs["submit_time"].is_valid()),
            "have no Eligible in their record, so the time of a hold or a dependency counts as waiting",
        ),
        (np.isnan(floats(runs["max_mem_gb"])), "have no record of their memory, so they ask for none"),
        (
            ~(floats(runs["time_limit_seconds"]) > 0),
            "have no time limit in their record, so they get their partition's, or else their run time",
        ),
        (
            np.isnan(floats(runs["recorded_wait"])),
            "have no recorded wait, so they arrive at their recorded start",
        ),
    ):
        if is_affected.any():
            yield f"Some jobs {text}: {int(is_affected.sum()):,}."
    yield _NOT_IN_RECORDS


def of_simulation(work: RecordedWork, simulation: Simulation) -> Iterator[str]:
    yield from simulation.parameters.assumptions()
    yield from simulation.slurm_limits.assumptions()
    machine = simulation.machine
    if unknown := work.licenses_in_use() - simulation.parameters.configuration.licenses.keys():
        yield (
            f"Licences whose number is not known never run out: {listed(sorted(unknown))}. "
            "Add the output of `scontrol show licenses`."
        )
    if not machine.knows_partitions and len(machine.partitions) > 1:
        yield "No node lists its partitions, so every job may use every node."
    if unusable := machine.unusable_nodes():
        yield f"These nodes are in no known partition, so no job can use them: {listed(unusable)}."
    if machine.unlisted_gres:
        yield f"No node lists these, so no job waits for them: {listed(sorted(machine.unlisted_gres))}."
    if machine.unmet_constraints:
        yield f"No node lists features, so jobs do without {listed(sorted(machine.unmet_constraints))}."
    if {"gres/shard", "gres/mps"} & set(machine.tres):
        yield "Shards are counted apart from whole GPUs, although a GPU cannot serve as both at once."
