"""Rejections, warnings and limits for readers that hold their records as columns."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from corehours.core.errors import limit_error
from corehours.readers.base import Batch
from corehours.schemas.arrow import conform


def reject_faulty(
    batch: Batch, faults: Mapping[str, np.ndarray], lines: np.ndarray, texts: Sequence[str] | None = None
) -> np.ndarray:
    """Rejects each record for the first of its faults. Returns the mask of the others."""
    keep = np.ones(len(lines), bool)
    for reason, is_faulty in faults.items():
        for row in np.flatnonzero(is_faulty & keep):
            batch.reject(lines[row], reason, texts[int(row)] if texts else None)
        keep &= ~is_faulty
    return keep


def keep_jobs_where(batch: Batch, columns: Mapping[str, Any], keep: np.ndarray) -> None:
    table = conform("job_records", columns)
    batch.keep("job_records", table if keep.all() else table.filter(keep))


def warn_where(batch: Batch, message: str, mask: np.ndarray, lines: np.ndarray) -> None:
    if mask.any():
        batch.warn(message, lines[mask][0], mask.sum())


def warn_unreadable(batch: Batch, name: str, mask: np.ndarray, lines: np.ndarray) -> None:
    warn_where(batch, f"{name} cannot be read and was left out. Check the value in the file", mask, lines)


def check_field_counts(counts: np.ndarray | int, most: int, lines: np.ndarray | int) -> None:
    if np.any(counts > most):
        line = np.atleast_1d(lines)[np.argmax(counts > most)]
        raise limit_error(f"the record has more than {most:,} fields", "max_fields", int(line))
