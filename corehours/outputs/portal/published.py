"""The site as it is published now, with what every request needs of it."""

import threading
from collections import defaultdict
from collections.abc import Collection
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any

from corehours.accounting.billing.contacts import Contacts
from corehours.accounting.fairshare.accounts import accounts_below
from corehours.accounting.metrics.names import DisplayNames
from corehours.accounting.metrics.periods import Days, recorded_days
from corehours.accounting.metrics.query import Question, ask
from corehours.accounting.metrics.viewer import EVERYONE, ViewerTables
from corehours.accounting.organisation.spellings import Spellings
from corehours.core.months import local_time
from corehours.core.site import Site
from corehours.store.catalogue import published_file
from corehours.store.views import require_published

_UNITS = """
    SELECT unit, list(DISTINCT account) FROM organisation
    WHERE user_name IS NULL AND coalesce(valid_from <= DATE '{0}', true)
        AND coalesce(valid_until > DATE '{0}', true)
    GROUP BY unit
"""
_ALLOCATIONS = """
    FROM budgets WHERE status != 'unknown_account'
    QUALIFY status != 'ended' OR last_date = max(last_date) OVER (PARTITION BY account)
    ORDER BY status = 'ended', account, entry, measure
"""
_RESERVATIONS = """
    FROM reservations WHERE removed_time IS NULL AND kind != 'maintenance'
    QUALIFY generation = max(generation) OVER (PARTITION BY cluster, reservation_id) ORDER BY start_time, name
"""


class PublishedSite:
    def __init__(self, site: Site) -> None:
        self.site, self.settings, self.catalogue = site, site.settings, require_published(site)
        self.zone: str = self.catalogue.notes["zone"]
        self.nows: dict[str, float] = {
            name: facts["now"] for name, facts in self.catalogue.notes["clusters"].items() if facts["now"]
        }
        self.today: date = local_time(
            max(self.nows.values(), default=self.catalogue.notes["time"]), self.zone
        ).date()
        self.recorded: Days | None = recorded_days(self.catalogue)

    @cached_property
    def last_days(self) -> set[date]:
        """The days on which the records of the clusters in service end."""
        retired = {name for name, cluster in self.settings.clusters.items() if cluster.retired}
        return {local_time(now, self.zone).date() for name, now in self.nows.items() if name not in retired}

    @cached_property
    def clusters(self) -> list[str]:
        """The one with the most runs comes first."""
        parts = self.catalogue.parts("job_runs")
        runs = {
            name: sum(part.rows for part in parts if part.cluster == name)
            for name in self.catalogue.notes["clusters"]
        }
        return sorted(runs, key=lambda name: -runs[name])

    def _everyone(self) -> ViewerTables:
        return ViewerTables(self.site, EVERYONE, self.catalogue)

    @cached_property
    def names(self) -> DisplayNames:
        """Only for names that a viewer's own rows hold."""
        with self._everyone() as tables:
            return DisplayNames(tables)

    @cached_property
    def busiest_users(self) -> list[str]:
        with self._everyone() as tables:
            return [name for name, _ in ask(tables, Question(["core_hours"], ["user"], top=20)).rows if name]

    @cached_property
    def reservations(self) -> list[dict[str, Any]]:
        with self._everyone() as tables:
            return tables.records(_RESERVATIONS) if tables.has_rows("reservations") else []

    @cached_property
    def below(self) -> dict[str, dict[str, set[str]]]:
        """For each Slurm cluster, the accounts below each account."""
        return {
            name: accounts_below(
                [part for part in self.catalogue.parts("share_trees") if part.cluster == name]
            )
            for name, facts in self.catalogue.notes["clusters"].items()
            if facts["scheduler"] == "slurm"
        }

    @cached_property
    def _units(self) -> dict[str, list[str]]:
        with self._everyone() as tables:
            return dict(tables.rows(_UNITS.format(self.today)))

    def under(self, name: str) -> set[str]:
        """The accounts under a unit or a Slurm account today."""
        own = {name, *self._units.get(name, ())}
        own |= {other for tree in self.below.values() for account in own for other in tree.get(account, ())}
        return own - {name}

    @cached_property
    def _allocations(self) -> list[tuple[dict[str, Any], set[str]]]:
        with self._everyone() as tables:
            found = tables.records(_ALLOCATIONS) if tables.has_rows("budgets") else []
        return [(row, {row["account"], *self.under(row["account"])}) for row in found]

    def allocations(self, accounts: Collection[str | None] | None) -> list[dict[str, Any]]:
        """Those that these accounts draw on, including those of units above them. None gives all."""
        return [row for row, own in self._allocations if accounts is None or not own.isdisjoint(accounts)]

    @cached_property
    def managed(self) -> dict[str, frozenset[str]]:
        """By user: the accounts and units that they lead, with all accounts under those."""
        leaders = {name: list(users) for name, users in self.settings.portal.managers.items()}
        for name, addresses in Contacts(self.site, self.catalogue).present(self.today).items():
            leaders.setdefault(name, []).extend(filter(None, map(self.user_of_address, addresses)))
        spellings, found = Spellings(self.catalogue.parts("usage_daily")), defaultdict[str, set[str]](set)
        for name, users in leaders.items():
            own = set(spellings.of(name) or [name])
            own = own.union(*map(self.under, {name, *own}))
            for user in users:
                found[user] |= own
        return {user: frozenset(accounts) for user, accounts in found.items()}

    def user_of_address(self, address: str) -> str | None:
        """An address at another domain is someone else, whatever stands before the @."""
        if user := self.names.user_with(address):
            return user
        local, _, domain = address.rpartition("@")
        own_domain = self.settings.portal.user_domain or (self.settings.mail.user_address or "").removeprefix(
            "{user}@"
        )
        return local if domain.lower() == own_domain.lower() else None


class SiteWatcher:
    """Loads the site again when a night is published or the settings change."""

    def __init__(self, root: Path) -> None:
        self._root, self._lock = root, threading.Lock()
        self._loaded: tuple[object, PublishedSite] | None = None

    def current(self) -> PublishedSite:
        site = Site(self._root)
        version = [_stamp(path) for path in (site.config_file, published_file(site))]
        with self._lock:
            if self._loaded is None or self._loaded[0] != version:
                self._loaded = version, PublishedSite(site)
            return self._loaded[1]


def _stamp(path: Path) -> tuple[int, int, int] | None:
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size
