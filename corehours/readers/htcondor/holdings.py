"""What a job's ad says that its slots held, and on which machines."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.plugins import Amount, amounts_text, by_distinct, first_known
from corehours.readers.htcondor.classads import Ads

_PARALLEL = 11
# The scheduler and local universes run on the access point, and the grid universe in another system.
_WITHOUT_SLOT = (7, 9, 12)
BUILT_IN = ("cpus", "memory", "disk", "swap", "gpus")
_LIMIT = re.compile(r"([\w.]+)(?::(\d{1,9}(?:\.\d+)?))?")


class Sizes(NamedTuple):
    """Over all slots, under the names of job_records."""

    num_cores: np.ndarray
    num_gpus: np.ndarray
    max_mem_gb: np.ndarray


class Slots:
    def __init__(self, ads: Ads) -> None:
        self._ads = ads
        universe = ads.number("jobuniverse")
        self.is_parallel = universe == _PARALLEL
        # A parallel job of several procs has one shadow, so only the first proc's ad shows a run.
        listed = pc.count_substring(ads.text("allremotehosts"), ",").to_numpy(zero_copy_only=False) + 1.0
        own = np.fmax(ads.number("maxhosts"), 1)
        self.may_differ = self.is_parallel & ads.has("jobcurrentstartdate") & (listed > own)
        self.count = np.select([self.may_differ, self.is_parallel], [listed, own], 1)
        # A job that was routed shows the usage of its copy, which has an ad of its own.
        self.count[np.isin(universe, _WITHOUT_SLOT) | ads.has("routedtojobid")] = 0
        self._asked = (
            ads.number("requestcpus"),
            np.where(ads.has("requestgpus"), ads.number("requestgpus"), 0),
            ads.number("requestmemory") / 1024,
        )
        assigned = pc.count_substring(ads.text("assignedgpus"), ",").to_numpy(zero_copy_only=False) + 1.0
        self._given = (
            first_known(ads.number("cpusprovisioned"), ads.number("machineattrcpus0")),
            first_known(ads.number("gpusprovisioned"), assigned),
            ads.number("memoryprovisioned") / 1024,
        )
        self.has_only_request = np.isnan(self._given[0]) & (self.count > 0)

    def _over_all(self, best: tuple[np.ndarray, ...], other: tuple[np.ndarray, ...]) -> Sizes:
        each = (first_known(*pair) for pair in zip(best, other, strict=True))
        return Sizes(*(np.where(self.count > 0, size * self.count, 0) for size in each))

    def held(self) -> Sizes:
        """By the last run."""
        return self._over_all(self._given, self._asked)

    def of_earlier_runs(self, seconds: np.ndarray, booked_seconds: np.ndarray) -> tuple[Sizes, np.ndarray]:
        """Their likely sizes, and their core-seconds where the ad shows them.

        `booked_seconds` is how much of the last run is in the ad's totals.
        """
        weight, (cores, gpus, memory) = self._ads.number("machineattrslotweight0"), self._given
        slot_seconds = self._ads.number("cumulativeslottime") - booked_seconds * weight
        # With another weight than cores, slot time shows at most that all the slots were alike.
        were_alike = np.isclose(slot_seconds, seconds * weight) & (weight > 0)
        is_in_cores = (weight == cores) & (slot_seconds >= seconds)
        core_seconds = np.select([is_in_cores, were_alike], [slot_seconds, seconds * cores], np.nan)
        # The request is the better guess, since the last run may have inherited a larger slot.
        sizes = self._over_all(self._asked, (cores, gpus, np.where(were_alike, memory, np.nan)))
        return sizes, np.where(self.count > 0, core_seconds * self.count, 0)

    def request(self) -> pa.Array:
        """Over all slots, as Slurm writes it. A static or inherited slot is larger."""
        cores, gpus, memory = (
            _whole(size * self.count) for size in (*self._asked[:2], self._asked[2] * 1024)
        )
        parts = (("cpu=", cores, ","), ("gres/gpu=", gpus, ","), ("mem=", memory, "M"))
        texts = (pc.binary_join_element_wise(*part, "").fill_null("") for part in parts)
        text = pc.utf8_rtrim(pc.binary_join_element_wise(*texts, ""), ",")
        return pc.if_else(pc.equal(text, ""), None, text)

    def machines(self) -> pa.Array:
        """Joined by commas."""
        names = ("allremotehosts", "remotehosts", "remotehost", "lastremotehost")
        slots = pc.if_else(self.count > 0, pc.coalesce(*map(self._ads.text, names)), None)
        machines = pc.replace_substring_regex(slots, r"[^,]*@", "")
        return by_distinct(machines, lambda text: ",".join(dict.fromkeys(text.split(","))), pa.string())

    def amounts(self) -> pa.Array:
        """Concurrency limits, and the pool's own machine resources."""
        texts = [self._ads.text("concurrencylimits")]
        for name in self._ads.names:
            if name.endswith("provisioned") and (own := name.removesuffix("provisioned")) not in BUILT_IN:
                amounts = pa.array(self._ads.number(name) * self.count, from_pandas=True)
                texts.append(pc.binary_join_element_wise(own, amounts.cast(pa.string()), ":"))
        listed = pc.binary_join_element_wise(*(text.fill_null("") for text in texts), ",")
        return by_distinct(pc.if_else(self.count > 0, listed, None), _amounts_of, pa.string())


def _whole(values: np.ndarray) -> pa.Array:
    return pa.array(np.ceil(values), mask=~(values > 0)).cast(pa.string())


def _amounts_of(text: str) -> str | None:
    found = filter(None, map(_LIMIT.fullmatch, re.split(r"[,\s]+", text.lower())))
    return amounts_text(Amount(entry[1], float(entry[2] or 1)) for entry in found)
