"""Sets up the simulator for one machine and one configuration, and runs it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from corehours.core.columns import flags, floats, grouped
from corehours.replay.slurm.configuration import Association
from corehours.replay.slurm.jobs import Arrivals, SlurmJobs
from corehours.replay.slurm.limits import Limit, SlurmLimits
from corehours.replay.slurm.machine import NodeMachine
from corehours.replay.slurm.nodes import SlurmNode
from corehours.replay.slurm.owners import Owners
from corehours.replay.slurm.parameters import SCHEDULER_FLAGS, SCHEDULER_NUMBERS, Parameters, seconds
from corehours.replay.slurm.priority import FixedPriority
from corehours.replay.slurm.requests import JobRequest, nodes_of
from corehours.replay.slurm.simulator import state
from corehours.replay.slurm.simulator.compiled import SIMULATOR
from corehours.replay.slurm.simulator.events import DONE, NEEDS_FACTORS
from corehours.replay.slurm.simulator.state import BILLING, CPU, FIELDS, NODE, NONE, SchedulerSettings

# Backfill takes a job with no limit to last a year.
_YEAR = 365 * 86400
# Outages and reservations are followed for this long after the last recorded job.
_AFTERMATH = 31 * 86400


@dataclass(frozen=True)
class RecordedWork:
    """What is the same in every simulation of one period."""

    jobs: SlurmJobs
    requests: list[JobRequest]
    request_of_run: np.ndarray
    owners: Owners
    missing_limit: str | float | None
    cluster_zone: str

    def licenses_in_use(self) -> set[str]:
        return {name.partition("/")[2] for request in self.requests for name, _ in request.licenses}


@dataclass(frozen=True)
class SimulatedRun:
    """The result of one simulation. `start` and `last_cause` are by arrival, and the logs number jobs so."""

    arrivals: Arrivals
    start: np.ndarray
    last_cause: np.ndarray
    allocations: np.ndarray
    waits: np.ndarray


def _billed(amounts: np.ndarray, weights: np.ndarray, competes: np.ndarray) -> np.ndarray:
    terms = amounts * weights
    billing = terms[:, ~competes].sum(axis=1) + terms[:, competes].max(axis=1, initial=0)
    return np.asarray(np.floor(np.round(billing, 6)))


def _kind_of_counter(limit: Limit) -> int:
    if "RunMins" in limit.name:
        return state.RUN_MINUTES
    return state.MINUTES if "Mins" in limit.name else state.HELD


class Simulation:
    def __init__(self, work: RecordedWork, nodes: Sequence[SlurmNode], parameters: Parameters) -> None:
        self._work, self.parameters, jobs = work, parameters, work.jobs
        self.machine = NodeMachine(
            nodes, work.requests, parameters, (jobs.start, jobs.last_recorded + _AFTERMATH)
        )
        self.fits = self.machine.fits()[work.request_of_run]
        self.slurm_limits = SlurmLimits(parameters)
        self._rules = work.owners.rules_under(parameters)
        self._factors = work.owners.factors(self._rules)
        self.counters: dict[Limit, int] = {}
        self._fields: dict[str, Any] = self.machine.fields() | self._billing()
        self._jobs = self._jobs_by_row()
        self.fits &= ~self._is_too_long()
        self._fields |= self._counters()
        self._settings = self._scheduler_settings()

    def _billing(self) -> dict[str, np.ndarray]:
        machine, listed = self.machine, self._rules.named("billing_weights")
        weights = np.zeros((len(machine.partitions), len(machine.tres)))
        for number, partition in enumerate(machine.partitions):
            for name, _, weight in (
                item.rpartition("=") for item in listed.get(partition, "cpu=1").split(",")
            ):
                if name in machine.tres and name != "billing":
                    weights[number, machine.tres.index(name)] = float(weight)
        competes = np.array([self._rules.competes(name) for name in machine.tres])
        machine.asked[:, BILLING] = _billed(machine.asked, weights[machine.requests["partition"]], competes)
        return {"billing_weights": weights, "competes": competes}

    def _jobs_by_row(self) -> np.ndarray:
        work, machine = self._work, self.machine
        recorded, runs = work.jobs, work.jobs.runs
        jobs = np.zeros(len(runs), state.JOB)
        jobs["request"], jobs["payer"], jobs["run"] = work.request_of_run, work.owners.of_run, recorded.run
        jobs["withdrawn"] = (
            np.where(recorded.has_started, np.inf, np.nan_to_num(recorded.finish, nan=np.inf))
            - recorded.start
        )
        jobs["limit"] = self._time_limits()
        jobs["user"] = grouped(runs.select(["user_name"]))[1]
        jobs["array"] = np.where(flags(runs["task_id"].is_valid()), grouped(runs.select(["job_id"]))[1], NONE)
        jobs["start"] = np.where(recorded.is_running, recorded.recorded_start - recorded.start, np.nan)
        jobs["stopped_by"] = NONE

        priority = FixedPriority(self.parameters)
        jobs["group"], of_owner = self._groups(priority)
        sizes = machine.size_at(np.nan_to_num(recorded.arrival))[:, [NODE, CPU]]
        asked = machine.asked[:, [NODE, CPU]][work.request_of_run]
        totals = machine.size_of_partitions(sum(recorded.period) / 2)
        totals[:, BILLING] = _billed(totals, self._fields["billing_weights"], self._fields["competes"])
        in_partition = totals[machine.requests["partition"]]
        jobs["fixed_priority"] = (
            of_owner[jobs["group"]]
            + priority.of_size(asked[:, 0], asked[:, 1], jobs["limit"], sizes[:, 0], sizes[:, 1])
            + priority.of_tres(machine.tres, machine.asked, in_partition)[work.request_of_run]
        )
        return jobs

    def _time_limits(self) -> np.ndarray:
        """A job whose record has no limit gets its partition's, unless `missing_limit` says otherwise."""
        work, assumed = self._work, self._max_times()
        limits = floats(work.jobs.runs["time_limit_seconds"])
        if work.missing_limit is not None:
            assumed = np.full(len(limits), 0 if isinstance(work.missing_limit, str) else work.missing_limit)
        return np.where(limits > 0, limits, np.maximum(assumed, work.jobs.run))

    def _is_too_long(self) -> np.ndarray:
        """Slurm accepts a job that exceeds MaxTime, but never tries it. One that ran had an exception."""
        longest, jobs = self._max_times(), self._work.jobs
        return np.asarray(~jobs.has_started & (longest > 0) & (self._jobs["limit"] > longest))

    def _max_times(self) -> np.ndarray:
        """By run, its partition's MaxTime, or 0 if that is not known."""
        partitions = self.parameters.configuration.partitions
        longest = np.array(
            [
                min(seconds(text, f"MaxTime of {name}"), _YEAR)
                if (text := partitions.get(name, {}).get("MaxTime"))
                else 0
                for name in self.machine.partitions
            ]
        )
        return np.asarray(longest[self.machine.requests["partition"][self._work.request_of_run]])

    def _groups(self, priority: FixedPriority) -> tuple[np.ndarray, np.ndarray]:
        """Returns each run's group, and each group's part of the priority."""
        work, limits, pools = self._work, self.slurm_limits, self.parameters.configuration.licenses
        kinds: dict[tuple[str, tuple[str, ...]], int] = {}
        keys = ((request.partition, tuple(name for name, _ in request.licenses)) for request in work.requests)
        kind_of_run = np.array([kinds.setdefault(key, len(kinds)) for key in keys])[work.request_of_run]
        table = pa.table(
            {"payer": work.owners.of_run, "qos": work.jobs.runs["qos"].fill_null(""), "kind": kind_of_run}
        )
        examples, of_run = grouped(table)
        factors, by_number = self._rules.named("usage_factor"), list(kinds)
        groups, entries, priorities = [], list[tuple[int, bool]](), []
        for row in table.take(examples).to_pylist():
            qos, (partition, licenses) = row["qos"], by_number[row["kind"]]
            associations = work.owners.associations(row["payer"])
            own = limits.of_job(associations, qos, partition)
            for tres in licenses:
                if (pool := tres.partition("/")[2]) in pools:
                    own[Limit("", tres, pools[pool])] = True
            first = len(entries)
            # Slurm tests the numbers of jobs first.
            for limit in sorted(own, key=lambda limit: limit.tres != "jobs"):
                if limit.tres in self.machine.tres:
                    entries.append((self.counters.setdefault(limit, len(self.counters)), own[limit]))
            in_advance, never_books = (
                limits.has_flag(qos, flag) for flag in ("UsageFactorSafe", "NoReserve")
            )
            groups.append((first, len(entries), float(factors.get(qos, 1)), in_advance, never_books))
            priorities.append(priority.of_owner(associations, qos, partition))
        self._fields |= {"groups": np.array(groups, state.GROUP), "limits": np.array(entries, state.LIMIT)}
        return of_run, np.array(priorities)

    def _counters(self) -> dict[str, np.ndarray]:
        usage, rows, node_rows = list(self._work.owners.usage), [], 0
        for limit in self.counters:
            kind = _kind_of_counter(limit)
            meter = node_row = NONE
            if kind != state.HELD:
                meter = len(usage)
                usage.append(self._seconds_so_far(limit) if kind == state.MINUTES else 0)
            elif limit.tres == "node":
                node_row, node_rows = node_rows, node_rows + 1
            rows.append(
                (
                    self.machine.tres.index(limit.tres),
                    kind,
                    limit.most,
                    0,
                    0,
                    0,
                    meter,
                    node_row,
                    not limit.name,
                )
            )
        meters = np.zeros(len(usage), state.METER)
        meters["usage"] = usage
        jobs_on_node = np.zeros((node_rows, len(self.machine.nodes)), np.int32)
        return {"counters": np.array(rows, state.COUNTER), "meters": meters, "jobs_on_node": jobs_on_node}

    def _seconds_so_far(self, limit: Limit) -> float:
        def counts(associations: Sequence[Association], qos: str, partition: str) -> bool:
            return limit.association in associations or limit.qos in self.slurm_limits.qos_in_order(
                qos, partition
            )

        account = limit.association.account if limit.association and not limit.association.user else None
        return self._work.owners.minutes_so_far(limit.tres, account, counts)

    def _scheduler_settings(self) -> SchedulerSettings:
        parameters, half_life = self.parameters, self._rules.number("half_life_seconds")
        values: dict[str, Any] = {name: parameters.scheduler_number(name) for name in SCHEDULER_NUMBERS}
        # Slurm takes its default for these in place of 0.
        for name in ("bf_interval", "bf_max_job_test", "bf_resolution", "bf_window"):
            values[name] = values[name] or SCHEDULER_NUMBERS[name]
        period = min(max(parameters.seconds("PriorityCalcPeriod"), 60), _YEAR)
        values |= {flag: parameters.has(flag) for flag in SCHEDULER_FLAGS} | {
            "weight_age": parameters.weight("Age"),
            "weight_fairshare": parameters.weight("Fairshare"),
            "max_age": max(parameters.seconds("PriorityMaxAge"), 1),
            "calc_period": period,
            "decay": 0.5 ** (period / half_life) if half_life else 1,
            "safe_limits": parameters.has_safe_limits,
            "charges_whole_cores": parameters.charges_whole_cores,
            "sched_interval": max(values["sched_interval"], 1),
            "bf_interval": math.inf
            if "builtin" in parameters.text("SchedulerType")
            else values["bf_interval"],
            "bf_window": 60 * values["bf_window"],
            "books_after_batch": "" < parameters.text("SLURM_VERSION") < "25.05",
        }
        return SchedulerSettings(
            *(kind(values[name]) for name, kind in SchedulerSettings.__annotations__.items())
        )

    def run(self, load: float, seed: int) -> SimulatedRun:
        """The seed sets what the record lacks: the fractions of a second of arrivals, and Slurm's timers."""
        recorded, chance = self._work.jobs, np.random.default_rng(seed)
        arrivals = recorded.arrivals(self.fits, load, chance)
        jobs = self._jobs[arrivals.row]
        queued = np.isnan(jobs["start"])
        jobs["is_measured"], jobs["accrues_from"] = arrivals.is_measured, arrivals.time - recorded.start
        jobs["arrival"][queued] = np.sort(
            np.maximum(jobs["accrues_from"][queued], 0) + chance.random(queued.sum())
        )
        fields = {name: array.copy() for name, array in self._fields.items()} | self._fresh_fields(
            jobs, chance
        )
        cut = FIELDS.index("ends")
        before, after = (tuple(fields[name] for name in names) for names in (FIELDS[:cut], FIELDS[cut + 1 :]))
        simulator = SIMULATOR.create(before, after, self._nodes_at_start(arrivals.row[~queued]))
        factors, usage, status = fields["factors"], fields["meters"]["usage"][: len(fields["factors"])], None
        while (status := SIMULATOR.advance(simulator, status == NEEDS_FACTORS)) != DONE:
            if status == NEEDS_FACTORS:
                factors[:] = self._factors(usage)
        # Slurm's records have whole seconds.
        start = np.maximum(np.floor(jobs["start"]) + recorded.start, arrivals.time)
        return SimulatedRun(arrivals, start, jobs["cause"].copy(), *SIMULATOR.logs(simulator))

    def _fresh_fields(self, jobs: np.ndarray, chance: np.random.Generator) -> dict[str, Any]:
        recorded, settings, payers = self._work.jobs, self._settings, len(self._work.owners.usage)
        changes = self._fields["node_changes"]["time"]
        horizon = max(recorded.last_recorded - recorded.start, changes.max(initial=0))
        # Slurm recalculates priorities at even steps from its own start.
        boots = self._rules.known_ticks or (recorded.start - chance.integers(int(settings.calc_period)),)
        booted = max((time for time in boots if time <= recorded.start), default=boots[0])
        since = (recorded.start - booted) % settings.calc_period
        resets = self._rules.resets(
            recorded.start + 1, recorded.start + horizon + _YEAR, self._work.cluster_zone
        )
        return {
            "settings": settings,
            "jobs": jobs,
            "resets": np.array(resets, float) - recorded.start,
            "factors": np.zeros(payers),
            "queue": np.zeros(len(jobs), np.int64),
            "bookings": np.zeros(1024, state.BOOKING),
            "allocations": np.zeros(len(jobs) + 1, state.ALLOCATION),
            "waits": np.zeros(len(jobs) + 1, state.WAIT),
            "tests_of_user": np.zeros(
                (jobs["user"].max(initial=0) + 1, len(self.machine.partitions) + 1), np.int64
            ),
            "tests_of_payer": np.zeros(payers, np.int64),
            "bookings_of_array": np.zeros(jobs["array"].max(initial=0) + 2, np.int64),
            "horizon": float(horizon),
            "longest_limit": float(jobs["limit"].max(initial=0)),
            "recalculated": -float(since),
            "last_backfill": -chance.uniform(0, min(settings.bf_interval, _YEAR)),
            "full_pass_phase": float(chance.integers(int(min(settings.sched_interval, _YEAR)))),
            "factors_are_stale": settings.weight_fairshare > 0,
            "unstarted": int(jobs["is_measured"].sum()),
            **dict.fromkeys(("now", "last_activity"), 0.0),
            **dict.fromkeys(("last_main_pass", "last_timed_pass"), -math.inf),
            **dict.fromkeys(("next_main_pass", "next_full_pass", "next_backfill"), math.inf),
            **dict.fromkeys(("waiting", "in_order", "arrived", "node_changes_done", "resets_done"), 0),
            **dict.fromkeys(("booking_count", "allocation_count", "wait_count"), 0),
        }

    def _nodes_at_start(self, rows: np.ndarray) -> np.ndarray:
        """The jobs that are already running stay on their recorded nodes, with an even share on each."""
        numbers = {node.name: number for number, node in enumerate(self.machine.nodes)}
        units = self.machine.requests["units"][self._work.request_of_run[rows]]
        found = [
            (job, numbers[name], max(-((place - units[job]) // len(names)), 1))
            for job, names in enumerate(nodes_of(self._work.jobs.runs.take(rows)))
            for place, name in enumerate(dict.fromkeys(names))
            if name in numbers
        ]
        return np.array(found, state.ALLOCATION)
