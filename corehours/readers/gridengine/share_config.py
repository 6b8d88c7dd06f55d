"""What `qconf` says of the share tree, the settings, users, projects and hosts."""

import re
from collections import Counter

from corehours.core.errors import InputError
from corehours.core.notations.share_paths import Entry
from corehours.readers import shares
from corehours.readers.gridengine.commands import ERRORS
from corehours.readers.gridengine.host_config import supplied
from corehours.readers.gridengine.quantities import in_seconds
from corehours.readers.keyvalue import blocks
from corehours.readers.shares import Output, OutputKind, ShareReader, quantity, starts_with
from corehours.readers.snapshots import Lines

Fields = dict[str, tuple[int, str]]
_USAGE = ("cpu", "mem", "io", "wallclock")
_NODE = re.compile(r"\s*id=")
_HOST = re.compile(r"hostname\s+\S")
_NOT_A_USER = re.compile(r'"?([^\s"]+)"? is not known as a user')


def _fields(lines: Lines, separator: str = r"\s+") -> Fields:
    """Each name's line and value, with folded lines joined."""
    fields: Fields = {}
    name, is_folded = "", False
    for number, line in lines:
        text = line.strip().removesuffix("\\")
        if is_folded:
            fields[name] = (fields[name][0], fields[name][1] + text)
        else:
            name, *value = re.split(separator, text, maxsplit=1)
            fields[name] = (number, "".join(value))
        is_folded = line.endswith("\\")
    return fields


def _field(fields: Fields, name: str, line: int) -> tuple[str, str, int]:
    """Gives the field's value, name and line."""
    if name not in fields:
        raise InputError(f"{name} is missing, so the output may be cut short", line)
    return fields[name][1].strip(), name, fields[name][0]


def _list(fields: Fields, name: str) -> dict[str, str]:
    text = fields.get(name, (0, ""))[1]
    return {key.lower(): value.lower() for key, value in re.findall(r"\b(\w+)=([^\s,:;]*)", text)}


def _tree(output: Output) -> None:
    uncommented = [(number, text) for number, text in output.lines if not text.lstrip().startswith("#")]
    nodes = [(_fields(block, r"\s*=\s*"), block[0][0]) for block in blocks(uncommented, _NODE)]
    names = [_field(fields, "name", line)[0] for fields, line in nodes]
    ids = [fields["id"][1] for fields, _ in nodes]
    children = [re.findall(r"\d+", _field(fields, "childnodes", line)[0]) for fields, line in nodes]
    lines = [line for _, line in nodes]
    # After `qconf -astnode` every id prints as 0. The nodes still come depth first.
    is_numbered = ids.count("0") < 2
    parents = _by_id(ids, children, names, lines) if is_numbered else _by_order(children, names, lines)
    entries = []
    for index, (fields, line) in enumerate(nodes):
        kind = "group" if children[index] else "user"
        if _field(fields, "type", line)[0] == "1":
            kind = "project"
        if names[index] == "default" and not children[index]:
            kind = "default"
        share = quantity(_field(fields, "shares", line)[0], f"the share of {names[index]!r}", line)
        entries.append(Entry(index, parents.get(index), names[index], kind, share, line))
    for seen, what in (
        (Counter((e.name,) for e in entries if e.kind == "project"), ""),
        (Counter((e.name, e.parent) for e in entries), " under one parent"),
    ):
        if repeated := next((key[0] for key, count in seen.items() if count > 1), None):
            last = max(entry.line for entry in entries if entry.name == repeated)
            raise InputError(f"the share tree has {repeated!r} twice{what}", last)
    output.add_tree(entries)


def _by_id(ids: list[str], children: list[list[str]], names: list[str], lines: list[int]) -> dict[int, int]:
    places: dict[str, int] = {}
    for index, number in enumerate(ids):
        if places.setdefault(number, index) != index:
            raise InputError(f"{names[index]!r} repeats the id {number}", lines[index])
    parents: dict[int, int] = {}
    for index, listed in enumerate(children):
        for number in listed:
            if (child := places.get(number)) is None:
                raise InputError(f"the child node {number} of {names[index]!r} is missing", lines[index])
            if child in parents:
                raise InputError(
                    f"{names[child]!r} is a child of both {names[parents[child]]!r} and {names[index]!r}, "
                    "which makes a cycle or repeats it",
                    lines[index],
                )
            parents[child] = index
    return parents


def _by_order(children: list[list[str]], names: list[str], lines: list[int]) -> dict[int, int]:
    parents: dict[int, int] = {}
    vacancies: list[int] = []
    for index, listed in enumerate(children):
        if vacancies:
            parents[index] = vacancies.pop()
        vacancies += [index] * len(listed)
    if vacancies:
        raise InputError(f"a child node of {names[vacancies[-1]]!r} is missing", lines[vacancies[-1]])
    return parents


def _scheduler(output: Output) -> None:
    fields = _fields(output.lines)
    values = {
        "half_life_seconds": 3600 * quantity(*_field(fields, "halftime", output.line)),
        "compensation_factor": quantity(*_field(fields, "compensation_factor", output.line)),
    }
    _, name, line = _field(fields, "usage_weight_list", output.line)
    weights = _list(fields, name)
    values |= {f"usage_weight.{key}": quantity(weights.get(key, "0"), name, line) for key in _USAGE}
    for key, minutes in _list(fields, name := "halflife_decay_list").items():
        # A negative half-life forgets usage at once.
        half_life = 1 if minutes.startswith("-") else 60 * quantity(minutes, name, fields[name][0])
        values[f"half_life_seconds.{key}"] = half_life
    output.add_settings("scheduler", values)


