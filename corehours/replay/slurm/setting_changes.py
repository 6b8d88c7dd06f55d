"""Applies a what-if's --set to the recorded configuration."""

import copy
import re
from collections.abc import Collection, Sequence

from corehours.core.errors import ConfigError
from corehours.core.notations import slurm_settings
from corehours.core.notations.slurm_settings import setting_named
from corehours.core.notations.word_lists import words
from corehours.replay.slurm.configuration import Association, SlurmConfiguration, Values, license_name
from corehours.replay.slurm.limits import LIMIT_NAMES
from corehours.replay.slurm.parameters import (
    CHOICES,
    SCHEDULER_FLAGS,
    SCHEDULER_NUMBERS,
    SETTABLE,
    number,
)
from corehours.replay.slurm.what_if import WhatIf, unknown_name

_QOS_FLAGS = ("DenyOnLimit", "NoReserve", "OverPartQOS", "UsageFactorSafe")
_NAMES = {
    "qos": ("Priority", "Flags", *(name for name in LIMIT_NAMES if name in slurm_settings.QOS_SETTINGS)),
    "partition": ("LLN", "PriorityJobFactor", "PriorityTier", "QOS"),
    "account": ("Priority", *(name for name in LIMIT_NAMES if name in slurm_settings.ASSOCIATION_SETTINGS)),
}
_NAMES["user"] = _NAMES["account"]


def changed_configuration(
    what_if: WhatIf,
    recorded: SlurmConfiguration,
    known: dict[str, set[str]],
    lineages: Collection[Sequence[Association]],
) -> SlurmConfiguration:
    """`known` has the names of each kind of thing that a setting can belong to, and the TRES.

    Each of `lineages` is an association and then the accounts above it.
    """
    found = copy.deepcopy(recorded)
    for text in what_if.settings:
        path, _, value = text.partition("=")
        try:
            _set(found, path, value, known, lineages)
        except ConfigError as error:
            raise ConfigError(f"--set {text}: {error}") from None
    return found


def _set(
    found: SlurmConfiguration,
    path: str,
    value: str,
    known: dict[str, set[str]],
    lineages: Collection[Sequence[Association]],
) -> None:
    kind, dot, rest = path.partition(".")
    kind = kind.lower()
    if "tres" in path.lower().split(".")[-1]:
        for tres in re.findall(r"([^,=\s\"]+)=", value.lower()):
            if tres not in known["tres"]:
                raise unknown_name("TRES", tres, known["tres"])
    if not dot:
        return _set_in_config(found.config, path, value)
    if kind == "license":
        if license_name(rest) not in known[kind]:
            raise unknown_name("licence", rest, known[kind])
        found.licenses[license_name(rest)] = number(value, "the number of licences")
        return None
    owner, _, word = rest.rpartition(".")
    if kind not in _NAMES or not owner:
        raise ConfigError(
            "write it like qos.NAME.SETTING=VALUE, with qos, partition, account or user in front"
        )
    if owner not in known[kind]:
        raise unknown_name("QOS" if kind == "qos" else kind, owner, known[kind])
    if not (name := setting_named(word, _NAMES[kind])):
        raise unknown_name(
            f"modelled setting of a {'QOS' if kind == 'qos' else kind} called", word, _NAMES[kind]
        )
    if name == "QOS" and value and value not in known["qos"]:
        raise unknown_name("QOS", value, known["qos"])
    if name == "LLN" and value.lower() not in ("yes", "no"):
        raise ConfigError("write LLN=yes or LLN=no")
    if name == "Flags" and value != "-1":
        for flag in words(value):
            if not setting_named(flag, _QOS_FLAGS):
                raise unknown_name("modelled flag called", flag, _QOS_FLAGS)
    if kind in ("qos", "partition"):
        owners = [(found.qos if kind == "qos" else found.partitions).setdefault(owner, {})]
    elif kind == "account":
        if name in ("MaxJobs", "Priority"):
            _drop_inherited(found.associations, name, Association(owner), lineages)
        owners = [found.associations.setdefault(Association(owner), {})]
    else:
        own = {lineage[0] for lineage in lineages if lineage[0].user == owner}
        owners = [found.associations.setdefault(association, {}) for association in own]
    for values in owners:
        # As in sacctmgr, a limit on one TRES leaves those on others as they are.
        is_added = "TRES" in name and value not in ("", "-1")
        values[name] = f"{values.get(name, '')},{value}" if is_added else "" if value == "-1" else value
    return None


def _drop_inherited(
    listing: dict[Association, Values],
    name: str,
    account: Association,
    lineages: Collection[Sequence[Association]],
) -> None:
    """sacctmgr repeats an account's value for all below it, where it would then override the new one."""
    heirs = []
    for lineage in (lineage for lineage in lineages if account in lineage[1:]):
        values = [listing.get(own, {}).get(name) for own in lineage]
        place = lineage.index(account)
        inherited = next(filter(None, values[place:]), None)
        if values[0] and set(filter(None, values[:place])) == {inherited}:
            heirs.append(lineage[0])
    for heir in heirs:
        listing[heir].pop(name, None)


def _set_in_config(config: Values, word: str, value: str) -> None:
    parameter = word.lower()
    if name := setting_named(word, SETTABLE):
        if name in CHOICES and (wrong := [w for w in words(value) if w.lower() not in CHOICES[name]]):
            raise unknown_name(f"{name} called", wrong[0], CHOICES[name])
        config[name] = value
    elif parameter in (*SCHEDULER_NUMBERS, *SCHEDULER_FLAGS):
        kept = [
            item
            for item in config.get("SchedulerParameters", "").split(",")
            if item.lower().partition("=")[0] != parameter
        ]
        if parameter in SCHEDULER_NUMBERS:
            kept.append(f"{parameter}={value}")
        elif value.lower() not in ("yes", "no"):
            raise ConfigError(f"{parameter} is a flag, so write {parameter}=yes or {parameter}=no")
        elif value.lower() == "yes":
            kept.append(parameter)
        config["SchedulerParameters"] = ",".join(kept)
    else:
        raise unknown_name("modelled setting called", word, (*SETTABLE, *SCHEDULER_NUMBERS, *SCHEDULER_FLAGS))
