"""Fair-share settings and partitions, from `scontrol show config` and `show partition`, and the reader."""

import re

from corehours.core.errors import InputError
from corehours.core.notations.slurm_settings import CONFIG_SETTINGS, PARTITION_SETTINGS, fair_share_rules
from corehours.readers.base import is_plausible
from corehours.readers.keyvalue import blocks, pairs
from corehours.readers.shares import Output, OutputKind, ShareReader, quantity, seconds, starts_with
from corehours.readers.slurm import json_rows
from corehours.readers.slurm.commands import BEFORE_NAME, ERRORS
from corehours.readers.slurm.gres_amounts import supplied_amounts
from corehours.readers.slurm.json_listings import LAST_LINE, Row
from corehours.readers.slurm.quantities import count, tres
from corehours.readers.slurm.reservation_values import time_of
from corehours.readers.slurm.scheduling import add_section
from corehours.readers.slurm.share_tables import TABLES, Rows, json_kind

_ONE_PARTITION = re.compile(rf"(?i)\bshow +part\w*{BEFORE_NAME}\w")
_RESET_PERIODS = ("none", "now", "daily", "weekly", "monthly", "quarterly", "yearly")
# Each of these implies that a job needs an association.
_ENFORCING = {"associations", "limits", "qos", "safe", "wckeys", "all"}
# Slurm reads only the first letter of a unit, so G, GB and GiB are the same.
_WEIGHT = re.compile(r"([^=]+)=(.*?)(?:([KMGTP]).*)?", re.IGNORECASE)


def _instant(text: str, zone: str) -> float | None:
    try:
        epoch = time_of(text, "the time", zone)[0]
    except ValueError:
        return None
    return epoch if is_plausible(epoch) else None


def _config_text(output: Output) -> None:
    fields = {}
    for number, line in output.lines:
        name, _, value = line.partition("=")
        fields[name.strip()] = (value.strip(), name.strip(), number)
        if line.startswith("Configuration data as of") and (
            taken := _instant(line.split()[-1], output.source.timezone)
        ):
            output.dated(taken)
    _config(output, fields)


def _config_json(output: Output, rows: Rows) -> None:
    _config(output, {name: (value, name, line) for line, row in rows for name, value in row.items()})


def _config(output: Output, fields: dict[str, tuple[str, str, int]]) -> None:
    """Each setting has its value, its name and its line."""

    def text(name: str) -> str:
        return fields.get(name, ("",))[0]

    if output.source.settings.slurm_cluster not in (None, text("ClusterName")):
        return
    if "PriorityType" not in fields:
        raise InputError("PriorityType is missing, so the output may be cut short", output.lines[-1][0])
    flags = re.split(r"[,\s]+", text("PriorityFlags").upper())
    if "DEPTH_OBLIVIOUS" in flags:
        output.warn(
            "corehours does not model DEPTH_OBLIVIOUS, so it shows the classic fair-share factor, "
            "which may differ from Slurm's. No action is needed",
            fields["PriorityFlags"][2],
        )
    enforced = set(text("AccountingStorageEnforce").lower().split(","))
    values: dict[str, object] = {
        **fair_share_rules(flags, text("SLURM_VERSION")),
        "charges_at_job_end": bool(enforced & {"limits", "safe", "all"}),
    }
    if "AccountingStorageEnforce" in fields and not enforced & _ENFORCING:
        values["enforces_associations"] = False
    for ours, theirs, read in (
        ("half_life_seconds", "PriorityDecayHalfLife", seconds),
        ("decay_period_seconds", "PriorityCalcPeriod", seconds),
        ("dampening_factor", "FairShareDampeningFactor", quantity),
    ):
        if theirs in fields:
            values[ours] = read(*fields[theirs])
    values["usage_reset_period"] = reset = text("PriorityUsageResetPeriod").lower() or "none"
    if reset not in _RESET_PERIODS:
        raise InputError(
            f"{reset!r} is not a value of PriorityUsageResetPeriod that corehours knows",
            fields["PriorityUsageResetPeriod"][2],
        )
    if started := _instant(text("BOOT_TIME"), output.source.timezone):
        values["decay_time"] = started
    output.add_settings("config", values, started)
    add_section(output, "config", None, {name: text(name) for name in fields}, CONFIG_SETTINGS, output.line)
    if "gpu" in text("GresTypes").lower().split(",") and "AccountingStorageTRES" in fields:
        is_tracked = re.search(r"gres/gpu(?:[:,]|$)", text("AccountingStorageTRES").lower())
        output.add("gpu_tracking_records", untracked=None if is_tracked else "gres/gpu")


