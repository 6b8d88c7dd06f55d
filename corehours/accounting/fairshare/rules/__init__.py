"""Each scheduler's formula. Nothing else in fair share knows one scheduler from another."""

from corehours.accounting.fairshare.rules.base import Rules
from corehours.accounting.fairshare.rules.gridengine import GridEngineRules
from corehours.accounting.fairshare.rules.pbs import PbsRules
from corehours.accounting.fairshare.rules.slurm import SlurmRules

GENERAL = "general"
RULES: dict[str, type[Rules]] = {
    GENERAL: Rules,
    "gridengine": GridEngineRules,
    "pbs": PbsRules,
    "slurm": SlurmRules,
}
