"""The jobs that held a promised start at one moment, as qsched lists them."""

from datetime import datetime
from typing import Any, NamedTuple

from corehours.core.errors import ConfigError, CorehoursError
from corehours.core.site import Site
from corehours.store.views import open_published

# Job numbers are reused, so the owner is that of the job's run nearest in time.
_LISTING = """
    WITH promised AS (
        SELECT job_id, task_id, start_time AS promised_start, max(end_time) AS promised_end,
            sum(amount) FILTER (level = 'Q' AND resource = 'slots')::BIGINT AS slots,
            coalesce(sum(amount) FILTER (level = 'H' AND resource = 'h_vmem'),
                sum(amount) FILTER (level = 'Q' AND resource = 'h_vmem')) AS bytes
        FROM schedule_spans
        WHERE cluster = $cluster AND state = 'RESERVING' AND job_id != '0' AND $time BETWEEN first_seen
            AND last_seen
        GROUP BY ALL
    ), owners AS (
        SELECT job_id, arg_min(user_name, (abs(epoch(coalesce(submit_time, start_time)) - epoch($time)),
            run_id))
            AS user_name
        FROM job_runs SEMI JOIN promised USING (job_id)
        WHERE cluster = $cluster AND coalesce(finish_time >= $time - INTERVAL 1 DAY, true) GROUP BY job_id
    ), starts AS (
        SELECT job_id, task_id, promised_start, actual_start FROM job_promises
        WHERE cluster = $cluster AND $time BETWEEN first_seen AND last_seen
    )
    SELECT job_id, task_id, user_name, promised_start, promised_end, slots,
        bytes / nullif(slots, 0) / 2 ** 30 AS h_vmem_gb, actual_start
    FROM promised LEFT JOIN owners USING (job_id) LEFT JOIN starts USING (job_id, task_id, promised_start)
    ORDER BY promised_start, job_id::BIGINT, task_id
"""


class Listing(NamedTuple):
    # The scheduling run that the rows are from.
    time: datetime
    time_is_estimate: bool
    columns: list[str]
    rows: list[tuple[Any, ...]]


def promises_at(site: Site, cluster: str | None, moment: float | None) -> Listing:
    """Uses the last scheduling run at or before the moment. With no moment, it uses the last complete run."""
    with open_published(site) as connection:
        connection.execute("SET TimeZone = ?", [site.settings.timezone])
        known = dict(
            connection.execute("SELECT cluster, min(time) FROM schedule_intervals GROUP BY 1").fetchall()
        )
        if cluster is None and len(known) > 1:
            raise ConfigError(f"name one of {', '.join(sorted(known))} with --cluster")
        name = cluster or next(iter(known), None)
        if name not in known:
            raise CorehoursError(
                f"no schedule file has been read{f' for cluster {name}' if name else ''}; Grid Engine writes "
                "one when its scheduler's params have MONITOR=1"
            )
        run = connection.execute(
            """
            SELECT time, time_is_estimate FROM schedule_intervals
            WHERE cluster = $cluster AND coalesce(epoch(time) < $moment + 0.001, true)
            ORDER BY $moment IS NULL AND is_complete DESC, time DESC LIMIT 1
            """,
            {"cluster": name, "moment": moment},
        ).fetchone()
        if run is None:
            raise CorehoursError(
                f"the schedule of cluster {name} begins later, at {known[name].isoformat()}; change --at"
            )
        result = connection.execute(_LISTING, {"cluster": name, "time": run[0]})
        return Listing(run[0], run[1], [column[0] for column in result.description], result.fetchall())
