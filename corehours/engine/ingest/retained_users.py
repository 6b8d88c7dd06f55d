"""Sorts a site's users for retention: who has left, who is still active, and whose name must stay."""

import re
from dataclasses import dataclass

from corehours.core.database import connect
from corehours.core.site import Site
from corehours.engine.ingest.erase import attach_records, names_containing
from corehours.engine.ingest.old_lines import LATEST
from corehours.readers.aliases import AliasRow, read_aliases
from corehours.store.erasures import Erasures
from corehours.store.readings import Reading

_PAYERS = "account, account_string, project, department, queue, qos"
_PERSONAL_ACCOUNTS = {"user": "user_name", "group": "group_name"}
_NAMED_IN = {
    "reservation_records": "owner",
    "reported_share_records": "user_name",
    "share_user_records": "user_name",
    "share_node_records": "name",
}
_SEPARATOR = re.compile(r"\W")


@dataclass(frozen=True)
class RetainedUsers:
    # Those with no job since the limit.
    leavers: list[str]
    # Those with a job since, and a record from before.
    active: list[str]
    # Those of either kind whose name is also an account's, a queue's or a QOS's.
    namesakes: list[str]
    # The site's names that have several words, and so could be taken for a login and more text.
    compounds: list[str]

    def longer_names(self, login: str) -> list[str]:
        return names_containing(login, self.compounds)


def retained_users(
    site: Site, readings: list[Reading], erasures: Erasures, limit: float
) -> RetainedUsers | None:
    """None while the aliases have a mistake, since nothing says then who has jobs under another login."""
    settings = site.settings
    aliases, mistakes, _ = read_aliases(settings.aliases, settings) if settings.aliases else ([], [], [])
    if mistakes:
        return None
    with connect() as connection:

        def distinct(sql: str) -> set[str]:
            return {name for (name,) in connection.sql(f"SELECT DISTINCT {sql}").fetchall() if name}

        attach_records(connection, "job_records", readings)
        ages = connection.sql(f"""
            SELECT user_name, coalesce(max({LATEST}) < {limit}, false),
                epoch(min(least(submit_time, start_time, finish_time, event_time))) < {limit}
            FROM job_records WHERE user_name IS NOT NULL GROUP BY user_name
        """).fetchall()
        payers = distinct(f"unnest([{_PAYERS}]) FROM job_records")
        with_old = {user for user, _, has_old in ages if has_old}
        for table, column in _NAMED_IN.items():
            attach_records(connection, table, readings)
            with_old |= distinct(f"{column} FROM {table} WHERE epoch(time) < {limit}")
        payers |= distinct("name FROM share_node_records WHERE kind IN ('group', 'project')")
        billed: set[str] = set()
        for name, cluster in settings.clusters.items():
            if column := _PERSONAL_ACCOUNTS.get(cluster.account_field or "", ""):
                attach_records(connection, "job_records", (own for own in readings if own.cluster == name))
                billed |= distinct(f"{column} FROM job_records")
    accounts = [rate.account for rate in settings.rates] + [budget.account for budget in settings.budgets]
    priced = set(filter(None, accounts))
    payers |= priced | {name for row in aliases if row.kind == "account" for name in (row.old, row.new)}

    # All of a person's logins go together, and so does a present name that only the aliases have.
    logins, users = _joined(aliases), {user for user, _, _ in ages} - erasures.pseudonyms
    staying = users & {user for user, is_gone, _ in ages if not is_gone}
    leavers, active = set[str](), set[str]()
    for own in (logins.get(user, {user}) for user in users):
        if not own & staying:
            leavers |= own
        elif own & with_old or any(map(erasures.last_holder, own)):
            active |= own
    # An account's rates and budgets go by its name, and an active one's statements must go on.
    namesakes = (leavers | active) & payers | active & billed
    # A number may also be a job's.
    kept = namesakes | {user for user in leavers | active if user.isdigit()}
    # LSF's share paths end in the user's name, and must lose it.
    names = {name for name in payers if not name.startswith("/")} | priced | users | set(logins)
    compounds = sorted(filter(_SEPARATOR.search, names))
    return RetainedUsers(sorted(leavers - kept), sorted(active - kept), sorted(namesakes), compounds)


def _joined(aliases: list[AliasRow]) -> dict[str, set[str]]:
    """By login, all that the aliases join it with at any time."""
    logins: dict[str, set[str]] = {}
    for row in aliases:
        if row.kind == "user":
            joined = {row.old, row.new, *logins.get(row.old, ()), *logins.get(row.new, ())}
            logins |= dict.fromkeys(joined, joined)
    return logins
