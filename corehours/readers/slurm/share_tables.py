"""Slurm's share tree from `sacctmgr dump` or `show assoc`, the listing of QOS, and `sshare`."""

import re
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from corehours.core.errors import InputError
from corehours.core.notations.share_paths import ROOT, Entry, paths_of
from corehours.core.notations.slurm_settings import ASSOCIATION_SETTINGS, QOS_SETTINGS
from corehours.readers.shares import MOST_USAGE, Output, OutputKind, optional_quantity, quantity, starts_with
from corehours.readers.slurm import json_rows
from corehours.readers.slurm.json_listings import Row, listing_name, read_listing
from corehours.readers.slurm.scheduling import add_associations, add_qos, known_columns

Rows = list[tuple[int, Row]]
Listed = TypeVar("Listed")
_PARENT_SHARES = ("parent", "2147483647")
_DUMP_LINE = re.compile(r"\s*(\w+)\s*-\s*(?:'([^']*)'|\"([^\"]*)\"|([^:]*))(.*)")
_DUMP_OPTION = re.compile(r":\s*(\w+)=(?:'([^']*)'|\"([^\"]*)\"|([^:]*))")
# Other tables have columns called Priority and Flags too.
_ASSOCIATION_LIMITS, _QOS_LIMITS = (
    tuple(name for name in names if name.startswith(("Grp", "Max")))
    for names in (ASSOCIATION_SETTINGS, QOS_SETTINGS)
)
_SYNONYMS = {"parname": "parentname", "fairshare": "share", "shares": "share"}


def _column(title: str) -> str:
    name = title.replace(" ", "").lower()
    return _SYNONYMS.get(name, name)


def _has_columns(*names: str, one_of: tuple[str, ...] = ()) -> Callable[[str, str], bool]:
    def matches(text: str, _command: str) -> bool:
        header, _, rest = text.partition("\n")
        is_table = "|" in header or rest.startswith("--")
        titles = {_column(title) for title in re.split(r"[|\s]+", header)}
        has_one = not one_of or bool(known_columns(tuple(titles), one_of))
        return is_table and titles >= set(names) and has_one and not titles & {"jobid", "jobidraw"}

    return matches


def _rows(output: Output) -> Iterator[tuple[int, Row]]:
    """Reads a table with `|` or of fixed width. `indent` holds the blanks before the account."""
    (_, header), *body = output.lines
    spans = None if "|" in header else [match.span() for match in re.finditer("-+", body.pop(0)[1])]

    def cells(line: str) -> list[str]:
        return line.split("|") if spans is None else [line[start:end] for start, end in spans]

    titles = [_column(title) for title in cells(header)]
    for number, line in body:
        if line == header or not line.strip("- "):
            continue
        if len(found := cells(line)) != len(titles):
            raise InputError(f"the line has {len(found)} fields, but the header has {len(titles)}", number)
        row = {title: cell.strip() for title, cell in zip(titles, found, strict=True)}
        for name in ("name", "account", "user", "parentname", "partition"):
            if spans and row.get(name, "").endswith("+"):
                raise InputError(f"{row[name]!r} is cut short; run the command with -P", number)
        account = found[titles.index("account")] if "account" in titles else ""
        yield number, {**row, "indent": " " * (len(account) - len(account.lstrip()))}


def _of_table(read: Callable[[Output, Rows], None]) -> Callable[[Output], None]:
    return lambda output: read(output, list(_rows(output)))


def json_kind(
    name: str, as_rows: Callable[[Any], list[Row]], read: Callable[[Output, Rows], None]
) -> OutputKind:
    def read_json(output: Output) -> None:
        rows, time = read_listing(output.lines, name, as_rows)
        if time and output.taken.is_estimate:
            output.dated(time)
        if rows:
            read(output, rows)

    return OutputKind(lambda text, _command: listing_name(text) == name, read_json)


def _entry(account: str, user: str, parent: str | None, shares: str, line: int, partition: str = "") -> Entry:
    name = user or account
    count = (
        None if shares.lower() in _PARENT_SHARES else quantity(shares or "1", f"the share of {name!r}", line)
    )
    if user:
        return Entry((account, user, partition), account, user, "user", count, line, partition or None)
    return Entry(account, parent, account, "group", count, line)


