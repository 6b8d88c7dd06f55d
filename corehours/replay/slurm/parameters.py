"""Reads the values of Slurm's settings, and notes where it takes a default or cannot follow one."""

import math
import re
from collections.abc import Iterator

from corehours.core.errors import ConfigError
from corehours.core.notations.word_lists import words
from corehours.core.words import listed
from corehours.readers.slurm.quantities import count, gigabytes
from corehours.replay.slurm.configuration import SlurmConfiguration

# From the manual of slurm.conf.
_DEFAULTS = {
    "AccountingStorageEnforce": "none",
    "FairShareDampeningFactor": "1",
    "PriorityCalcPeriod": "5",
    "PriorityDecayHalfLife": "7-0",
    "PriorityFavorSmall": "no",
    "PriorityFlags": "",
    "PriorityMaxAge": "7-0",
    "PriorityType": "priority/multifactor",
    "PriorityUsageResetPeriod": "none",
    **dict.fromkeys((f"PriorityWeight{name}" for name in ("Age", "Assoc", "Fairshare", "JobSize")), "0"),
    **dict.fromkeys(("PriorityWeightPartition", "PriorityWeightQOS"), "0"),
    "PriorityWeightTRES": "",
    "SchedulerParameters": "",
    "SchedulerType": "sched/backfill",
    "SelectType": "select/cons_tres",
    "SelectTypeParameters": "CR_Core_Memory",
}
SETTABLE = tuple(_DEFAULTS)
CHOICES = {
    "AccountingStorageEnforce": ("none", "associations", "limits", "qos", "safe", "wckeys", "all"),
    "PriorityFavorSmall": ("yes", "no"),
    "PriorityType": ("priority/basic", "priority/multifactor"),
    "PriorityUsageResetPeriod": ("none", "daily", "weekly", "monthly", "quarterly", "yearly"),
    "SchedulerType": ("sched/backfill", "sched/builtin"),
    "SelectType": ("select/cons_tres", "select/linear"),
    "SelectTypeParameters": ("cr_core", "cr_core_memory", "cr_cpu", "cr_cpu_memory", "cr_memory", "cr_lln"),
}
SCHEDULER_NUMBERS = {
    "batch_sched_delay": 3,
    "bf_interval": 30,
    "bf_max_job_array_resv": 20,
    "bf_max_job_test": 500,
    "bf_resolution": 60,
    "bf_window": 1440,
    "default_queue_depth": 100,
    "sched_interval": 60,
    **dict.fromkeys(("bf_job_part_count_reserve", "bf_min_age_reserve", "bf_min_prio_reserve"), 0),
    **dict.fromkeys((f"bf_max_job_{name}" for name in ("assoc", "part", "start", "user", "user_part")), 0),
    **dict.fromkeys(("bf_window_linear", "partition_job_depth"), 0),
}
SCHEDULER_FLAGS = ("assoc_limit_stop", "defer", "pack_serial_at_end")
# A pass takes no time here, so these make no difference.
_WITHOUT_EFFECT = re.compile(
    r"bf_continue|bf_max_time|bf_yield_\w+|max_rpc_cnt|max_sched_time|sched_min_interval"
)
_MODELLED_FLAGS = re.compile(r"NO_FAIR_TREE|FAIR_TREE|SMALL_RELATIVE_TO_TIME|NO_NORMAL_\w+|MAX_TRES\w*|")
_UNMODELLED_QOS_FLAGS = ("enforceusagethreshold", "nodecay", "relative")
_TIME = re.compile(r"(?:(\d{1,6})-)?(\d{1,9})(?::(\d{1,9}))?(?::(\d{1,9}))?")
_HARMLESS_IN_PARTITION = {"MaxCPUsPerNode": "UNLIMITED", "ExclusiveUser": "NO", "State": "UP"}
_UNSET = ("", "-1", "unlimited", "infinite", "none")


def number(text: str, name: str) -> float:
    if not re.fullmatch(r"\d{1,12}(\.\d+)?", text.strip()):
        raise ConfigError(f"{name} is {text!r}, but it must be a number of 0 or more")
    return float(text)


def limit(text: str | None, name: str) -> float | None:
    return None if (text or "").lower() in _UNSET else number(text or "", name)


def seconds(text: str, name: str) -> float:
    """Slurm reads a bare number as minutes."""
    if text.lower() in _UNSET:
        return math.inf
    if not (found := _TIME.fullmatch(text)):
        raise ConfigError(f"{name} is {text!r}; write minutes, HH:MM:SS or DAYS-HH:MM:SS")
    days, *parts = found.groups()
    units = (3600, 60, 1) if days or parts[2] else (60, 1, 0)
    return 86400 * int(days or 0) + sum(
        int(part or 0) * unit for part, unit in zip(parts, units, strict=True)
    )


def tres_amounts(text: str | None, name: str) -> dict[str, float]:
    """Memory is in MiB. A later entry replaces an earlier one, and -1 takes it away."""
    amounts: dict[str, float] = {}
    for item in words(text or ""):
        tres, _, value = item.rpartition("=")
        tres = tres.lower()
        if tres and value == "-1":
            amounts.pop(tres, None)
            continue
        amount = gigabytes(value.upper()) if tres == "mem" else count(value.upper())
        if not tres or amount is None or "-" in value:
            raise ConfigError(f"{name} has {item!r}; write it like cpu=64,mem=500G,gres/gpu=8")
        amounts[tres] = amount * 1024 if tres == "mem" else amount
    return amounts


