"""The report's sections, in order. Each is a module whose `section(scope)` gives a Section, or None."""

from corehours.outputs.report.sections import (
    budgets,
    completeness,
    cost,
    efficiency,
    promises,
    reservations,
    shares,
    usage,
    utilization,
    waits,
)

SECTIONS = (
    utilization,
    usage,
    waits,
    efficiency,
    shares,
    reservations,
    promises,
    cost,
    budgets,
    completeness,
)