def _parent_by_indent(row: Row, open_accounts: list[tuple[int, str]]) -> str | None:
    """For a listing that shows depth by leading blanks. It updates `open_accounts`, the path to this row."""
    if row.get("user"):
        return None
    depth = len(row["indent"])
    open_accounts[:] = [(level, name) for level, name in open_accounts if level < depth]
    open_accounts.append((depth, row.get("account", "")))
    return open_accounts[-2][1] if len(open_accounts) > 1 else None


def _of_one_cluster(output: Output, clusters: dict[str, list[Listed]]) -> list[Listed]:
    if wanted := output.source.settings.slurm_cluster:
        return clusters.get(wanted) or clusters.get("", [])
    if len(clusters) > 1:
        names = ", ".join(sorted(clusters))
        raise InputError(
            f"the output holds the share trees of several clusters ({names}); set slurm_cluster in "
            "corehours.toml to choose one",
            output.line,
        )
    return next(iter(clusters.values()), [])


def _dump(output: Output) -> None:
    clusters: dict[str, list[Entry]] = {}
    entries: list[Entry] = []
    limits: dict[str, list[tuple[int, Row]]] = {}
    own_limits: list[tuple[int, Row]] = []
    parent = "root"
    for number, line in output.lines:
        if line.lstrip().startswith("#"):
            continue
        match = _DUMP_LINE.match(line)
        if not match or (kind := match[1].lower()) not in ("cluster", "parent", "account", "user", "qos"):
            raise InputError("expected a line that begins with Cluster, Parent, Account or User", number)
        name = (match[2] or match[3] or match[4] or "").strip()
        options = {_column(key): "".join(value).strip() for key, *value in _DUMP_OPTION.findall(match[5])}
        shares = options.get("share", "1")
        if kind == "cluster":
            entries = clusters.setdefault(name, [])
            entries.append(_entry("root", "", None, "1", number))
            own_limits = limits.setdefault(name, [])
            # A dump leaves out only what is not set.
            unset = dict.fromkeys(map(_column, ASSOCIATION_SETTINGS), "")
            own_limits.append((number, unset | options | {"account": "root"}))
        elif kind == "qos":
            add_qos(output, dict.fromkeys(map(_column, QOS_SETTINGS), "") | options | {"name": name}, number)
        elif kind == "parent":
            parent = name
        elif kind == "account":
            entries.append(_entry(name, "", parent, shares, number))
            own_limits.append((number, options | {"account": name}))
        elif kind == "user":
            entries.append(_entry(parent, name, None, shares, number, options.get("partition", "")))
            own_limits.append((number, options | {"account": parent, "user": name}))
    if entries := _of_one_cluster(output, clusters):
        output.add_tree(entries)
        add_associations(output, _of_one_cluster(output, limits))


def _association_limits(output: Output, rows: Rows) -> None:
    clusters: dict[str, list[tuple[int, Row]]] = {}
    for number, row in rows:
        clusters.setdefault(row.get("cluster", ""), []).append((number, row))
    add_associations(output, _of_one_cluster(output, clusters))


def _associations(output: Output, rows: Rows) -> None:
    _association_limits(output, rows)
    accounts = [row for _, row in rows if not row.get("user")]
    names = {row["id"]: row.get("account", "") for row in accounts if "id" in row}
    is_indented = any(row.get("indent") for _, row in rows) and bool(accounts) and not accounts[0]["indent"]
    open_accounts: list[tuple[int, str]] = []
    clusters: dict[str, list[Entry]] = {}
    for number, row in rows:
        if "parentname" in row:
            parent = row["parentname"] or None
        elif "parentid" in row and names:
            parent = names.get(row["parentid"], row["parentid"]) if row["parentid"].strip("0") else None
        elif is_indented:
            parent = _parent_by_indent(row, open_accounts)
        else:
            output.warn(
                "the output shows no parents, so no share tree can be built from it; add ParentName to "
                "format=",
                output.line,
            )
            return
        account, user, shares, partition = (row.get(n, "") for n in ("account", "user", "share", "partition"))
        entry = _entry(account, user, parent, shares, number, partition)
        clusters.setdefault(row.get("cluster", ""), []).append(entry)
    if entries := _of_one_cluster(output, clusters):
        output.add_tree(entries)


