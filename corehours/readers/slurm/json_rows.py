"""Turns the JSON of scontrol, sacctmgr and sshare into the names and values of their text.

The paths are those of Slurm's data_parser plug-ins, v0.0.39 to v0.0.45. What a version lacks is left out.
"""

from collections.abc import Mapping
from typing import Any

from corehours.readers.slurm.json_listings import Row, field

_NODE = {
    "NodeName": "name",
    "CPUTot": "cpus",
    "CPUEfctv": "effective_cpus",
    "RealMemory": "real_memory",
    "MemSpecLimit": "specialized_memory",
    "CfgTRES": "tres",
    "Gres": "gres",
    "Partitions": "partitions",
    "State": "state",
    "Sockets": "sockets",
    "CoresPerSocket": "cores",
    "ThreadsPerCore": "threads",
    "Weight": "weight",
    "AvailableFeatures": "features",
}
_PARTITION = {
    "PartitionName": "name",
    "Nodes": "nodes/configured",
    "TotalCPUs": "cpus/total",
    "TRES": "tres/configured",
    "TRESBillingWeights": "tres/billing_weights",
    "DefaultTime": "defaults/time",
    "MaxTime": "maximums/time",
    "MaxCPUsPerNode": "maximums/cpus_per_node",
    "OverSubscribe": "partition/oversubscribe",
    "Exclusive": "partition/exclusive",
    "PriorityJobFactor": "priority/job_factor",
    "PriorityTier": "priority/tier",
    "QoS": "qos/assigned",
    "State": "partition/state",
}
_RESERVATION = {
    "ReservationName": "name",
    "StartTime": "start_time",
    "EndTime": "end_time",
    "Nodes": "node_list",
    "CoreCnt": "core_count",
    "Features": "features",
    "PartitionName": "partition",
    "Flags": "flags",
    "TRES": "tres",
    "Users": "users",
    "Groups": "groups",
    "Accounts": "accounts",
    "Licenses": "licenses",
    "BurstBuffer": "burst_buffer",
}
_ASSOCIATION = {
    **{name: name for name in ("cluster", "account", "user", "partition", "priority")},
    "parentname": "parent_account",
    "share": "shares_raw",
    "grpjobs": "max/jobs/per/count",
    "grpjobsaccrue": "max/jobs/per/accruing",
    "grptres": "max/tres/total",
    "grptresmins": "max/tres/group/minutes",
    "grptresrunmins": "max/tres/group/active",
    "grpwall": "max/per/account/wall_clock",
    "maxjobs": "max/jobs/active",
    "maxjobsaccrue": "max/jobs/accruing",
}
_QOS = {
    **{name: name for name in ("name", "priority", "flags")},
    "usagefactor": "usage_factor",
    "grpjobs": "limits/max/active_jobs/count",
    "grpjobsaccrue": "limits/max/active_jobs/accruing",
    "grptres": "limits/max/tres/total",
    "grptresmins": "limits/max/tres/minutes/total",
    "grptresrunmins": "limits/max/tres/minutes/per/qos",
    "grpwall": "limits/max/wall_clock/per/qos",
    **{
        f"max{name}per{whom}": f"limits/max/{path}/per/{whom}"
        for name, path in {
            "jobs": "jobs/active_jobs",
            "jobsaccrue": "accruing",
            "tres": "tres",
            "tresrunmins": "tres/minutes",
        }.items()
        for whom in ("user", "account")
    },
}
_QOS_FLAGS = {
    "DELETED": "Deleted",
    "DENY_LIMIT": "DenyOnLimit",
    "ENFORCE_USAGE_THRESHOLD": "EnforceUsageThreshold",
    "PARTITION_MINIMUM_NODE": "PartitionMinNodes",
    "PARTITION_MAXIMUM_NODE": "PartitionMaxNodes",
    "PARTITION_TIME_LIMIT": "PartitionTimeLimit",
    "REQUIRED_RESERVATION": "RequiresReservation",
    "OVERRIDE_PARTITION_QOS": "OverPartQOS",
    "PARTITION_QOS": "PartQOS",
    "NO_RESERVE": "NoReserve",
    "NO_DECAY": "NoDecay",
    "RELATIVE": "Relative",
    "USAGE_FACTOR_SAFE": "UsageFactorSafe",
}
_SHARE = {"partition": "partition", "rawshares": "shares", "rawusage": "usage"}
# SHARED_FORCE of slurm.h, and SLURMDB_FS_USE_PARENT of slurmdb.h.
_FORCE, _USE_PARENT = 0x8000, 2**31 - 1


def nodes(document: Any) -> list[Row]:
    rows = []
    for entry in document["nodes"]:
        row = _row(entry, _NODE)
        # In 21.08 and 22.05 the state is one word in lower case, and flags such as DRAIN stand apart.
        words = [*row.get("State", "").split(","), *(entry.get("state_flags") or ())]
        row["State"] = "+".join(words).upper()
        if field(entry, "reason"):
            row["Reason"] = f"[@{field(entry, 'reason_changed_at')}]"
        rows.append(row)
    return rows


