"""Replays one history under each policy and capacity that is asked for."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from corehours.core.columns import floats
from corehours.core.errors import ConfigError
from corehours.core.progress import SILENT, Progress
from corehours.core.settings.cost import Scenario
from corehours.core.settings.fairshare import half_life_seconds
from corehours.core.settings.replay import SLURM, ReplayOptions, policy_file
from corehours.replay.cleo.module import CleoModule
from corehours.replay.config import load_config
from corehours.replay.custom import load_policy, users_code
from corehours.replay.fairshare import FairSharePolicy
from corehours.replay.figures import Schedule, bounded_slowdown
from corehours.replay.history import History
from corehours.replay.host import Host
from corehours.replay.job import Job
from corehours.replay.machine import Machine
from corehours.replay.outcome import Outcome
from corehours.replay.policies import Conservative, Easy, Fcfs
from corehours.replay.policy import Policy
from corehours.replay.pricing import priced, unpriced
from corehours.replay.profile import Reserved
from corehours.replay.workload import Workload, peak_cores

# A policy's name or Python file, or the path of a Cleo module.
Choice = str | Path
# Recorded times are not exact, so a peak may exceed the capacity slightly.
_PEAK_TOLERANCE = 1.1
# Warn if the baseline's mean wait differs from the recorded one by both this factor and these seconds.
_FAR_FACTOR, _FAR_SECONDS = 4, 600


@dataclass
class Simulated:
    schedule: Schedule
    notes: list[str] = field(default_factory=list)
    facts: dict[str, Any] = field(default_factory=dict)


@dataclass
class Study:
    history: History
    options: ReplayOptions
    # The site's zone, and that of the cluster's clocks.
    zone: str = "UTC"
    cluster_zone: str = "UTC"
    scenario: Scenario | None = None
    log: Callable[[float, str], None] | None = None

    def __post_init__(self) -> None:
        history, options = self.history, self.options
        self._config = load_config(options.cleo_config, options.cleo_queue)
        has_limits = bool(np.any(floats(history.runs["time_limit_seconds"]) > 0))
        self._missing_limit = options.missing_limit or (
            "skip" if history.is_trace and has_limits else "run_time"
        )
        in_reservation = history.ran_in_reservation() & options.take_out_reservations
        machine = history.cores if history.is_trace else None
        self.workload = Workload.select(history.runs, self._missing_limit, in_reservation, machine)
        self._arrival, self._asked = (floats(self.workload.runs[name]) for name in ("arrival", "cores"))
        self.recorded_cores = history.cores or max(peak_cores(history.runs), int(self._asked.max(initial=1)))
        self._recorded_reservations = history.reservations if options.take_out_reservations else []

    def trials(self) -> list[tuple[Choice, int]]:
        choices: list[Choice] = [*self.options.policy, *self.options.cleo_module]
        choices = [choice for choice in choices if choice != SLURM]
        capacities = [*map(self._capacity, self.options.cores)] or [
            len(self._config.processors) or self.recorded_cores
        ]
        labels = Counter(map(_label, dict.fromkeys(choices)))
        if twice := [label for label, count in labels.items() if count > 1]:
            raise ConfigError(f"two policies are named {twice[0]}; rename one of the files")
        return list(dict.fromkeys((choice, cores) for choice in choices or ["easy"] for cores in capacities))

    def outcomes(self, progress: Progress = SILENT) -> list[Outcome]:
        trials = self.trials()
        return [self.outcome(*trial) for trial in progress.track(trials, "Trials", len(trials))]

    def _capacity(self, given: int | str) -> int:
        if isinstance(given, int):
            return given
        change = self.recorded_cores * float(given[:-1]) / 100 if given.endswith("%") else int(given)
        if (cores := round(self.recorded_cores + change)) < 1:
            raise ConfigError(f"{given} leaves none of the {self.recorded_cores:,} cores; take away fewer")
        return cores

    def outcome(self, choice: Choice, cores: int) -> Outcome:
        planned = list(self._planned_reservations())
        is_baseline = (choice, cores) == (self.options.baseline, self.recorded_cores) and not planned
        run = self._baseline if is_baseline else self.simulate(choice, cores, planned)
        fits = self._asked <= cores
        left_out = self.workload.left_out + Counter({"wider than the capacity": int((~fits).sum())})
        facts = run.facts | {
            "baseline_policy": _label(self.options.baseline),
            "recorded_cores": self.recorded_cores,
        }
        facts["recorded_cores_is_estimate"] = self.history.cores is None
        schedules = (run.schedule, self._baseline.schedule, self._recorded)
        notes = run.notes + ([] if is_baseline else [f"baseline: {note}" for note in self._baseline.notes])
        return Outcome(
            _label(choice), self.workload.runs, np.flatnonzero(fits), schedules, left_out, facts, notes
        )

    def assumptions(self) -> Iterator[str]:
        """Yields the assumptions and caveats that apply to every outcome."""
        runs, workload = self.workload.runs, self.workload
        if not runs.num_rows:
            yield "There are no jobs to replay."
        elif self.history.cores is None:
            yield (
                f"No capacity is recorded, so the peak use of {self.recorded_cores:,} cores stands for it. "
                "A cluster's `cores` in corehours.toml would give it."
            )
        elif (peak := peak_cores(runs)) > self.recorded_cores * _PEAK_TOLERANCE:
            yield (
                f"The recorded runs held up to {peak:,} cores at once, but the recorded capacity is "
                f"{self.recorded_cores:,}. If that is too low, the baseline waits too long."
            )
        if too_wide := int(np.sum(self._asked > self.recorded_cores)):
            yield f"Jobs wider than the recorded capacity, which the baseline's figures lack: {too_wide:,}."
        yield from self._distance_from_record()
        if workload.limits_assumed:
            assumed = "their run time, a perfect guess that flatters backfilling"
            if self._missing_limit != "run_time":
                assumed = f"{self._missing_limit:g} s, or their run time if longer"
            yield f"Jobs with no time limit: {workload.limits_assumed:,}. They were given {assumed}."
        if cut := int(np.sum(floats(runs["run_seconds"]) > floats(runs["limit"]))):
            yield f"Run times cut to the job's limit: {cut:,}."
        if unknown := runs["recorded_wait"].null_count:
            yield f"Jobs with no recorded wait, which arrive at their recorded start: {unknown:,}."
        if self.options.take_out_reservations and not self.history.reservations:
            yield "No reservations are known, so none were taken out."
        if "fairshare" in (*self.options.policy, self.options.baseline) and not self.history.shares.nodes:
            yield "No share tree is known, so accounts have equal shares, and so have their users."
        built_in = [name for name in self.options.policy if not policy_file(name) and name != SLURM]
        if self.options.cleo_config and (built_in or not (self.options.policy or self.options.cleo_module)):
            yield "The limits in the Cleo configuration bind modules and classes, not the built-in policies."

    def _distance_from_record(self) -> Iterator[str]:
        waits = np.array([self._baseline.schedule.wait, self._recorded.wait])
        if (waits := waits[:, np.isfinite(waits).all(axis=0)]).size:
            replayed, recorded = means = waits.mean(axis=1)
            if means.max() > max(means.min() * _FAR_FACTOR, means.min() + _FAR_SECONDS):
                yield (
                    f"The baseline's mean wait is {replayed:,.0f} s and the recorded one {recorded:,.0f} s. "
                    "The model lacks whatever made that difference, such as limits, GPUs or other jobs, "
                    "so do not take its waits for forecasts."
                )

    def remarks(self, outcomes: list[Outcome]) -> Iterator[str]:
        """Yields the notes for the user: the assumptions, and then what was left out or went wrong."""
        yield from self.assumptions()
        for reason, count in self.workload.left_out.items():
            yield f"Not replayed, {reason}: {count:,}."
        for cores in dict.fromkeys(outcome.key["cores"] for outcome in outcomes):
            if count := int(np.sum(self._asked > cores)):
                yield f"Not replayed, wider than {cores:,} cores: {count:,}."
        for outcome in outcomes:
            yield from (
                f"{outcome.policy} on {outcome.key['cores']:,} cores: {note}" for note in outcome.notes
            )
        if self.workload.runs.num_rows:
            yield f"The baseline is {_label(self.options.baseline)} on {self.recorded_cores:,} cores."

    def _planned_reservations(self) -> Iterator[Reserved]:
        zone = ZoneInfo(self.zone)
        for planned in self.options.reserve:
            start, end = (time.replace(tzinfo=time.tzinfo or zone) for time in (planned.start, planned.end))
            yield Reserved(start.timestamp(), end.timestamp(), planned.cores)

    @cached_property
    def _baseline(self) -> Simulated:
        return self.simulate(self.options.baseline, self.recorded_cores, [])

    @cached_property
    def _recorded(self) -> Schedule:
        runs = self.workload.runs
        start, wait, run = (floats(runs[name]) for name in ("recorded_start", "recorded_wait", "run_seconds"))
        slowdown = bounded_slowdown(wait, np.minimum(run, floats(runs["limit"])))
        return self._priced(
            Schedule(self.recorded_cores, start, wait, run, floats(runs["num_cores"]), slowdown)
        )

    def simulate(self, choice: Choice, cores: int, planned: list[Reserved]) -> Simulated:
        jobs = self.workload.jobs()
        machine, guard = self._machine(choice, cores, [*self._recorded_reservations, *planned])
        with guard:
            machine.simulate([job for job in jobs if job.cores <= cores])
        run = Simulated(self._priced(_schedule_of(jobs, cores, self._arrival)))
        if isinstance(module := machine.policy, CleoModule):
            run.notes += module.notes()
            run.facts |= {
                "policy_failures": module.failures.total(),
                "policy_dropped_time": module.dropped_at,
            }
        if isinstance(machine, Host):
            run.notes += [
                f"starts that failed as {why}: {count:,}" for why, count in machine.failed_starts.items()
            ]
        causes = Counter(_why_not_started(job) for job in jobs if job.start is None and job.cores <= cores)
        run.notes += [f"jobs that never started, {why}: {count:,}" for why, count in causes.most_common(10)]
        run.notes += unpriced(run.schedule)
        if planned and jobs:
            first, last = jobs[0].submit, max(job.deadline or job.submit + job.limit for job in jobs)
            if idle := sum(added.end <= first or added.start >= last for added in planned):
                run.notes.append(f"reservations to try that lie outside the time of the replay: {idle:,}")
        return run

    def _machine(
        self, choice: Choice, cores: int, reserved: list[Reserved]
    ) -> tuple[Machine, AbstractContextManager]:
        options = self.options
        guard: AbstractContextManager = nullcontext()
        if isinstance(choice, Path):
            policy: Policy = CleoModule(choice, options.cleo_dialect, options.cleo_timeout)
            file = choice
        elif found := policy_file(choice):
            policy, file, guard = load_policy(*found), found[0], users_code(found[0])
        elif choice == "fairshare":
            return Machine(self._fairshare(), cores, reserved), guard
        else:
            built_in: dict[str, type[Policy]] = {"fcfs": Fcfs, "easy": Easy, "conservative": Conservative}
            return Machine(built_in[choice](), cores, reserved), guard
        host = Host(
            policy,
            cores,
            reserved,
            name=file.name,
            config=self._config,
            zone=self.cluster_zone,
            cores_per_node=options.cores_per_node,
            log=self.log,
        )
        return host, guard

    def _fairshare(self) -> FairSharePolicy:
        shares, stated = self.history.shares, self.options.half_life
        layout, nodes = shares.place(self.workload.runs)
        names = list(layout.index)
        paths = dict(zip(self.workload.ids(), (names[node] for node in nodes.tolist()), strict=True))
        entitled = dict(zip(names, layout.entitlements(layout.shares)[1].tolist(), strict=True))
        half_life = shares.half_life_seconds if stated is None else half_life_seconds(stated)
        return FairSharePolicy(paths, entitled, half_life or math.inf)

    def _priced(self, schedule: Schedule) -> Schedule:
        return priced(schedule, self.workload.runs, self.scenario, self.options.scenario)


def _schedule_of(jobs: list[Job], capacity: int, arrival: np.ndarray) -> Schedule:
    start = np.array([job.start for job in jobs], np.float64)
    run = np.array([job.end for job in jobs], np.float64) - start
    cores = np.array([job.cores + job.extra_cores for job in jobs], np.float64)
    return Schedule(capacity, start, start - arrival, run, cores, bounded_slowdown(start - arrival, run))


def _why_not_started(job: Job) -> str:
    if job.state == "deleted":
        return "deleted"
    return f"blocked ({job.blocks[0].partition(':')[2]})" if job.blocks else "left waiting"


def _label(choice: Choice) -> str:
    return Path(choice).name