def tres_weights(text: str) -> dict[str, float]:
    """Reads PriorityWeightTRES, in which a unit divides the weight. That of memory is for one MiB."""
    weights = {}
    for item in words(text.lower().replace('"', "")):
        if not (found := re.fullmatch(r"([^=]+)=(-?\d*\.?\d+)([kmgtp]?)", item)):
            raise ConfigError(f"PriorityWeightTRES has {item!r}; write it like CPU=1000,GRES/gpu=3000")
        power = ("", *"kmgtp").index(found[3]) - 2 * (found[1] == "mem")
        weights[found[1]] = float(found[2]) / 1024 ** max(power, 0)
    return weights


class Parameters:
    def __init__(self, configuration: SlurmConfiguration) -> None:
        self.configuration = configuration
        self._values = _DEFAULTS | configuration.config
        items = (item.partition("=") for item in words(self._values["SchedulerParameters"].lower()))
        self._scheduler = {name: value for name, _, value in items}
        self.priority_flags = self.flags("PriorityFlags")
        enforced = self.flags("AccountingStorageEnforce")
        self.has_limits = bool(enforced & {"LIMITS", "SAFE", "ALL"})
        self.has_safe_limits = bool(enforced & {"SAFE", "ALL"})
        selection = " ".join(self.flags("SelectTypeParameters"))
        self.gives_whole_nodes = "linear" in self.text("SelectType")
        self.charges_whole_cores = "CR_CPU" not in selection
        self.counts_memory = "MEMORY" in selection
        self.prefers_empty_nodes = "CR_LLN" in selection
        self.is_multifactor = "basic" not in self.text("PriorityType")

    def text(self, name: str) -> str:
        return self._values.get(name, "").lower()

    def flags(self, name: str) -> set[str]:
        return set(words(self.text(name).upper()))

    def weight(self, factor: str) -> float:
        name = f"PriorityWeight{factor}"
        return number(self.text(name), name) * self.is_multifactor

    def seconds(self, name: str) -> float:
        return seconds(self.text(name), name)

    def has(self, flag: str) -> bool:
        return flag in self._scheduler

    def scheduler_number(self, name: str) -> float:
        """An interval of -1 switches its scheduler off."""
        if name not in self._scheduler:
            return SCHEDULER_NUMBERS[name]
        text = self._scheduler[name]
        return math.inf if text == "-1" and name.endswith("_interval") else number(text, name)

    def assumptions(self) -> Iterator[str]:
        found = self.configuration
        if not found.config:
            yield (
                "No output of `scontrol show config` is known, so Slurm's defaults are assumed: jobs go in "
                "order of arrival, with backfill and no limits."
            )
        elif missing := [
            f"{name}={value}" for name, value in _DEFAULTS.items() if name not in found.config and value
        ]:
            yield f"Slurm's defaults are assumed for {listed(missing, 20)}."
        if not found.partitions:
            yield "No output of `scontrol show partition` is known, so all partitions have the same priority."
        if found.changed:
            yield f"These changed in the period, but have one value in the replay: {listed(found.changed)}."
        if unmodelled := list(self._not_modelled()):
            yield f"These settings are not modelled: {listed(unmodelled, 20)}."

    def _not_modelled(self) -> Iterator[str]:
        for name, harmless in (
            ("PreemptMode", "off"),
            ("TopologyPlugin", "topology/(none|default|flat)"),
            ("PrioritySiteFactorPlugin", "site_factor/none"),
            ("SelectTypeParameters", "(?!.*cr_(socket|board|one_task)).*"),
        ):
            if self.text(name) and not re.fullmatch(harmless, self.text(name)):
                yield f"{name}={self._values[name]}"
        yield from sorted(flag for flag in self.priority_flags if not _MODELLED_FLAGS.fullmatch(flag))
        for name in self._scheduler:
            if name not in (*SCHEDULER_NUMBERS, *SCHEDULER_FLAGS) and not _WITHOUT_EFFECT.fullmatch(name):
                yield name
        for partition, values in self.configuration.partitions.items():
            for name, harmless in _HARMLESS_IN_PARTITION.items():
                if (values.get(name) or harmless) != harmless:
                    yield f"{name} of partition {partition}"
            if values.get("OverSubscribe", "").startswith(("FORCE", "YES")):
                yield f"OverSubscribe of partition {partition}"
        for qos, values in self.configuration.qos.items():
            flags = (flag for flag in words(values.get("Flags", "")) if flag.lower() in _UNMODELLED_QOS_FLAGS)
            yield from (f"{flag} of QOS {qos}" for flag in flags)
        owners = [*self.configuration.qos.values(), *self.configuration.associations.values()]
        names = {name for values in owners for name, value in values.items() if value and self.has_limits}
        yield from sorted(name for name in names if "Accrue" in name or name in ("GrpWall", "MinPrioThres"))