def partitions(document: Any) -> list[Row]:
    rows = []
    for entry in document["partitions"]:
        row = _row(entry, _PARTITION, "Nodes")
        row["DefaultTime"] = _clock(row.get("DefaultTime")) or "NONE"
        row["MaxTime"] = _clock(row.get("MaxTime")) or "UNLIMITED"
        row["MaxCPUsPerNode"] = row.get("MaxCPUsPerNode") or "UNLIMITED"
        if "flags" in entry:
            row["LLN"] = "YES" if "LLN" in entry["flags"] else "NO"
        # Where the word is given, the number is always 0.
        if "OverSubscribe" not in row and (shares := field(entry, "maximums/shares")) is not None:
            word = "FORCE" if shares & _FORCE else "YES"
            row["OverSubscribe"] = {0: "EXCLUSIVE", 1: "NO"}.get(shares, f"{word}:{shares & ~_FORCE}")
        rows.append(row)
    return rows


def reservations(document: Any) -> list[Row]:
    return [
        _row(entry, _RESERVATION)
        | {f"CoreIDs.{part['node']}": str(part["core"]) for part in entry.get("core_specializations") or ()}
        for entry in document["reservations"]
    ]


def licenses(document: Any) -> list[Row]:
    return [_row(entry, {name: name for name in ("LicenseName", "Total")}) for entry in document["licenses"]]


def config(document: Any) -> list[Row]:
    settings = document["slurm_conf"] | document["slurm_conf_meta"]
    row = _row(settings, {name: name for name in settings})
    # The text shows only that Fair Tree is off, and the JSON only that it is on.
    flags = set(settings["PriorityFlags"])
    listed = [flag for flag in settings["PriorityFlags"] if flag != "FAIR_TREE"]
    row["PriorityFlags"] = ",".join(listed + ["NO_FAIR_TREE"] * (not flags & {"FAIR_TREE", "NO_FAIR_TREE"}))
    row["PreemptMode"] = row.get("PreemptMode", "").replace("DISABLED", "OFF") or "OFF"
    row["AccountingStorageEnforce"] = row.get("AccountingStorageEnforce") or "none"
    return [row]


def associations(document: Any) -> list[Row]:
    rows = [_row(entry, _ASSOCIATION, "account", "share") for entry in document["associations"]]
    return [row | {"grpwall": _clock(row.get("grpwall"))} for row in rows]


def qos(document: Any) -> list[Row]:
    rows = [_row(entry, _QOS) for entry in document["qos"]]
    for row in rows:
        flags = row.get("flags", "").split(",")
        row["flags"] = ",".join(word for flag, word in _QOS_FLAGS.items() if flag in flags)
        row["grpwall"] = _clock(row.get("grpwall"))
    return rows


def shares(document: Any) -> list[Row]:
    entries = document["shares"]["shares"]
    # Some releases print 0 for every TRES counter, and under the classic algorithm for every factor.
    has_factors = any(field(entry, "fairshare/factor") for entry in entries)
    has_counters = any(tres["value"] for entry in entries for tres in field(entry, "tres/usage") or ())
    has_counters |= not any(field(entry, "usage") for entry in entries)
    rows = []
    for entry in entries:
        row = _row(entry, _SHARE) | {"normshares": _fraction(field(entry, "shares_normalized"))}
        if field(entry, "shares") == _USE_PARENT:
            row["rawshares"] = "parent"
        if "USER" in entry["type"]:
            row |= {"account": str(entry["parent"]), "user": str(entry["name"]), "parentname": ""}
            if has_factors:
                row["share"] = _fraction(field(entry, "fairshare/factor"))
        else:
            row |= {"account": str(entry["name"]), "parentname": str(entry["parent"] or "")}
        if has_counters:
            counters = field(entry, "tres/usage") or ()
            row["grptresraw"] = ",".join(f"{c['name']}={int((c['value'] or 0) / 60)}" for c in counters)
        rows.append(row)
    return rows


def _row(entry: Mapping[str, Any], paths: Mapping[str, str], *required: str) -> Row:
    """An entry without a `required` value has another layout, in which the rest would be misread."""
    found = {name: field(entry, path) for name, path in paths.items()}
    if missing := [paths[name] for name in required if found[name] is None]:
        raise KeyError(missing[0])
    return {name: _text(value) for name, value in found.items() if value is not None}


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return ",".join(map(_text, value))
    if isinstance(value, dict) and "count" in value:
        return _tres(value)
    return str(value)


def _tres(amount: Mapping[str, Any]) -> str:
    name, count, unit = "/".join(filter(None, (amount["type"], amount.get("name")))), amount["count"], ""
    if name == "mem":
        power = max(power for power in range(4) if count % 1024**power == 0) if count else 0
        count, unit = count // 1024**power, "MGTP"[power]
    return f"{name}={count}{unit}"


def _clock(minutes: str | None) -> str:
    if not minutes:
        return ""
    days, rest = divmod(int(minutes), 1440)
    return f"{days}-" * bool(days) + f"{rest // 60:02}:{rest % 60:02}:00"


def _fraction(value: Any) -> str:
    return f"{value:.6f}" if isinstance(value, int | float) else ""
