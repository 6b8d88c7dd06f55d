"""The changes that an administrator asks about: other nodes, other settings, and more or less work."""

import copy
import difflib
import math
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import pyarrow.compute as pc

from corehours.accounting.jobs.direct import read_file
from corehours.core.errors import ConfigError
from corehours.core.notations import slurm_settings
from corehours.core.notations.host_lists import host_names
from corehours.core.notations.slurm_settings import setting_named
from corehours.core.settings.replay import ReplayOptions
from corehours.core.words import counted, listed
from corehours.replay.slurm.configuration import Association, SlurmConfiguration, Values, license_name
from corehours.replay.slurm.limits import LIMIT_NAMES
from corehours.replay.slurm.nodes import NodeKind, SlurmNode, Span, in_slurms_order
from corehours.replay.slurm.parameters import (
    CHOICES,
    SCHEDULER_FLAGS,
    SCHEDULER_NUMBERS,
    SETTABLE,
    number,
    words,
)

_MOST_NODES, _MOST_TRIALS = 100_000, 200
_LIKE = re.compile(r"(\d{1,6}):(.+)")
_SEVERAL = re.compile(r"(?i)(.*=|)([-\d:. ]+[KMGT]?(?:,[-\d:. ]+[KMGT]?)+)")
_QOS_FLAGS = ("DenyOnLimit", "NoReserve", "OverPartQOS", "UsageFactorSafe")
_NAMES = {
    "qos": ("Priority", "Flags", *(name for name in LIMIT_NAMES if name in slurm_settings.QOS_SETTINGS)),
    "partition": ("LLN", "PriorityJobFactor", "PriorityTier", "QOS"),
    "account": ("Priority", *(name for name in LIMIT_NAMES if name in slurm_settings.ASSOCIATION_SETTINGS)),
}
_NAMES["user"] = _NAMES["account"]


@dataclass(frozen=True)
class WhatIf:
    listing: Path | None = None
    removed: str = ""
    added: str = ""
    settings: tuple[str, ...] = ()
    load: str = ""

    @property
    def label(self) -> str | None:
        parts = [f"nodes {self.listing.name}" if self.listing else ""]
        parts += [
            f"{word} {value}" for word, value in (("remove", self.removed), ("add", self.added)) if value
        ]
        parts += [*self.settings, f"load {self.load}" if self.load else ""]
        return ", ".join(filter(None, parts)) or None

    @property
    def added_load(self) -> float:
        return float(self.load[:-1]) / 100 if self.load else 0


def what_ifs(options: ReplayOptions) -> list[WhatIf]:
    """One for each combination of the values that are given."""
    if len({path.name for path in options.nodes}) < len(set(options.nodes)):
        raise ConfigError("two listings of nodes have the same name; rename one of the files")
    settings: dict[str, list[str]] = {}
    for text in options.changes:
        name, equals, value = (part.strip() for part in text.partition("="))
        if not equals:
            raise ConfigError(f"--set is {text!r}; write it like PriorityWeightAge=5000")
        # A list of TRES or of flags is one value.
        several = _SEVERAL.fullmatch(value)
        if several and any(re.fullmatch(r"0\d\d", part) for part in several[2].split(",")):
            raise ConfigError(
                f"--set {text}: a comma separates the values to try, so write 5000 and not 5,000"
            )
        values = [several[1] + part.strip() for part in several[2].split(",")] if several else [value]
        key = name.lower() if "." not in name else name[: name.rindex(".")] + name[name.rindex(".") :].lower()
        settings.setdefault(key, []).extend(f"{name}={value.strip()}" for value in values)
    choices = (
        options.nodes or [None],
        _alternatives(options.remove_nodes),
        _alternatives(options.add_nodes),
        list(product(*settings.values())),
        options.load or [""],
    )
    if (total := math.prod(map(len, choices))) > _MOST_TRIALS:
        raise ConfigError(f"these values make {total:,} combinations; give at most {_MOST_TRIALS} at a time")
    return list(dict.fromkeys(WhatIf(*choice) for choice in product(*choices)))


def _alternatives(texts: Sequence[str]) -> list[str]:
    """`1,2:ga01` and `1:ga01,2:ga01` are two each, but a list of nodes such as `ga01,ga02` is one."""
    found = []
    for text in (text.replace(" ", "") for text in texts):
        if counts := re.fullmatch(r"([\d,]+):([^:]+)", text):
            found += [f"{count}:{counts[2]}" for count in counts[1].split(",")]
        else:
            found += re.split(r",(?=\d+:)", text)
    return found or [""]


def _unknown(what: str, name: str, known: Collection[str]) -> ConfigError:
    close = [one for one in sorted(known) if one.lower().endswith((f"/{name.lower()}", f":{name.lower()}"))]
    close = close or difflib.get_close_matches(name, list(known), 1)
    hint = (
        f"; did you mean {close[0]}?"
        if close
        else f"; there are {listed(sorted(known), 12)}"
        if known
        else ""
    )
    return ConfigError(f"there is no {what} {name!r}{hint}")