def _qos(output: Output, rows: Rows) -> None:
    factors = {}
    for number, row in rows:
        add_qos(output, row, number)
        if "usagefactor" in row:
            factor = quantity(row["usagefactor"] or "1", "UsageFactor", number)
            factors[f"usage_factor.{row.get('name')}"] = factor
    if factors:
        output.add_settings("qos", factors)


def _limit_counters(output: Output, rows: Rows) -> None:
    if len(output.lines) > 1 and output.lines[1][1].startswith("--"):
        return  # Without -P, sshare cuts the list of TRES short.
    for number, row in rows:
        if not row.get("user") and (minutes := row.get("grptresraw")):
            output.add("limit_counter_records", account=row["account"], minutes=minutes, source_line=number)


def _sshare(output: Output, rows: Rows) -> None:
    _limit_counters(output, rows)
    open_accounts: list[tuple[int, str]] = []
    entries: dict[object, Entry] = {}
    figures: dict[object, Row] = {}
    usage: dict[object, float] = {}
    for number, row in rows:
        account, user, shares, partition = (
            row.get(n, "") for n in ("account", "user", "rawshares", "partition")
        )
        parent = _parent_by_indent(row, open_accounts) if "indent" in row else row["parentname"] or None
        entry = _entry(account, user, parent, shares, number, partition)
        # Without -m, a user's associations for several partitions print alike. They are added up.
        key = entries.setdefault(entry.key, entry).key
        usage[key] = usage.get(key, 0) + quantity(row.get("rawusage"), "RawUsage", number, MOST_USAGE)
        figures.setdefault(key, row)
    if "root" not in entries:
        output.warn("the output does not show the whole tree; run `sshare -a -l -P`", output.line)
        return
    # Only under the classic algorithm is NormShares a fraction of the whole cluster.
    is_classic = optional_quantity(figures["root"].get("normshares")) == 1
    for key, path in paths_of(list(entries.values())).items():
        row = figures[key]
        output.add(
            "reported_share_records",
            path=path,
            group=row.get("account"),
            user_name=row.get("user") or None,
            shares=None if path == ROOT else optional_quantity(row.get("rawshares")),
            entitled_share=optional_quantity(row.get("normshares")) if is_classic else None,
            usage=usage[key],
            factor=optional_quantity(row.get("share")),
            source_line=entries[key].line,
        )


def _sshare_json(output: Output, rows: Rows) -> None:
    for column, what in (("share", "FairShare"), ("grptresraw", "GrpTRESRaw")):
        if not any(column in row for _, row in rows):
            output.warn(
                f"this version of Slurm does not give the right {what} in JSON, so it is left empty. "
                "Collect `sshare -P` instead",
                output.line,
            )
    _sshare(output, rows)


TABLES = (
    json_kind("shares", json_rows.shares, _sshare_json),
    json_kind("associations", json_rows.associations, _associations),
    json_kind("qos", json_rows.qos, _qos),
    OutputKind(starts_with(r"(?>(?:(?:QOS - |#).*\n)*)\s*(?i:Cluster)\s*-\s*['\"\w]"), _dump),
    OutputKind(_has_columns("account", "rawusage"), _of_table(_sshare)),
    OutputKind(_has_columns("account", "user", "grptresraw"), _of_table(_limit_counters)),
    OutputKind(_has_columns("account", "user", "share"), _of_table(_associations)),
    OutputKind(_has_columns("account", "user", one_of=_ASSOCIATION_LIMITS), _of_table(_association_limits)),
    OutputKind(_has_columns("name", "usagefactor"), _of_table(_qos)),
    OutputKind(_has_columns("name", one_of=_QOS_LIMITS), _of_table(_qos)),
)
