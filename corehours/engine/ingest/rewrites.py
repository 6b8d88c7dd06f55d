"""Tells a table of jobs that was corrected in place from the next export under the same name."""

import shlex
from collections.abc import Iterator

from corehours.core.database import connect
from corehours.engine.ingest.archive import Arrival
from corehours.readers.registry import readers
from corehours.schemas import contract
from corehours.store.parquet import attach_parts
from corehours.store.readings import Reading

_CONTENT = ", ".join(name for name in contract("job_records").names if name != "source_line")
_IN_PERIOD = " AND ".join(
    f"({time} IS NULL OR {time} BETWEEN (SELECT min({time}) FROM new) AND (SELECT max({time}) FROM new))"
    for time in ("submit_time", "start_time", "finish_time")
)
_CHANGED_OR_GONE = f"""
    WITH new AS (FROM job_records WHERE document = $new), missing AS (
        SELECT {_CONTENT} FROM job_records WHERE document = $old AND finish_time IS NOT NULL
        EXCEPT SELECT {_CONTENT} FROM new
    )
    SELECT min(job_id) FROM missing WHERE ({_IN_PERIOD}) OR EXISTS (
        FROM new WHERE new.job_id = missing.job_id AND new.task_id IS NOT DISTINCT FROM missing.task_id
            -- A job that was requeued has another run, which is no change to the first.
            AND NOT coalesce(
                (new.submit_time = missing.submit_time OR missing.state = 'requeued')
                AND coalesce(new.start_time, 'infinity') >= missing.finish_time, false)
    )
"""


def correction_warnings(arrivals: list[Arrival], readings: dict[int, Reading]) -> Iterator[str]:
    """Both versions count, and only the user can say that the earlier one should not."""
    present = {(a.document.cluster, a.document.sha256) for a in arrivals if a.document}
    for arrival in arrivals:
        path, new, old = arrival.found.path, arrival.document, arrival.replaces
        if not new or not old or (old.cluster, old.sha256) in present:
            continue
        if new.id not in readings or old.id not in readings or not readers()[new.format].input_contract:
            continue
        parts = [part for n in (old.id, new.id) for part in readings[n].parts if part.table == "job_records"]
        if not parts:
            continue
        with connect() as connection:
            attach_parts(connection, "job_records", parts)
            ((job,),) = connection.execute(_CHANGED_OR_GONE, {"old": old.id, "new": new.id}).fetchall()
        if job is not None:
            yield (
                f"{path}: it was rewritten, and job {job} has changed or gone. Its earlier version still "
                f"counts too; if you corrected it, use `corehours forget --earlier {shlex.quote(path)}`"
            )
