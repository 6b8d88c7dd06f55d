"""The energy that Slurm read from the meters of a job's nodes."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.core.columns import first_known, flags, numbers
from corehours.readers.meters import JOULES_PER_KWH, metered
from corehours.readers.slurm.fields import Fields
from corehours.readers.slurm.timing import Timing
from corehours.readers.slurm.usage import JobSteps

# From here on, numbers stand for "no value", as 2**64 - 2 does.
_NO_VALUE = 2.0**63
_JOULES = r"^(?P<digits>\d+(?:\.\d+)?)(?P<suffix>[KMGTP]?)$"


def energy_columns(steps: JobSteps, jobs: Fields, when: Timing) -> dict[str, Any]:
    of_rows = _joules(steps.rows)
    joules = np.where(when.started & ~np.isnan(when.times.finish), of_rows[steps.is_own], np.nan)
    if np.isnan(joules).all():
        return {}

    def of_steps(pattern: str) -> np.ndarray:
        is_wanted = flags(pc.match_substring_regex(steps.rows.raw("jobid", "jobidraw"), pattern))
        return steps.total(np.where(is_wanted, of_rows, np.nan))

    # With no extern step, Slurm adds up the steps, although the script runs at the same time as the others.
    script, started = of_steps(r"\.batch$"), of_steps(r"\.\d+$")
    is_doubled = np.isnan(of_steps(r"\.extern$")) & (np.abs(script + started - joules) <= 1)
    jobs.warn(
        "Slurm counted a job's energy twice, for its batch step and for its other steps, so the larger "
        "of the two was used. PrologFlags=Contain in slurm.conf prevents this",
        is_doubled,
    )
    return metered(np.where(is_doubled, np.fmax(script, started), joules) / JOULES_PER_KWH, "nodes")


def _joules(rows: Fields) -> np.ndarray:
    choices = [rows.unknown]
    if rows.has("consumedenergyraw"):
        choices.append(numbers(rows.text("consumedenergyraw")))
    if flags(pc.match_substring(rows.raw("alloctres"), "energy=")).any():
        (digits,) = pc.extract_regex(rows.raw("alloctres"), r"(?:^|,)energy=(?P<joules>\d+)(?:,|$)").flatten()
        choices.append(numbers(digits))
    if rows.has("consumedenergy"):
        # Unlike those of memory, these suffixes are powers of 1000.
        digits, suffix = pc.extract_regex(rows.raw("consumedenergy"), _JOULES).flatten()
        choices.append(numbers(digits) * 1000 ** numbers(pc.index_in(suffix, pa.array(["", *"KMGTP"]))))
    return first_known(*(np.where((own > 0) & (own < _NO_VALUE), own, np.nan) for own in choices))
