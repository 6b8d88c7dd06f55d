"""The parts of Slurm's multifactor priority that do not change while a job waits."""

from collections.abc import Mapping, Sequence

import numpy as np

from corehours.replay.slurm.configuration import Association
from corehours.replay.slurm.parameters import Parameters, limit, tres_weights

_FACTORS = {
    "QOS": ("Priority", "QOS"),
    "Partition": ("PriorityJobFactor", "PART"),
    "Assoc": ("Priority", "ASSOC"),
}


class FixedPriority:
    def __init__(self, parameters: Parameters) -> None:
        self._parameters, found = parameters, parameters.configuration
        self._of_qos = self._weighted("QOS", found.qos)
        self._of_partition = self._weighted("Partition", found.partitions)
        self._of_association = self._weighted("Assoc", found.associations)

    def _is_normalised(self, factor: str) -> bool:
        return not self._parameters.priority_flags & {f"NO_NORMAL_{factor}", "NO_NORMAL_ALL"}

    def _weighted(self, factor: str, owners: Mapping) -> dict:
        setting, flag = _FACTORS[factor]
        given = {owner: limit(values.get(setting), setting) for owner, values in owners.items()}
        values = {owner: value for owner, value in given.items() if value is not None}
        highest = max(values.values(), default=0) if self._is_normalised(flag) else 1
        return {
            owner: self._parameters.weight(factor) * value / (highest or 1) for owner, value in values.items()
        }

    def of_owner(self, associations: Sequence[Association], qos: str, partition: str) -> float:
        inherited = next(
            (self._of_association[own] for own in associations if own in self._of_association), 0
        )
        return float(self._of_qos.get(qos, 0) + self._of_partition.get(partition, 0) + inherited)

    def of_size(
        self,
        nodes: np.ndarray,
        cpus: np.ndarray,
        limits: np.ndarray,
        all_nodes: np.ndarray,
        all_cpus: np.ndarray,
    ) -> np.ndarray:
        parameters = self._parameters
        of_nodes, of_cpus = nodes / np.maximum(all_nodes, 1), cpus / np.maximum(all_cpus, 1)
        factor = (of_nodes + of_cpus) / 2
        if "SMALL_RELATIVE_TO_TIME" in parameters.priority_flags:
            factor = np.maximum(of_nodes, of_cpus) / np.maximum(np.ceil(limits / 60), 1)
        if parameters.text("PriorityFavorSmall") in ("yes", "true", "1"):
            factor = 1 - factor
        return np.asarray(parameters.weight("JobSize") * np.clip(factor, 0, 1))

    def of_tres(self, names: Sequence[str], asked: np.ndarray, in_partition: np.ndarray) -> np.ndarray:
        """Both arrays are by request and TRES."""
        weights = tres_weights(self._parameters.text("PriorityWeightTRES"))
        if self._is_normalised("TRES"):
            asked = np.divide(asked, in_partition, out=np.zeros_like(asked), where=in_partition > 0)
        return np.asarray(asked @ [weights.get(name, 0) * self._parameters.is_multifactor for name in names])