def changed_nodes(what_if: WhatIf, recorded: list[SlurmNode], period: Span, zone: str) -> list[SlurmNode]:
    nodes = _listed_nodes(what_if.listing, recorded, zone) if what_if.listing else recorded
    # A model for new nodes may be one that is taken out, or that came after the period.
    models = {node.name: node for node in (*recorded, *nodes)}

    def kind_of(name: str) -> NodeKind:
        if name not in models:
            raise _unknown("node", name, models)
        kinds = models[name].kinds_within(period) or models[name].kinds_within((-math.inf, math.inf))
        return kinds[-1]

    for text in filter(None, what_if.removed.split("+")):
        if like := _LIKE.fullmatch(text):
            alike = [node.name for node in nodes if node.kinds_within(period)[-1:] == [kind_of(like[2])]]
            if int(like[1]) > len(alike):
                raise ConfigError(
                    f"--remove-nodes {text}: there are only {counted(len(alike), 'node')} like {like[2]}"
                )
            names = alike[len(alike) - int(like[1]) :]
        elif not (names := host_names(text) or []):
            raise ConfigError(f"--remove-nodes is {text!r}; write it like ga02, ga[01-02] or 2:ga01")
        for name in names:
            kind_of(name)
        nodes = [node for node in nodes if node.name not in names]
    for text in filter(None, what_if.added.split("+")):
        if not (like := _LIKE.fullmatch(text)) or int(like[1]) > _MOST_NODES:
            raise ConfigError(f"--add-nodes is {text!r}; write it like 2:ga01, for two more nodes like ga01")
        kind, first = kind_of(like[2]), sum("+" in node.name for node in nodes) + 1
        added = [SlurmNode(f"{like[2]}+{first + n}", ((-math.inf, kind),)) for n in range(int(like[1]))]
        place = max(
            (n + 1 for n, node in enumerate(nodes) if kind in node.kinds_within(period)), default=len(nodes)
        )
        nodes = [*nodes[:place], *added, *nodes[place:]]
    if not any(node.kinds_within(period) for node in nodes):
        raise ConfigError(f"{what_if.label} leaves no node; take away fewer")
    return nodes


def _listed_nodes(path: Path, recorded: list[SlurmNode], zone: str) -> list[SlurmNode]:
    """A node keeps the outages and reservations of its recorded namesake, whatever its listed state."""
    reading = read_file(path, zone, validate=False)
    rows = reading.table("node_records")
    if reading.reader.scheduler != "slurm" or not rows.num_rows:
        raise ConfigError(f"{path} lists no nodes; --nodes takes the output of `scontrol show node`")
    if reading.batch.rejected:
        line, reason, _ = reading.batch.rejected[0]
        raise ConfigError(f"{path}, line {line}: {reason}")
    rows = rows.filter(pc.equal(rows["time"], pc.max(rows["time"])))
    if pc.any(rows["is_partial"]).as_py():
        raise ConfigError(f"{path} is cut short, so it may lack nodes; save the listing again")
    known, nodes = {node.name: node for node in recorded}, {}
    for row in rows.to_pylist():
        where, kinds = f"{path}, line {row['source_line']}", ((-math.inf, NodeKind.of(row)),)
        if row["memory_gb"] is None:
            raise ConfigError(f"{where}: the node {row['node']} needs RealMemory, as a number of MiB")
        # A planned purchase is easiest to write as one record with a range of names.
        for name in host_names(row["node"]) or [row["node"]]:
            if name in nodes:
                raise ConfigError(f"{where}: the node {name} is listed twice")
            nodes[name] = replace(known.get(name, SlurmNode(name, ())), kinds=kinds)
    return in_slurms_order(list(nodes.values()))


def listing_against_record(path: Path, recorded: list[SlurmNode], period: Span, zone: str) -> str:
    """Says what was taken from a listing, since an edit of a field that Slurm derives changes nothing."""
    before = {node.name: kinds[-1] for node in recorded if (kinds := node.kinds_within(period))}
    after = {node.name: node.kinds_within(period)[-1] for node in _listed_nodes(path, recorded, zone)}
    changed = defaultdict(list)
    for name, kind in after.items():
        if kind != before.get(name):
            changed["changes" if name in before else "adds", kind].append(name)
    parts = [f"{verb} {listed(names)} ({kind.describe()})" for (verb, kind), names in changed.items()]
    if lacking := [name for name in before if name not in after]:
        parts.append(f"lacks {listed(lacking)}")
    return (
        f"The listing {'; '.join(parts) or 'has the same nodes as the record'}. "
        "A node's size is its CPUEfctv, RealMemory and Gres."
    )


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
    for tres in re.findall(r"([^,=\s\"]+)=", value.lower()) if "tres" in path.lower().split(".")[-1] else ():
        if tres not in known["tres"]:
            raise _unknown("TRES", tres, known["tres"])
    if not dot:
        return _set_in_config(found.config, path, value)
    if kind == "license":
        if license_name(rest) not in known[kind]:
            raise _unknown("licence", rest, known[kind])
        found.licenses[license_name(rest)] = number(value, "the number of licences")
        return None
    owner, _, word = rest.rpartition(".")
    if kind not in _NAMES or not owner:
        raise ConfigError(
            "write it like qos.NAME.SETTING=VALUE, with qos, partition, account or user in front"
        )
    if owner not in known[kind]:
        raise _unknown("QOS" if kind == "qos" else kind, owner, known[kind])
    if not (name := setting_named(word, _NAMES[kind])):
        raise _unknown(f"modelled setting of a {'QOS' if kind == 'qos' else kind} called", word, _NAMES[kind])
    if name == "QOS" and value and value not in known["qos"]:
        raise _unknown("QOS", value, known["qos"])
    if name == "LLN" and value.lower() not in ("yes", "no"):
        raise ConfigError("write LLN=yes or LLN=no")
    for flag in words(value) if name == "Flags" and value != "-1" else ():
        if not setting_named(flag, _QOS_FLAGS):
            raise _unknown("modelled flag called", flag, _QOS_FLAGS)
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
            raise _unknown(f"{name} called", wrong[0], CHOICES[name])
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
        raise _unknown("modelled setting called", word, (*SETTABLE, *SCHEDULER_NUMBERS, *SCHEDULER_FLAGS))
