"""Joins the fragments of runs and removes duplicates. The order of arrival never affects the result."""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import duckdb
import pyarrow as pa

from corehours.accounting.jobs.choice import COLUMNS, CONTENT, UNFINISHED, choose_winners, disagreements
from corehours.accounting.jobs.every_row import choose_every_row
from corehours.accounting.jobs.origins import Origin
from corehours.accounting.organisation.aliases import Alias, attach_aliases, present_name
from corehours.core.database import identifier, literal
from corehours.readers.registry import assembler, traits_of
from corehours.readers.scheduler import Assembler
from corehours.schemas import contract
from corehours.schemas.arrow import arrow_schema

_BATCH_ROWS = 125_000
_FRAGMENT_ROWS = 100_000
_GROUPED_ROWS = 2_000_000
_WORKED_OUT = ("account", "account_string", "time_is_ambiguous", "run_seconds", "wait_seconds")
_COPIED = [
    name for name in CONTENT if name in (*contract("job_runs").names, "amounts") and name not in _WORKED_OUT
]
_ACCOUNT_COLUMNS = {
    None: "account",
    "account": "account_string",
    "project": "project",
    "group": "group_name",
    "department": "department",
    "user": "user_name",
    "queue": "queue",
    "qos": "qos",
}
_CLOCK_CHANGES = (0, 1800, 3600)


def _shift(time: str) -> str:
    return f"(epoch(b.{time}_time) - epoch(a.{time}_time))"


def _progress(record: str) -> str:
    return f"CASE WHEN {record}.{UNFINISHED} THEN coalesce({record}.run_seconds, -1) ELSE 'inf'::DOUBLE END"


@dataclass(frozen=True)
class MergeSettings:
    cluster: str
    scheduler: str
    account_field: str | None = None
    # The name that the cluster first had, if it was renamed. Its runs keep their ids.
    first_name: str | None = None
    # When the scheduler's version changes, its runs are merged again.
    scheduler_version: int = 1
    aliases: tuple[Alias, ...] = ()
    count_every_row: bool = False


