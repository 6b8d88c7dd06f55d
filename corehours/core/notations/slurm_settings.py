"""The names of the settings by which Slurm orders and limits jobs, and their other spellings."""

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
