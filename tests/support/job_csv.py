"""Small job CSVs."""

import csv
import io

from corehours.accounting.jobs.direct import merge_readings, read_file
from corehours.core.settings.reading import ReadingSettings

JOB = {
    "job_id": "1",
    "num_cores": "4",
    "max_mem_gb": "7.5",
    "num_hosts": "1",
    "submit_time": "2026-03-14T09:00:00",
    "start_time": "2026-03-14T10:00:00",
    "finish_time": "2026-03-14T11:30:00",
}
HEADER, ROW = ",".join(JOB), ",".join(JOB.values())


def csv_of(*changes, delimiter=","):
    """One row for each dict of changes to JOB, numbered from 1."""
    rows = [JOB | {"job_id": number} | change for number, change in enumerate(changes, 1)]
    text = io.StringIO()
    names = list(dict.fromkeys(name for row in rows for name in row))
    writer = csv.DictWriter(text, names, delimiter=delimiter, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def saved(folder, content, name="jobs.csv"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


def parsed(path, timezone="UTC", limits=None, **settings):
    """Without the range checks, which cost more than the reading."""
    return read_file(path, timezone, ReadingSettings(**settings), limits, validate=False)


def job_runs(*paths):
    return merge_readings([parsed(path) for path in paths])


def content(table):
    """The rows, without what tells where they were read."""
    about_origin = {"source_file", "source_line", "run_id", "cluster", "month"}
    return sorted(
        table.select([n for n in table.column_names if n not in about_origin]).to_pylist(), key=repr
    )
