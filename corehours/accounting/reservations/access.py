"""Who may submit to a reservation, and by which entry of which list."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

# Slurm's further access lists, by their key in `other_attributes`.
_OTHER_LISTS = {"QOS": "qos", "AllowedPartitions": "partitions"}
_OPTIONS = {
    "groups": "--groups",
    "hosts": "--host",
    "accounts": "--account",
    "qos": "--qos",
    "partitions": "--partition",
}


class Applicant(NamedTuple):
    user: str
    # None where it is not known.
    host: str | None = None
    groups: Sequence[str] | None = None
    account: str | None = None
    qos: str | None = None
    partition: str | None = None
    # The accounts above `account` whose entries hold for it too.
    parent_accounts: Sequence[str] | None = None


class Verdict(NamedTuple):
    # None where it depends on something that is not known.
    allowed: bool | None
    rule: str


def other_lists(reservation: Mapping[str, Any]) -> dict[str, str | None]:
    """The access lists that have no column in `reservations`, named as such columns are."""
    others = json.loads(reservation.get("other_attributes") or "{}")
    return {f"authorized_{name}": others.get(key) for key, name in _OTHER_LISTS.items()}


def decide(reservation: Mapping[str, Any], applicant: Applicant) -> Verdict:
    """`reservation` is a row of `reservations`."""
    reservation = {**reservation, **other_lists(reservation)}
    lists = {
        name: [
            entry.strip()
            for entry in (reservation.get(f"authorized_{name}") or "").split(",")
            if entry.strip()
        ]
        for name in ("users", "groups", "hosts", "accounts", *_OTHER_LISTS.values())
    }
    method = reservation.get("access_method")
    if method is None:
        return Verdict(None, "no record gives its access lists")
    if "TIME_FLOAT" in (reservation.get("flags") or ""):
        return Verdict(False, "flags: no job may use a reservation with TIME_FLOAT")
    if method == "most_specific":
        if not lists["users"] and reservation.get("owner"):
            lists["users"] = ["@".join(filter(None, (reservation["owner"], reservation.get("owner_host"))))]
        verdicts = [_most_specific(name, entries, applicant) for name, entries in lists.items() if entries]
    else:
        verdicts = [_membership(name, entries, applicant) for name, entries in lists.items() if entries]
    if not verdicts:
        return Verdict(None, "no record gives its access lists")
    for outcome in (False, None):
        if deciding := [verdict for verdict in verdicts if verdict.allowed is outcome]:
            return deciding[0]
    return Verdict(True, "; ".join(verdict.rule for verdict in verdicts))


def _bare(entry: str) -> str:
    return entry[1:] if entry.startswith(("+", "-")) else entry


def _by_entry(name: str, entry: str) -> Verdict:
    allowed = not entry.startswith("-")
    return Verdict(allowed, f"{name}: {entry} {'allows' if allowed else 'denies'}")


def _host_order(host: str) -> list[int]:
    """Hosts sort from their last character. A name comes before its own suffix, and `*` comes last."""
    return [0x110001 if char == "*" else ord(char) for char in reversed(host.lower())] + [0x110000]


def _user_order(entry: str) -> tuple[str, bool, list[int]]:
    user, at, host = entry.partition("@")
    return user, bool(at), _host_order(host)


def _host_matches(pattern: str, host: str) -> bool:
    pattern, host = pattern.lower(), host.lower()
    return host.endswith(pattern[1:]) if pattern.startswith("*") else host == pattern


def _most_specific(name: str, entries: list[str], applicant: Applicant) -> Verdict:
    """PBS sorts a list as it copies it to the reservation's queue; of equal entries the later comes first."""
    orders: dict[str, Callable[[str], Any]] = {"users": _user_order, "hosts": _host_order}
    latest_first = entries[::-1]
    for entry in sorted(latest_first, key=lambda entry: orders.get(name, str)(_bare(entry))):
        if not (pattern := _bare(entry)):
            continue
        if name == "groups":
            if applicant.groups is None:
                return Verdict(None, f"groups: {entry} may decide; give --groups")
            matches = pattern in applicant.groups
        else:
            user, _, host = pattern.partition("@") if name == "users" else (applicant.user, "@", pattern)
            if user == applicant.user and host not in ("", "*") and applicant.host is None:
                return Verdict(None, f"{name}: {entry} may decide; give --host")
            matches = user == applicant.user and (not host or _host_matches(host, applicant.host or ""))
        if matches:
            return _by_entry(name, entry)
    return _by_entry(name, "+") if "+" in entries else Verdict(False, f"{name}: no entry matches")


def _membership(name: str, entries: list[str], applicant: Applicant) -> Verdict:
    given = {
        "users": applicant.user,
        "hosts": applicant.host,
        "accounts": applicant.account,
        "qos": applicant.qos,
        "partitions": applicant.partition,
    }
    own = applicant.groups
    if name != "groups":
        own = None if (value := given[name]) is None else [value]
    if own is None:
        return Verdict(None, f"{name}: {','.join(entries)} decides; give {_OPTIONS[name]}")
    if name == "accounts":
        own = [*own, *(applicant.parent_accounts or ())]
    if name in ("accounts", "qos"):
        # Slurm's database keeps these names in lower case.
        own, entries = [value.lower() for value in own], [entry.lower() for entry in entries]
    if matching := [entry for entry in entries if _bare(entry) in own]:
        verdict = _by_entry(name, min(matching, key=lambda entry: not entry.startswith("-")))
        if verdict.allowed and (barred := [entry[1:] for entry in entries if entry.startswith("-@")]):
            return Verdict(None, f"{verdict.rule}, unless {','.join(barred)} holds the user")
        return verdict
    if name == "accounts" and applicant.parent_accounts is None:
        unless = f"unless the account lies under one of {','.join(map(_bare, entries))}"
        return Verdict(None, f"accounts: no entry matches, {unless}; the tree of accounts would tell")
    if all(entry.startswith("-") for entry in entries):
        return Verdict(True, f"{name}: no entry denies")
    if sets := [entry for entry in entries if entry.startswith("@")]:
        return Verdict(None, f"{name}: no entry matches, unless {','.join(sets)} holds the user")
    return Verdict(False, f"{name}: no entry matches")
