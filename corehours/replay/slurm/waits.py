"""Puts the simulator's causes of waiting into words, and adds up their hours."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from corehours.core.words import amount, percent
from corehours.replay.slurm.limits import Limit

_GENERAL = ("scheduler_interval", "priority", "nodes_down", "reservation")
_PHRASES = {
    "scheduler_interval": "the scheduler's next pass",
    "priority": "jobs of higher priority",
    "nodes_down": "nodes that were down",
    "reservation": "a reservation",
    "gpus": "{} GPUs",
    "license": "the licence {}",
    "limit": "the limit {}",
    "other_resource": "{}",
}


class WaitCause(NamedTuple):
    cause: str
    detail: str | None = None

    def __str__(self) -> str:
        return _PHRASES.get(self.cause, self.cause).format(self.detail or "").strip()


def causes_of(tres: Sequence[str], limits: Sequence[Limit]) -> list[WaitCause]:
    """In the order of the simulator's numbers."""
    causes = [WaitCause(name) for name in _GENERAL]
    for name in tres:
        if name.partition(":")[0] == "gres/gpu":
            causes.append(WaitCause("gpus", name.partition(":")[2] or None))
        else:
            causes.append(
                WaitCause(
                    {"cpu": "cores", "mem": "memory"}.get(name, "other_resource"),
                    None if "/" not in name else name,
                )
            )
    for limit in limits:
        causes.append(
            WaitCause("limit", limit.describe())
            if limit.name
            else WaitCause("license", limit.tres.partition("/")[2])
        )
    return causes


@dataclass(frozen=True)
class WaitsByCause:
    """Each entry is a part of one job's wait. The parts of a job that started add up to its wait."""

    causes: list[WaitCause]
    job: np.ndarray
    cause: np.ndarray
    seconds: np.ndarray

    @classmethod
    def of(
        cls, causes: list[WaitCause], job: np.ndarray, log: np.ndarray, waits: np.ndarray
    ) -> "WaitsByCause":
        """The log has fractions of a second, which the waits lack."""
        distinct = {cause: number for number, cause in enumerate(dict.fromkeys(causes))}
        seconds = log["seconds"] * waits[job] / np.bincount(job, log["seconds"], len(waits))[job]
        numbers = np.array([distinct[cause] for cause in causes])[log["cause"]]
        kept = seconds > 0
        return cls(list(distinct), job[kept], numbers[kept], seconds[kept])

    def hours(self, group_of_job: np.ndarray) -> dict[tuple[int, WaitCause], float]:
        """By group and cause. A job whose group is negative is left out."""
        groups = group_of_job[self.job]
        keys, places = np.unique((groups * len(self.causes) + self.cause)[groups >= 0], return_inverse=True)
        sums = np.bincount(places, self.seconds[groups >= 0], len(keys)) / 3600
        return {
            (key // len(self.causes), self.causes[key % len(self.causes)]): hours
            for key, hours in zip(keys.tolist(), sums.tolist(), strict=True)
        }

    def main_causes(self, jobs: int) -> list[str | None]:
        keys, places = np.unique(self.job * len(self.causes) + self.cause, return_inverse=True)
        order = np.argsort(np.bincount(places, self.seconds, len(keys)), kind="stable")
        longest = np.full(jobs, len(self.causes))
        longest[keys[order] // len(self.causes)] = keys[order] % len(self.causes)
        return list(np.array([*map(str, self.causes), None], object)[longest])

    def in_words(self) -> str:
        hours = np.bincount(self.cause, self.seconds, len(self.causes)) / 3600
        largest = [number for number in np.argsort(-hours, kind="stable")[:5] if hours[number]]
        parts = "; ".join(
            f"{percent(hours[number] / hours.sum())} for {self.causes[number]}" for number in largest
        )
        return f"waited {amount(hours.sum())} hours in all: {parts}" if largest else "did not wait"


def side_by_side(
    tried: WaitsByCause, baseline: WaitsByCause, group_of_job: np.ndarray
) -> list[dict[str, Any]]:
    own, before = tried.hours(group_of_job), baseline.hours(group_of_job)
    totals: dict[int, float] = defaultdict(float)
    for (group, _), hours in own.items():
        totals[group] += hours
    keys = sorted(
        {*own, *before}, key=lambda key: (key[0], -own.get(key, 0), -before.get(key, 0), str(key[1]))
    )
    return [
        {
            "group": group,
            **cause._asdict(),
            "wait_hours": own.get((group, cause), 0),
            "share": own.get((group, cause), 0) / totals[group] if totals[group] else None,
            "baseline_wait_hours": before.get((group, cause), 0),
        }
        for group, cause in keys
    ]
