"""The Standard Workload Format."""

from corehours.readers.traits import Traits

TRAITS = Traits(is_trace=True)
