"""Slurm's Fair Tree algorithm."""

import numpy as np

from corehours.accounting.fairshare.layout import fraction
from corehours.accounting.fairshare.share_state import ShareState


class FairTree:
    """Ranks users by a depth-first walk that takes siblings by falling LevelFS, and users first on a tie.

    What does not depend on the usage is worked out once, since a replay ranks them every few minutes.
    """

    def __init__(self, state: ShareState) -> None:
        self._layout = layout = state.layout
        is_walked = state.is_present & ~layout.is_transparent & ~layout.is_unmapped
        is_walked[0] = False
        is_user = layout.is_user & is_walked
        nodes = np.flatnonzero(is_walked)
        self._nodes = nodes = nodes[np.lexsort((~is_user[nodes], layout.share_parent[nodes]))]
        self._users, self._users_within = np.flatnonzero(is_user), layout.roll_up(is_user).astype(np.int64)
        self._parents, self._shares = layout.share_parent[nodes], state.level_share[nodes]
        self._unused_factor = np.where((self._shares > 0) | layout.borrows[nodes], np.inf, 0)
        self._competes = (self._shares > 0) & ~layout.borrows[nodes]
        self._follows_sibling = np.diff(self._parents, prepend=-1) == 0
        self._first_sibling = np.searchsorted(self._parents, self._parents)
        self._levels = [(level, layout.share_parent[level]) for level in layout.levels]

    def figures(self, usage: np.ndarray) -> dict[str, np.ndarray]:
        size, users = self._layout.size, self._users
        used = fraction(usage[self._nodes], usage[self._parents])
        own = np.divide(self._shares, used, out=self._unused_factor.copy(), where=self._competes & (used > 0))
        order = self._siblings_in_order(own)
        nodes, in_order = self._nodes[order], own[order]

        within = self._users_within[nodes]
        before = np.cumsum(within) - within
        users_before, (is_tied, is_first) = np.zeros(size, np.int64), np.zeros((2, size), bool)
        users_before[nodes] = before - before[self._first_sibling]
        is_tied[nodes[1:]] = self._follows_sibling[1:] & (in_order[1:] == in_order[:-1])
        is_first[nodes] = ~self._follows_sibling
        for level, parents in self._levels:
            users_before[level] += users_before[parents]
            is_tied[level] |= is_first[level] & is_tied[parents]

        ranked = users[np.argsort(users_before[users])]
        # A user who is tied gets the same rank as the user before.
        places = np.maximum.accumulate(np.where(is_tied[ranked], 0, np.arange(len(users))))
        factor, level_factor = np.full((2, size), np.nan)
        factor[ranked] = (len(users) - places) / max(len(users), 1)
        level_factor[self._nodes] = own
        return {"factor": factor, "level_factor": level_factor}

    def _siblings_in_order(self, level_factor: np.ndarray) -> np.ndarray:
        """A stable sort by parent and falling factor. On whole numbers it takes a fraction of the time."""
        count = len(level_factor)
        ranks = np.unique(-level_factor, return_inverse=True)[1]
        return np.sort((self._first_sibling * count + ranks) * count + np.arange(count)) % max(count, 1)
