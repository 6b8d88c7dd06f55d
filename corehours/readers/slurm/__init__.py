"""Slurm: sacct as text and JSON, the jobcomp log, nodes and their events."""

from corehours.readers.traits import Traits

TRAITS = Traits(requeue_resets_submit=True, has_own_accounts=True, elapsed_is_exact=True)
