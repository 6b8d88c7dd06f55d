"""The names of the settings by which Slurm orders and limits jobs, and their other spellings."""

from collections.abc import Collection

CONFIG_SETTINGS = (
    *("AccountingStorageEnforce", "AccountingStorageTRES", "FairShareDampeningFactor", "PreemptMode"),
    *("PriorityCalcPeriod", "PriorityDecayHalfLife", "PriorityFavorSmall", "PriorityFlags", "PriorityMaxAge"),
    *("PrioritySiteFactorPlugin", "PriorityType", "PriorityUsageResetPeriod", "PriorityWeightAge"),
    *("PriorityWeightAssoc", "PriorityWeightFairshare", "PriorityWeightJobSize", "PriorityWeightPartition"),
    *("PriorityWeightQOS", "PriorityWeightTRES", "SchedulerParameters", "SchedulerType", "SelectType"),
    *("SelectTypeParameters", "SLURM_VERSION", "TopologyPlugin"),
)
PARTITION_SETTINGS = (
    *("DefaultTime", "ExclusiveUser", "LLN", "MaxCPUsPerNode", "MaxTime", "Nodes", "OverSubscribe"),
    *("PriorityJobFactor", "PriorityTier", "QOS", "State"),
)
_GROUP_LIMITS = ("GrpJobs", "GrpJobsAccrue", "GrpTRES", "GrpTRESMins", "GrpTRESRunMins", "GrpWall")
ASSOCIATION_SETTINGS = ("Priority", *_GROUP_LIMITS, "MaxJobs", "MaxJobsAccrue")
QOS_SETTINGS = (
    *("Priority", "Flags", "MinPrioThres", *_GROUP_LIMITS),
    *(
        f"Max{what}Per{whom}"
        for what in ("Jobs", "JobsAccrue", "TRES", "TRESRunMins")
        for whom in ("User", "Account")
    ),
)
_ENDINGS = {"pu": "peruser", "pa": "peraccount", "peracct": "peraccount"}


def setting_named(text: str, names: tuple[str, ...]) -> str | None:
    """Ignores letter case, and knows sacctmgr's short forms, such as MaxTRESPU."""
    word = text.lower()
    spellings = {
        word,
        *(word.removesuffix(short) + long for short, long in _ENDINGS.items() if word.endswith(short)),
    }
    return next((name for name in names if name.lower() in spellings), None)


def fair_share_rules(priority_flags: Collection[str], version: str) -> dict[str, str]:
    """The settings `algorithm` and `billing` of share_settings."""
    # Fair Tree has been the default since 19.05.
    is_old = "02" <= version[:2] < "19" and "FAIR_TREE" not in priority_flags
    is_classic = is_old or "NO_FAIR_TREE" in priority_flags or "DEPTH_OBLIVIOUS" in priority_flags
    return {
        "algorithm": "classic" if is_classic else "fair_tree",
        "billing": next(
            (flag.lower() for flag in ("MAX_TRES_GRES", "MAX_TRES") if flag in priority_flags), "sum"
        ),
    }
