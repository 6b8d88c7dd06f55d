"""Replays one period under Slurm's policy, as it was and with each what-if."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.core.columns import floats, grouped
from corehours.core.errors import ConfigError
from corehours.core.memory import release_freed_memory
from corehours.core.progress import SILENT, Progress
from corehours.core.settings.cost import Scenario
from corehours.core.settings.fairshare import half_life_seconds
from corehours.core.settings.replay import SLURM, ReplayOptions
from corehours.core.words import counted, listed
from corehours.replay.figures import Schedule, bounded_slowdown
from corehours.replay.history import span_of
from corehours.replay.outcome import Outcome
from corehours.replay.pricing import priced, unpriced
from corehours.replay.slurm.assumptions import of_jobs, of_simulation
from corehours.replay.slurm.configuration import configuration_at
from corehours.replay.slurm.jobs import SlurmJobs, runs_around
from corehours.replay.slurm.node_changes import changed_nodes, listing_against_record
from corehours.replay.slurm.nodes import node_history
from corehours.replay.slurm.outcome import FITS_NO_NODE, Repeats, SlurmOutcome, job_names
from corehours.replay.slurm.owners import Owners
from corehours.replay.slurm.parameters import Parameters
from corehours.replay.slurm.requests import requests_of
from corehours.replay.slurm.setting_changes import changed_configuration
from corehours.replay.slurm.simulation import RecordedWork, SimulatedRun, Simulation
from corehours.replay.slurm.simulator.state import CPU, GPU, NODE
from corehours.replay.slurm.source import SlurmFiles
from corehours.replay.slurm.trust import baseline_against_record
from corehours.replay.slurm.waits import WaitsByCause, causes_of
from corehours.replay.slurm.what_if import WhatIf, what_ifs

# Unless `repeats` is given, about this many jobs are simulated for each what-if.
_JOBS_IN_ALL_REPEATS, _FEWEST_REPEATS, _MOST_REPEATS = 200_000, 2, 40


class SlurmStudy:
    def __init__(self, files: SlurmFiles, options: ReplayOptions, scenario: Scenario | None) -> None:
        self._files, self._options, self._scenario, self._progress = files, options, scenario, SILENT
        self._trials = what_ifs(options)
        span = span_of(options.first, options.last, files.zone)
        runs = runs_around(files, span)
        release_freed_memory()
        arrivals = floats(runs["arrival"])
        if not len(arrivals := arrivals[(arrivals >= span[0]) & (arrivals < span[1])]):
            raise ConfigError(
                "no job arrived in that period, so there is nothing to replay; choose another period"
            )
        period, middle = (arrivals[0], arrivals[-1]), float(np.median(arrivals))
        qos = set(pc.unique(runs["qos"]).drop_null().to_pylist())
        self._configuration = configuration_at(files, middle, period, qos)
        if options.half_life is not None:
            self._configuration.config["PriorityDecayHalfLife"] = (
                f"0:0:{half_life_seconds(options.half_life):.0f}"
            )
        self._history = node_history(files, self._configuration, runs, period)
        if not self._history.nodes:
            raise ConfigError(
                "the policy slurm needs the nodes; add the output of `scontrol show node` to the files"
            )
        self._jobs = jobs = SlurmJobs(runs, span, self._history.reservation_ids, options.missing_limit)
        if not len(jobs.measured):
            raise ConfigError(
                "no job of that period has run to its end, so there is nothing to replay; choose another "
                "period"
            )
        kinds = {
            node.name: kind
            for node in self._history.nodes
            for kind in node.kinds_within((-np.inf, np.inf)) + node.kinds_within((middle, middle))
        }
        owners = Owners(files, runs, jobs.start, middle)
        self._work = RecordedWork(
            jobs, *requests_of(runs, kinds), owners, options.missing_limit, files.cluster_zone
        )
        self._runs = jobs.workload.runs
        self._repeats = options.repeats or int(
            np.clip(_JOBS_IN_ALL_REPEATS // len(runs), _FEWEST_REPEATS, _MOST_REPEATS)
        )
        del runs
        release_freed_memory()
        self._as_recorded = self._simulation(WhatIf())
        release_freed_memory()

    def outcomes(self, progress: Progress = SILENT) -> list[Outcome]:
        self._progress = progress
        # A mistake in the last what-if should not show only after the others have run.
        # These simulations are not kept, since each holds a row for every job.
        for what_if in self._trials[1:]:
            self._simulation(what_if)
        return [self._outcome(what_if) for what_if in self._trials]

    def _simulation(self, what_if: WhatIf) -> Simulation:
        nodes = changed_nodes(what_if, self._history.nodes, self._jobs.period, self._files.cluster_zone)
        configuration = self._configuration
        if what_if.settings:
            owners = self._work.owners
            lineages = [owners.associations(payer) for payer in range(owners.layout.size)]
            associations = {lineage[0] for lineage in lineages}
            known = {
                "qos": {*configuration.qos, *pc.unique(self._jobs.runs["qos"]).drop_null().to_pylist()},
                "partition": {*configuration.partitions, *self._as_recorded.machine.partitions},
                "account": {own.account for own in associations},
                "user": {own.user for own in associations} - {""},
                "tres": {
                    *self._as_recorded.machine.tres,
                    *(
                        name
                        for node in nodes
                        for kind in node.kinds_within(self._jobs.period)
                        for name, _ in kind.size
                    ),
                }
                - {"jobs"},
                "license": {*configuration.licenses, *self._work.licenses_in_use()},
            }
            configuration = changed_configuration(what_if, configuration, known, lineages)
        return Simulation(self._work, nodes, Parameters(configuration))

    @cached_property
    def _baseline(self) -> Repeats:
        return self._repeated(self._as_recorded, WhatIf())

    @cached_property
    def baseline_outcome(self) -> SlurmOutcome:
        return self._outcome(WhatIf())

    def _outcome(self, what_if: WhatIf) -> SlurmOutcome:
        tried = self._baseline
        if what_if.label:
            simulation = self._simulation(what_if)
            known = set(of_simulation(self._work, self._as_recorded))
            tried = self._repeated(simulation, what_if)
            tried.notes += [note for note in of_simulation(self._work, simulation) if note not in known]
            if what_if.listing:
                recorded = self._history.nodes, self._jobs.period, self._files.cluster_zone
                tried.notes.insert(0, listing_against_record(what_if.listing, *recorded))
        left_out = self._jobs.left_out + Counter(
            {
                FITS_NO_NODE: int((~tried.fits).sum()),
                "taken away to lower the load": int((tried.fits & ~tried.is_replayed).sum()),
            }
        )
        facts = tried.facts | {
            "baseline_policy": SLURM,
            "recorded_cores": self._baseline.schedule.capacity,
            "recorded_cores_is_estimate": False,
            "repeats": self._repeats,
        }
        schedules = tried.schedule, self._baseline.schedule, self._recorded
        replayed = np.flatnonzero(tried.is_replayed)
        return SlurmOutcome(
            SLURM,
            self._runs,
            replayed,
            schedules,
            left_out,
            facts,
            tried.notes,
            what_if.label,
            tried=tried,
            baseline=self._baseline,
        )

    @cached_property
    def _recorded(self) -> Schedule:
        start, wait, run = (
            floats(self._runs[name]) for name in ("recorded_start", "recorded_wait", "run_seconds")
        )
        cores = floats(self._runs["num_cores"])
        return self._priced(
            Schedule(self._baseline.schedule.capacity, start, wait, run, cores, bounded_slowdown(wait, run))
        )

    def _priced(self, schedule: Schedule) -> Schedule:
        return priced(schedule, self._runs.drop_columns("row"), self._scenario, self._options.scenario)

    def _places(self, run: SimulatedRun) -> np.ndarray:
        """Each arrival's place among the measured jobs. A copy has that of its original."""
        return np.searchsorted(self._jobs.measured, run.arrivals.row)

    def _waits(self, run: SimulatedRun) -> np.ndarray:
        waits, own = np.full(len(self._runs), np.nan), run.arrivals.is_measured
        waits[self._places(run)[own]] = (run.start - run.arrivals.time)[own]
        return waits

    def _repeated(self, simulation: Simulation, what_if: WhatIf) -> Repeats:
        seeds = self._progress.track(range(self._repeats), what_if.label or "Baseline", self._repeats)
        runs = []
        for seed in seeds:
            runs.append(simulation.run(what_if.added_load, seed))
            release_freed_memory()
        waits = np.array([self._waits(run) for run in runs])
        # The most typical is nearest to the mean of all in the waits of each partition and of the whole.
        queues = grouped(self._runs.select(["queue"]))[1]
        sums = np.array([np.bincount(queues, np.nan_to_num(own)) for own in waits])
        distances = np.c_[sums, sums.sum(axis=1)]
        distances -= distances.mean(axis=0)
        typical = int(np.argmin((distances**2).sum(axis=1)))
        chosen = runs[typical]
        runs.clear()
        release_freed_memory()
        return self._described(simulation, chosen, waits[typical], waits)

    def _described(
        self, simulation: Simulation, run: SimulatedRun, wait: np.ndarray, all_waits: np.ndarray
    ) -> Repeats:
        machine = simulation.machine
        count = len(self._runs)
        places = self._places(run)
        own = run.arrivals.is_measured
        has_started = np.isfinite(run.start)
        allocations = run.allocations[own[run.allocations["job"]]]
        of_allocation = places[allocations["job"]]
        cores = np.where(
            np.isfinite(wait),
            np.bincount(of_allocation, allocations["cpus"], count),
            floats(self._runs["cores"]),
        )
        seconds = np.where(np.isfinite(wait), floats(self._runs["run_seconds"]), np.nan)
        size = machine.size_at(np.linspace(*self._jobs.period, 1000)).max(axis=0)
        start = floats(self._runs["arrival"]) + wait
        schedule = self._priced(
            Schedule(int(size[CPU]), start, wait, seconds, cores, bounded_slowdown(wait, seconds))
        )
        schedule.copies = 1 + np.bincount(places[run.arrivals.is_copy & has_started], minlength=count)

        offsets = np.r_[0, np.cumsum(np.bincount(of_allocation, minlength=count))]
        in_order = allocations["node"][np.lexsort((allocations["node"], of_allocation))]
        names = pa.array([node.name for node in machine.nodes]).take(in_order)
        lists = pa.ListArray.from_arrays(offsets, names, mask=pa.array(np.isnan(wait)))
        causes = causes_of(machine.tres, list(simulation.counters))
        log = run.waits[has_started[run.waits["job"]]]
        fits = simulation.fits[self._jobs.measured]
        notes = [*self._unfit(np.flatnonzero(~fits))]
        for cause in np.unique(run.last_cause[own & ~has_started])[:10]:
            jobs = places[own & ~has_started & (run.last_cause == cause)]
            notes.append(
                f"{counted(len(jobs), 'job')} never started, waiting for {causes[cause]}: "
                f"{listed(job_names(self._runs, jobs))}."
            )
        notes += [f"{note.capitalize()}." for note in unpriced(schedule)]
        return Repeats(
            schedule,
            all_waits,
            np.isin(np.arange(count), places[own]),
            fits,
            WaitsByCause.of(causes, places[log["job"]], log, wait),
            pc.binary_join(lists, ","),
            {"nodes": int(size[NODE]), "gpus": int(size[GPU])},
            notes,
        )

    def _unfit(self, jobs: np.ndarray) -> Iterator[str]:
        if len(jobs):
            request = self._work.requests[self._work.request_of_run[self._jobs.measured[jobs[0]]]]
            yield (
                f"Jobs that fit no node are in none of the figures. There are {len(jobs):,}: "
                f"{listed(job_names(self._runs, jobs), 20)}. The first asks for {request.describe()}."
            )

    def assumptions(self) -> Iterator[str]:
        """First the baseline's error, and then what is assumed for every outcome."""
        outcome = self.baseline_outcome
        yield from baseline_against_record(outcome.summary(), outcome.by_group("queue"))
        yield from of_simulation(self._work, self._as_recorded)
        yield from self._history.assumptions
        yield from of_jobs(self._work, self._configuration)

    def remarks(self, outcomes: list[Outcome]) -> Iterator[str]:
        yield from self.assumptions()
        for reason, count in self._jobs.left_out.items():
            yield f"Not in the figures, {reason}: {count:,}."
        yield from (f"In the baseline: {note}" for note in self._baseline.notes)
        yield f"In the baseline, jobs {self._baseline.causes.in_words()}."
        for outcome in outcomes:
            yield from (f"With {outcome.what_if}: {note}" for note in outcome.notes if outcome.what_if)
