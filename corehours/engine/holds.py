"""Keeps a month as it was last published when its new rows must not be. Everything else goes on."""

from collections.abc import Iterator

from corehours.engine.state import Hold, State, is_present
from corehours.engine.step import Step
from corehours.engine.validation.tables import Validations
from corehours.store.catalogue import load_published


def unmet_critical_rules(step: Step, state: State, validations: Validations) -> Iterator[Hold]:
    for table in step.tables:
        for result in validations.results(state.parts(table)):
            for unmet in result.unmet:
                if unmet.is_critical:
                    reason = f"{unmet.describe(table)}. Correct the input files or the rule, and run again"
                    yield Hold(step.name, table, result.month, reason)


def hold_back(state: State, holds: list[Hold]) -> None:
    """Stages the published files again, so that later months are built on what readers will see."""
    state.holds += holds
    state.staged.notes["held"] = [list(hold) for hold in state.holds]
    published = load_published(state.site).outputs
    for step, staged in state.staged.outputs.items():
        kept = {key: output for key, output in staged.items() if not state.is_held(step, key)}
        for key, output in published.get(step, {}).items():
            if state.is_held(step, key) and all(map(is_present, output.parts)):
                kept[key] = output
        state.staged.outputs[step] = kept
