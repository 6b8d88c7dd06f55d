"""What the job CSV needs beyond `readers.tables`: speed, growing and joined files, and the rules for jobs."""

from corehours.readers.tables.header import Header
from corehours.schemas import contract

CONTRACT = contract("job_csv")


def is_exported(header: Header) -> bool:
    """Whether `export jobs` wrote the file, so that all of its quotes and blanks are meant."""
    return "unknown_columns" in header.positions