def _cluster(output: Output) -> None:
    fields = _fields(output.lines)
    parameters = _list(fields, "execd_params")
    values: dict[str, object] = {"enforce_user": _field(fields, "enforce_user", output.line)[0].lower()}
    for name in ("sharetree_reserved_usage", "acct_reserved_usage"):
        values[name] = parameters.get(name) in ("true", "1")
    if values["enforce_user"] == "auto":
        text, name, line = _field(fields, "auto_user_delete_time", output.line)
        values[name] = 0 if text.upper() == "INFINITY" else shares.seconds(text, name, line)
        for name in ("auto_user_oticket", "auto_user_fshare"):
            values[name] = quantity(*_field(fields, name, output.line))
        if project := _name(fields, "auto_user_default_project"):
            values["auto_user_default_project"] = project
    output.add_settings("cluster", values)


def _name(fields: Fields, field: str) -> str | None:
    text = fields.get(field, (0, ""))[1]
    return text if text and text.upper() != "NONE" else None


def _hosts(output: Output) -> None:
    for block in blocks(output.lines, _HOST):
        if _HOST.match(block[0][1]):
            _host(output, _fields(block))


def _host(output: Output, fields: Fields) -> None:
    (line, host), scaling = fields["hostname"], _list(fields, name := "usage_scaling")
    values = {f"{name}.{key}.{host}": quantity(v, name, fields[name][0]) for key, v in scaling.items()}
    output.add_settings(f"host {host}", values)
    if "complex_values" in fields:
        complexes, loads = fields["complex_values"][1], fields.get("load_values", (0, ""))[1]
        columns = supplied(host, complexes, loads, output.source.settings.gridengine_gpu_resource)
        is_partial = output.is_partial or "user_lists" not in fields
        output.add(
            "resource_records", listing="gridengine_qconf", is_partial=is_partial, source_line=line, **columns
        )


def _users(output: Output) -> None:
    users: list[Lines] = []
    for number, line in output.lines:
        if missing := _NOT_A_USER.match(line):
            output.add("share_user_records", evidence="absent", user_name=missing[1])
        elif line.split()[0] == "name":
            users.append([(number, line)])
        elif users:
            users[-1].append((number, line))
    if output.is_partial and users and not users[-1][-1][1].startswith("default_project"):
        users.pop()
    for block in users:
        fields, first = _fields(block), block[0][0]
        when = in_seconds(quantity(*_field(fields, "delete_time", first), most=4e15))
        output.add(
            "share_user_records",
            evidence={0.0: "permanent", 1.0: "active"}.get(when, "expiring"),
            user_name=fields["name"][1],
            delete_time=when if when not in (0, 1) else None,
            default_project=_name(fields, "default_project"),
            **{name: shares.optional_quantity(_name(fields, name)) for name in ("oticket", "fshare")},
        )


def _names(output: Output) -> list[str]:
    lines = [(number, line.strip()) for number, line in output.lines]
    if len(lines) == 1 and re.fullmatch(r"no \w+ list defined", lines[0][1]):
        return []
    for number, line in lines:
        if len(line.split()) > 1:
            raise InputError(f"expected one name on each line, but found {line[:80]!r}", number)
    return [line for _, line in lines]


def _user_list(output: Output) -> None:
    # With no output at all, the command failed: it does not show that everyone is gone.
    if output.lines:
        for name in _names(output):
            output.add("share_user_records", evidence="listed", user_name=name)
        if not output.is_partial:
            output.add("share_user_records", evidence="list")


def _projects(output: Output) -> None:
    is_list = "-sprjl" in (output.command or "").split()
    described = [
        words[1] for _, line in output.lines if len(words := line.split()) > 1 and words[0] == "name"
    ]
    for name in _names(output) if is_list else described:
        output.add_settings(f"project {name}", {f"project.{name}": True})


class QconfReader(ShareReader):
    format = "gridengine_qconf"
    scheduler = "gridengine"
    version = 3
    errors = ERRORS
    # A tree's nodes name their children, so a tree that lacks any is refused.
    last_line = re.compile(
        r"\s*childnodes=NONE|(?:default_project|report_variables)\s+NONE|no \w+ list defined"
        r"|(?:default_duration|jsv_allowed_mod|xacl)\s.*"
    )
    kinds = (
        OutputKind(starts_with(r" *id=\d+\n *name=.*\n *type="), _tree),
        OutputKind(starts_with(r"algorithm\s+\w+\nschedule_interval\s"), _scheduler),
        OutputKind(starts_with(r"(?:global:\n)?execd_spool_dir\s(?:.*\n)*?enforce_user\s"), _cluster),
        OutputKind(starts_with(r"hostname\s+\S+\nload_scaling\s"), _hosts),
        OutputKind(
            starts_with(rf"name\s+\S+\noticket\s.*\nfshare\s.*\ndelete_time\s|{_NOT_A_USER.pattern}"), _users
        ),
        OutputKind(starts_with(r"name\s+\S+\noticket\s.*\nfshare\s.*\nacl\s"), _projects),
        OutputKind(lambda text, _: text == "no sharetree element", lambda _: None),
        # A bare list of names could be anything, so only its label tells.
        OutputKind(lambda _, command: re.search(r"qconf\s+-suserl\b", command), _user_list),
        OutputKind(lambda _, command: re.search(r"qconf\s+-sprjl\b", command), _projects),
    )
