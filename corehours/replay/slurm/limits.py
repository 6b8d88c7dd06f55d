"""Finds the limits of QOS and associations that apply to a job, as Slurm's acct_policy.c does."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from corehours.core.notations.word_lists import words
from corehours.replay.slurm.configuration import ROOT_ASSOCIATION, Association, Values
from corehours.replay.slurm.parameters import Parameters, limit, tres_amounts

_OF_JOBS = ("GrpJobs", "MaxJobs", "MaxJobsPerUser", "MaxJobsPerAccount")
_OF_TRES = (
    *("GrpTRES", "GrpTRESMins", "GrpTRESRunMins"),
    *("MaxTRESPerUser", "MaxTRESPerAccount", "MaxTRESRunMinsPerUser", "MaxTRESRunMinsPerAccount"),
)
LIMIT_NAMES = (*_OF_JOBS, *_OF_TRES)


class Limit(NamedTuple):
    """One limit, as it counts for one owner. A licence pool has no name."""

    name: str
    tres: str
    most: float
    # The QOS or the association that sets it.
    qos: str | None = None
    association: Association | None = None
    # The user or account that it counts for, where it counts for each separately.
    counted_for: str | Association | None = None

    def describe(self) -> str:
        if self.association is None:
            owner = f"QOS {self.qos}"
        else:
            account, user, _ = self.association
            owner = f"user {user} in account {account}" if user else f"account {account}"
        amount = f"{self.most / 1024:.15g}G" if self.tres == "mem" else f"{self.most:.15g}"
        return f"{self.name}={'' if self.tres == 'jobs' else self.tres + '='}{amount} of {owner}"


def limits_in(values: Values, owner: str) -> Iterator[tuple[str, str, float]]:
    """Yields the name, the TRES and the amount of each."""
    for name in _OF_JOBS:
        if (most := limit(values.get(name), f"{name} of {owner}")) is not None:
            yield name, "jobs", most
    for name in _OF_TRES:
        for tres, most in tres_amounts(values.get(name), f"{name} of {owner}").items():
            yield name, tres, most


class SlurmLimits:
    def __init__(self, parameters: Parameters) -> None:
        self._parameters, self._configuration = parameters, parameters.configuration
        found = self._configuration
        self._of_qos = {name: list(limits_in(values, f"QOS {name}")) for name, values in found.qos.items()}
        self._flags = {name: words(values.get("Flags", "").lower()) for name, values in found.qos.items()}
        self._of_associations = {
            owner: list(limits_in(values, owner.user or owner.account))
            for owner, values in found.associations.items()
        }

    def has_flag(self, qos: str, flag: str) -> bool:
        return flag.lower() in self._flags.get(qos, ())

    def qos_in_order(self, qos: str, partition: str) -> list[str]:
        both = [self._configuration.partitions.get(partition, {}).get("QOS", ""), qos]
        return list(dict.fromkeys(filter(None, both[::-1] if self.has_flag(qos, "OverPartQOS") else both)))

    def of_job(self, associations: Sequence[Association], qos: str, partition: str) -> dict[Limit, bool]:
        """Every limit that the job counts against, and whether it binds. The first QOS to set one wins."""
        if not self._parameters.has_limits:
            return {}
        found: dict[Limit, bool] = {}
        own, set_by_qos = associations[0], set[tuple[str, str]]()
        for source in self.qos_in_order(qos, partition):
            for name, tres, most in self._of_qos.get(source, ()):
                whose = (
                    own.user if name.endswith("User") else own.account if name.endswith("Account") else None
                )
                found[Limit(name, tres, most, source, None, whose)] = (name, tres) not in set_by_qos
                set_by_qos.add((name, tres))
        has_max_jobs = False
        for association in associations:
            for name, tres, most in self._of_associations.get(association, ()):
                if name != "MaxJobs":
                    found[Limit(name, tres, most, None, association)] = (name, tres) not in set_by_qos
                elif not has_max_jobs:
                    has_max_jobs = True
                    is_overridden = set_by_qos & {("MaxJobsPerUser", tres), ("MaxJobsPerAccount", tres)}
                    found[Limit(name, tres, most, None, association, own)] = not is_overridden
        return found

    def assumptions(self) -> Iterator[str]:
        found, parameters = self._configuration, self._parameters
        has_any = any(self._of_qos.values()) or any(self._of_associations.values())
        if has_any and not parameters.has_limits:
            yield "AccountingStorageEnforce does not include `limits`, so no limit holds a job back."
        if parameters.has_limits and not any("MaxTRESPerUser" in values for values in found.qos.values()):
            yield "No limits of QOS are known. Add the output of `sacctmgr -P show qos`."
        if parameters.has_limits and "GrpTRES" not in found.associations.get(ROOT_ASSOCIATION, {}):
            yield "No limits of associations are known. Add the output of `sacctmgr -P show assoc`."
        if parameters.weight("QOS") and not any("Priority" in values for values in found.qos.values()):
            yield "The priorities of QOS are not known. Add the output of `sacctmgr -P show qos`."
