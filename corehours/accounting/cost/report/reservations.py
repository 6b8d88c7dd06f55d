"""What idle reserved time would cost within a study's window."""

from corehours.accounting.cost.idle_costs import KNOWN_COST, PRICED_HOURS
from corehours.accounting.cost.report.study import CostStudy, Row
from corehours.core.words import counted

RESERVATION_COLUMNS = (
    *("scenario", "cluster", "reservation_id", "name", "idle_core_hours"),
    *("own_cost", "cloud_cost", "idle_gpu_hours"),
)
_HOURS = f"""(
    FROM {PRICED_HOURS}
    WHERE cluster = coalesce($cluster, cluster) AND epoch(hour) >= $start AND epoch(hour) < $end
)"""
_SUMS = f"""
    sum(idle_core_hours) AS idle_core_hours, sum(idle_core_hours) * $own_rate::DOUBLE AS own_cost,
    sum(idle_gpu_hours) AS idle_gpu_hours, {KNOWN_COST} AS cloud_cost
"""


def idle_totals(study: CostStudy) -> Row:
    return _sums(study, f"SELECT {_SUMS} FROM {_HOURS}")[0]


def reservation_rows(study: CostStudy) -> list[Row]:
    return _sums(
        study,
        f"""SELECT sums.*, name
        FROM (
            SELECT cluster, reservation_id, generation, {_SUMS} FROM {_HOURS}
            GROUP BY cluster, reservation_id, generation
        ) AS sums JOIN reservations USING (cluster, reservation_id, generation)
        WHERE idle_core_hours > 0 OR idle_gpu_hours > 0
        ORDER BY idle_core_hours DESC, cluster, reservation_id, generation""",
    )


def _sums(study: CostStudy, sql: str) -> list[Row]:
    """Runs a query on the priced hours, and warns of the occurrences that its cost does not cover."""
    study.connection.register("reservation_rates", study.reservation_rates)
    unknown = (
        f"SELECT DISTINCT cluster, reservation_id, generation, occurrence FROM {_HOURS} WHERE cost IS NULL"
    )
    if count := study.query(unknown).num_rows:
        study.warnings.append(
            f"the cloud cost of idle time is incomplete for {counted(count, 'reservation occurrence')}; "
            "`status` in the table reservation_costs says why"
        )
    return list(study.query(sql, own_rate=study.scenario.on_premises_core_hour).to_pylist())