def _partitions_text(output: Output) -> None:
    rows = []
    for block in blocks(output.lines, re.compile("PartitionName=")):
        text = " ".join(line for _, line in block)
        if text.startswith("PartitionName="):
            rows.append((block[0][0], pairs(text)))
    _partitions(output, rows)


def _partitions(output: Output, rows: Rows) -> None:
    values = {}
    for line, partition in rows:
        name, weights = (
            partition.get(key, "").partition(" ")[0] for key in ("PartitionName", "TRESBillingWeights")
        )
        if name:
            listed = re.findall("[^,\"']+", weights) if weights not in ("", "(null)") else ["cpu=1"]
            values[f"billing_weights.{name}"] = ",".join(_weight(item, line) for item in listed)
            _add_queue(output, name, partition, line)
    output.add_settings("partitions", values)


def _add_queue(output: Output, name: str, partition: Row, line: int) -> None:
    # Without this key, which follows the nodes, the record was cut short.
    if "TotalCPUs" not in partition or "Nodes" not in partition:
        return
    # Slurm 26.05 has one key for what OverSubscribe=EXCLUSIVE and ExclusiveUser said before.
    if exclusive := partition.get("Exclusive"):
        partition["ExclusiveUser"] = "YES" if exclusive == "USER" else "NO"
        if exclusive in ("NODE", "TOPO"):
            partition["OverSubscribe"] = "EXCLUSIVE"
    add_section(output, "partition", name, partition, PARTITION_SETTINGS, line)
    totals = tres(partition.get("TRES", ""))
    output.add(
        "queue_records",
        queue=name,
        node_list=partition["Nodes"].replace("(null)", "") or None,
        cores=totals.cores or count(partition["TotalCPUs"]),
        memory_gb=totals.memory_gb,
        amounts=supplied_amounts(partition.get("TRES", "")),
        is_partial=output.is_partial,
        lists_all=not output.is_partial and not _ONE_PARTITION.search(output.command or ""),
        source_line=line,
    )


def _weight(text: str, line: int) -> str:
    """Gives the weight of one unit of the resource. For memory that is one MiB."""
    if not (match := _WEIGHT.fullmatch(text)):
        raise InputError(
            f"TRESBillingWeights has {text!r}, where corehours expected a name and a weight", line
        )
    name, weight = match[1].lower(), quantity(match[2], f"the billing weight of {match[1]}", line)
    if match[3]:
        power = "KMGTP".index(match[3].upper()) + 1
        if name == "mem" or name.startswith("bb/"):
            # Slurm ignores a unit that is smaller than the resource's own.
            power = max(power - 2, 0)
        weight /= 1024.0**power
    return f"{name}={weight!r}"


class SlurmSharesReader(ShareReader):
    format = "slurm_shares"
    scheduler = "slurm"
    version = 7
    errors = ERRORS
    prints_all_or_nothing = True
    last_line = re.compile(rf"Slurmctld\(.*|{LAST_LINE}")
    kinds = (
        OutputKind(starts_with("Configuration data as of "), _config_text),
        json_kind("slurm_conf", json_rows.config, _config_json),
        json_kind("partitions", json_rows.partitions, _partitions),
        # slurm.conf has such lines too, but never this key.
        OutputKind(starts_with(r"PartitionName=\S+\s(?s:.*?)\bTotalCPUs="), _partitions_text),
        *TABLES,
    )
