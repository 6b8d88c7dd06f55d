"""Says how far the baseline is from the record, which is how far a what-if can be trusted."""

from collections.abc import Iterator
from typing import Any

from corehours.core.words import counted, durations, listed, name

# The baseline is far off if it misses the record by its own range, by this fraction and by these seconds.
_FAR_FRACTION, _FAR_SECONDS = 0.25, 15
_MOST_PARTITIONS = 20
# Against a recorded wait of almost nothing, a percentage says little.
_LARGEST_ERROR_SHOWN = 10


def _is_far(row: dict[str, Any]) -> bool:
    wait, recorded = row["mean_wait_seconds"], row["recorded_mean_wait_seconds"]
    low, high = row["lowest_mean_wait_seconds"], row["highest_mean_wait_seconds"]
    is_in_range = low is not None and low <= recorded <= high
    return not is_in_range and abs(wait - recorded) > max(_FAR_FRACTION * recorded, _FAR_SECONDS)


def _against_record(row: dict[str, Any]) -> str:
    names = (f"{prefix}mean_wait_seconds" for prefix in ("", "recorded_", "lowest_", "highest_"))
    wait, recorded, low, high = durations(*map(row.get, names))
    spread = "" if row["lowest_mean_wait_seconds"] is None else f" ({low} to {high})"
    error = row.get("baseline_error")
    error = "" if error is None or error > _LARGEST_ERROR_SHOWN else f", an error of {error:+.0%}"
    return f"{wait}{spread} against the recorded {recorded}{error}"


def baseline_against_record(overall: dict[str, Any], by_queue: list[dict[str, Any]]) -> Iterator[str]:
    """Both are rows of the baseline's own outcome."""
    if overall.get("recorded_mean_wait_seconds") is None:
        yield "The records give no waits, so the baseline cannot be checked. Add Submit to sacct's columns."
        return
    queues = [row for row in by_queue if row.get("recorded_mean_wait_seconds") is not None]
    far = [name(row["group_value"]) for row in queues if _is_far(row)]
    if _is_far(overall) or far:
        where = "" if _is_far(overall) else f" in {listed(far)}"
        yield (
            f"The baseline is far from the record{where}, so do not take these waits for forecasts. "
            "The assumptions below say what the model lacks."
        )
    yield f"The baseline's mean wait is {_against_record(overall)}."
    if len(queues) > 1:
        for row in sorted(queues, key=lambda row: -row["jobs"])[:_MOST_PARTITIONS]:
            yield f"  {name(row['group_value'])}, {counted(row['jobs'], 'job')}: {_against_record(row)}."
    if overall["lowest_mean_wait_seconds"] is not None:
        yield (
            f"The ranges are those of {overall['repeats']} replays with slightly different arrival times. "
            "The figures are from the most typical one."
        )