class Merge:
    """Merges the connection's view `records`, which has job records plus `document` and a unique `record`."""

    def __init__(
        self,
        connection: duckdb.DuckDBPyConnection,
        settings: MergeSettings,
        origins: list[Origin],
        has_events: bool = True,
    ) -> None:
        self._connection, self._settings = connection, settings
        connection.register("origins", pa.Table.from_pylist([origin._asdict() for origin in origins]))
        self._start_key = "start_time"
        if traits_of(settings.scheduler).requeue_resets_submit:
            self._start_key = "CASE WHEN submit_time IS NULL THEN start_time END"
        self._is_contested = self._has_fragments = self._has_ordinals = False
        connection.execute("CREATE TEMP TABLE fragments (record BIGINT)")
        if has_events and (assemble := assembler(settings.scheduler)):
            self._assemble(assemble)
        else:
            connection.execute(f"CREATE TEMP VIEW whole AS SELECT {COLUMNS} FROM records")
        self._choose()

    def _assemble(self, assemble: Assembler) -> None:
        run = self._connection.execute
        run(f"""
            CREATE TEMP TABLE fragmented AS
                SELECT job_id, count(*) AS records FROM records
                GROUP BY job_id HAVING count(event) > 0;
            CREATE TEMP TABLE assembled AS SELECT {COLUMNS} FROM records LIMIT 0
        """)
        ((count,),) = run("SELECT coalesce(sum(records), 0) FROM fragmented").fetchall()
        # Assemble the jobs in batches, so that memory does not grow with the size of the month.
        rounds = math.ceil(count / _FRAGMENT_ROWS)
        for number in range(rounds):
            some: pa.Table = self._connection.sql(f"""
                SELECT {COLUMNS} FROM records
                SEMI JOIN (FROM fragmented WHERE hash(job_id) % {rounds} = {number}) USING (job_id)
                JOIN origins USING (document)
                QUALIFY row_number() OVER (
                    PARTITION BY {", ".join(CONTENT)} ORDER BY rank DESC, document, record
                ) = 1
                ORDER BY job_id, task_id, coalesce(event_time, finish_time, start_time, submit_time),
                    {", ".join(CONTENT)}
            """).to_arrow_table()
            if some.num_rows:
                self._connection.register("some_records", some)
                self._connection.register("some_runs", assemble(some))
                run("INSERT INTO fragments SELECT record FROM some_records WHERE event IS NOT NULL")
                run(f"INSERT INTO assembled SELECT {COLUMNS} FROM some_runs")
        whole = f"SELECT {COLUMNS} FROM records"
        if rounds:
            self._has_fragments = True
            whole += " ANTI JOIN fragmented USING (job_id) UNION ALL FROM assembled"
        run(f"CREATE TEMP VIEW whole AS {whole}")

    def _choose(self) -> None:
        same_task = "a.job_id = b.job_id AND a.task_id IS NOT DISTINCT FROM b.task_id"
        # Most runs have only one record, so only the others are ranked.
        ((count,),) = self._connection.execute("SELECT count(*) FROM records").fetchall()
        rounds = max(1, math.ceil(count / _GROUPED_ROWS))
        for number in range(rounds):
            self._connection.execute(f"""
                {"INSERT INTO contested" if number else "CREATE TEMP TABLE contested AS"}
                SELECT job_id, task_id FROM whole
                WHERE {f"hash(job_id, task_id) % {rounds} = {number}" if rounds > 1 else "true"}
                GROUP BY ALL HAVING count(*) > 1 OR count(task_range) > 0
            """)
        if not self._connection.execute("FROM contested LIMIT 1").fetchall():
            self._connection.execute("CREATE TEMP VIEW merged AS FROM whole")
            return
        self._connection.execute(
            f"CREATE TEMP VIEW rivals AS FROM whole a SEMI JOIN contested b ON {same_task}"
        )
        if self._settings.count_every_row:
            choose_every_row(self._connection)
            self._connection.execute(f"""
                CREATE TEMP VIEW merged AS
                    SELECT a.*, 1 AS ordinal FROM whole a ANTI JOIN contested b ON {same_task}
                    UNION ALL FROM winners
            """)
            self._has_ordinals = True
            return
        self._is_contested = True
        run_key = ("job_id", "task_id", "scheduler_server", "submit_time", self._start_key)
        choose_winners(self._connection, run_key)
        self._connection.execute(f"""
            -- A time in a repeated hour was read as the earlier instant, but another record may show that it
            -- was the later. Keep the record in which the run has got further, or else the later one.
            DELETE FROM winners WHERE rowid IN (
                SELECT CASE WHEN {_progress("a")} > {_progress("b")} THEN b.rowid ELSE a.rowid END
                FROM winners a JOIN winners b ON {same_task}
                WHERE a.time_is_ambiguous AND greatest({_shift("submit")}, {_shift("start")}) > 0
                    AND {_shift("submit")} IN {_CLOCK_CHANGES}
                    AND coalesce({_shift("start")}, 0) IN {_CLOCK_CHANGES}
                    AND coalesce({_shift("finish")}, 0) IN {_CLOCK_CHANGES}
            );
            -- Drop the record of a waiting job once there is one of its run.
            DELETE FROM winners a USING winners b
                WHERE {same_task} AND a.submit_time = b.submit_time
                    AND a.start_time IS NULL AND b.start_time IS NOT NULL
                    AND coalesce(a.scheduler_server = b.scheduler_server, true);
            -- Drop a record that names no server if another record of the run does.
            DELETE FROM winners a USING winners b
                WHERE {same_task} AND a.submit_time = b.submit_time
                    AND a.start_time IS NOT DISTINCT FROM b.start_time
                    AND a.scheduler_server IS NULL AND b.scheduler_server IS NOT NULL;
            -- Drop a record without a submit time if another record of the run has one.
            DELETE FROM winners a USING winners b
                WHERE {same_task} AND a.start_time = b.start_time
                    AND a.submit_time IS NULL AND b.submit_time IS NOT NULL;
            -- Drop a range of waiting tasks once its first task has a record of its own.
            DELETE FROM winners a USING records b
                WHERE a.task_range IS NOT NULL AND a.state = 'pending' AND a.job_id = b.job_id
                    AND a.submit_time = b.submit_time
                    AND try_cast(regexp_extract(a.task_range, '\\d+') AS BIGINT) = b.task_id;

            CREATE TEMP VIEW merged AS
                FROM whole a ANTI JOIN contested b ON {same_task} UNION ALL FROM winners
        """)

    def merge_counts(self, below_record: int = 2**62) -> pa.Table:
        """Returns the rows of `merge_counts` for the records whose number is below `below_record`."""
        if not (self._is_contested or self._has_fragments or self._has_ordinals):
            return arrow_schema("merge_counts").empty_table()
        return self._connection.execute(
            """
            -- One record may give a whole run and also fragments of others. It counts as that run.
            WITH further AS (
                SELECT record FROM (FROM records WHERE event IS NOT NULL)
                SEMI JOIN (FROM records WHERE event IS NULL) USING (document, source_line, job_id)
            )
            SELECT document, count(*) FILTER (f.record IS NULL) AS duplicate, count(f.record) AS joined
            FROM (
                SELECT document, record FROM records
                ANTI JOIN merged USING (record) ANTI JOIN further USING (record) WHERE record < ?
            ) r
            LEFT JOIN fragments f ON f.record = r.record
            GROUP BY document ORDER BY document
            """,
            [below_record],
        ).to_arrow_table()

    def disagreements(self, below_record: int = 2**62) -> pa.Table:
        if not self._is_contested:
            return arrow_schema("merge_disagreements").empty_table()
        return disagreements(self._connection, below_record)

    def _present_names(self, account: str, epoch: str) -> tuple[str, str]:
        """SQL for the user and the account."""
        if not self._settings.aliases:
            return "user_name", account
        attach_aliases(self._connection, self._settings.aliases)
        user = present_name("user", "merged.user_name", "$cluster", epoch)
        payer = user if self._settings.account_field == "user" else account
        return user, present_name("account", payer, "$cluster", epoch)

    def runs(
        self,
        span: tuple[float, float] = (-1e11, 1e11),
        filled: Collection[str] = CONTENT,
        kept: Collection[str] = (),
    ) -> Iterator[pa.RecordBatch]:
        """Yields the rows of `job_runs`, without `month`, whose start (or else submit) time is in `span`.

        They still have their records' `amounts`, which `Holdings` works out.
        Columns that are not in `filled` may be left out, because sorting empty columns takes time too.
        `kept` names the job CSV's further columns.
        """
        if self._has_fragments:
            (counts,) = self._connection.execute(
                f"SELECT {', '.join(f'count({name})' for name in _COPIED)} FROM assembled"
            ).fetchall()
            filled = {*filled, *(name for name, count in zip(_COPIED, counts, strict=True) if count)}
        copied = [name for name in _COPIED if name in filled and name != "user_name"]
        copied += [f"further_columns ->> {literal(name)} AS {identifier(name)}" for name in kept]
        key = ("task_id", "epoch_us(submit_time)", f"epoch_us({self._start_key})")
        key_text = ", ".join(f"coalesce({part}::VARCHAR, '')" for part in key)
        if self._has_ordinals:
            # The first keeps the id that it has without the setting.
            key_text += ", nullif(ordinal, 1)"
        has_own = traits_of(self._settings.scheduler).has_own_accounts
        named = "coalesce(account_string, account)" if has_own else "account_string"
        account = _ACCOUNT_COLUMNS[self._settings.account_field].replace("account_string", named)
        filed = "epoch_us(coalesce(start_time, submit_time, finish_time))"
        user, present_account = self._present_names(account, f"{filed} / 1e6")
        first, end = round(span[0] * 1e6), round(span[1] * 1e6)
        yield from self._connection.sql(
            f"""
            SELECT
                $cluster AS cluster,
                left(md5(concat_ws('|', $first_name, job_id, {key_text}, scheduler_server)), 16) AS run_id,
                {", ".join(copied)}, source_line,
                {user} AS user_name, merged.user_name AS scheduler_user,
                {present_account} AS account, {account} AS scheduler_account,
                {named} AS account_string,
                coalesce(time_is_ambiguous, false) AS time_is_ambiguous,
                CASE WHEN start_time IS NOT NULL THEN
                    coalesce(run_seconds, (epoch_us(finish_time) - epoch_us(start_time)) / 1e6)
                END AS run_seconds,
                CASE WHEN start_time IS NOT NULL THEN coalesce(wait_seconds,
                    CASE WHEN coalesce(eligible_time, submit_time) IS NOT NULL THEN greatest(0,
                        (epoch_us(start_time) - epoch_us(coalesce(eligible_time, submit_time))) / 1e6)
                    END)
                END AS wait_seconds,
                CASE WHEN start_time IS NOT NULL THEN coalesce(
                    epoch_us(finish_time) / 1e6,
                    epoch_us(start_time) / 1e6 + coalesce(run_seconds, 0) + coalesce(suspended_seconds, 0))
                END AS counted_until,
                origins.path AS source_file
            FROM merged JOIN origins USING (document)
            WHERE {filed} >= $first AND {filed} < $end
            ORDER BY {filed}, run_id
            """,
            params={
                "cluster": self._settings.cluster,
                "first_name": self._settings.first_name or self._settings.cluster,
                "first": first,
                "end": end,
            },
        ).to_arrow_reader(_BATCH_ROWS)
