"""Chooses one of several records of the same run, and finds those that disagree with nothing to decide."""

from collections.abc import Sequence

import duckdb
import pyarrow as pa

from corehours.core.words import counted, listed
from corehours.schemas import contract
from corehours.store.catalogue import Catalogue
from corehours.store.parquet import read_parts

CONTENT = [name for name in contract("job_records").names if name != "source_line"]
COLUMNS = ", ".join([*CONTENT, "source_line", "document", "record"])
UNFINISHED = "state IN ('pending', 'running', 'suspended')"
# What can be renamed in the scheduler's database after a run has ended.
_NAMES = ("account", "account_string", "user_name", "project", "group_name", "department", "queue", "qos")
# These have no say in which record wins, so that keeping a column can never change a bill.
_EXTRAS = (
    *("application", "job_group", "license_project", "further_columns", "num_tasks"),
    *("jobstats_cpu_efficiency", "jobstats_memory_efficiency", "host_peak_mem_gb", "steps_out_of_memory"),
    *("gpu_efficiency", "gpu_memory_efficiency", "gpu_source", "gpu_peak_utilization", "gpu_peak_mem_gb"),
    *("metered_kwh", "energy_meter", "requested_resources"),
)
# These have no say either, but must stay with their record.
_NOTES = ("peak_mem_basis", "usage_is_estimate", "scheduler_server")
_RANKED = [name for name in CONTENT if name not in (*_EXTRAS, *_NOTES)]
# An erasure drops or changes these, and the same record must win after it.
_PERSONAL = (*_NAMES, "job_name", "reservation_name", "scheduler_state")
FIGURES_HASH = f"hash({', '.join(name for name in _RANKED if name not in _PERSONAL)})"
_CONTENT_HASH = f"hash({', '.join(_RANKED)})"


def choose_winners(connection: duckdb.DuckDBPyConnection, run_key: Sequence[str]) -> None:
    """Makes the table `winners`, with one of the view `rivals`' records for each value of the key."""
    key = ", ".join(f"{part} AS key_{number}" for number, part in enumerate(run_key))
    keys = ", ".join(f"key_{number}" for number in range(len(run_key)))
    # Overlapping dumps mostly repeat a record exactly, and then only its file is to be chosen.
    connection.execute(f"""
        CREATE TEMP VIEW keyed AS
            SELECT *, {_CONTENT_HASH} AS content, {key} FROM rivals JOIN origins USING (document);
        CREATE TEMP TABLE contests AS
            SELECT {keys}, row_number() OVER () AS run, min(content) != max(content) AS is_disputed,
                arg_min(record, (-rank, document, record)) AS first_record
            FROM keyed GROUP BY {keys};
        CREATE TEMP TABLE winners AS
            SELECT {COLUMNS} FROM keyed a SEMI JOIN (FROM contests WHERE NOT is_disputed) b
                ON a.record = b.first_record AND {_same_key(run_key)};
        CREATE TEMP TABLE disputed AS
            SELECT {", ".join(f"a.{name}" for name in COLUMNS.split(", "))}, rank, content, run
            FROM keyed a JOIN (FROM contests WHERE is_disputed) b ON {_same_key(run_key)}
    """)
    _settle_disputes(connection)
    _gather_extras(connection, run_key)


def _gather_extras(connection: duckdb.DuckDBPyConnection, run_key: Sequence[str]) -> None:
    """Each comes from the latest of a run's records that has it, since other files may lack it."""
    counts = ", ".join(f"count({name})" for name in (*_EXTRAS, "peak_mem_basis"))
    ((*found, bases),) = connection.execute(f"SELECT {counts} FROM rivals").fetchall()
    keys = ", ".join(f"key_{number}" for number in range(len(run_key)))
    same_run = " AND ".join(f"({part}) IS NOT DISTINCT FROM key_{n}" for n, part in enumerate(run_key))
    if names := [name for name, count in zip(_EXTRAS, found, strict=True) if count]:
        connection.execute(f"""
            UPDATE winners SET {", ".join(f"{name} = latest.{name}" for name in names)}
            FROM (
                SELECT {keys}, {", ".join(map(_latest, names))} FROM keyed
                WHERE {" OR ".join(f"{name} NOT NULL" for name in names)} GROUP BY {keys}
            ) latest WHERE {same_run}
        """)
    if bases:
        # Where records agree on the peak, the one that is surest of it counts: total sorts last.
        connection.execute(f"""
            UPDATE winners SET peak_mem_basis = surest FROM (
                SELECT {keys}, peak_mem_gb AS peak, max(peak_mem_basis) AS surest FROM keyed GROUP BY ALL
            ) WHERE {same_run} AND peak_mem_gb = peak AND peak_mem_basis IS DISTINCT FROM surest
        """)


def _latest(name: str) -> str:
    order = f"NOT {UNFINISHED}, rank, source_line, {name}"
    if name != "further_columns":
        return f"arg_max({name}, ({order})) AS {name}"
    values = f"list({name} ORDER BY {order}) FILTER ({name} NOT NULL)"
    return f"list_reduce({values}, lambda old, new: json_merge_patch(old, new)::VARCHAR) AS {name}"


def _same_key(run_key: Sequence[str]) -> str:
    return " AND ".join(f"a.key_{n} IS NOT DISTINCT FROM b.key_{n}" for n in range(len(run_key)))


def _settle_disputes(connection: duckdb.DuckDBPyConnection) -> None:
    fullness = " + ".join(f"({name} IS NOT NULL)::INT" for name in _RANKED if name != "job_name")
    names = ", ".join(_NAMES)
    # sacct marks a name that it cut short with a plus sign.
    latest_names = ", ".join(
        f"arg_max(a.{name}, (a.rank, a.last_line)) FILTER (a.{name} NOT LIKE '%+') AS {name}"
        for name in _NAMES
    )
    renamed = ", ".join(f"coalesce(n.{name}, a.{name}) AS {name}" for name in _NAMES)
    connection.execute(f"""
        -- The records in which the run has got furthest, from the best kind of source.
        CREATE TEMP TABLE candidates AS
            SELECT *, max(source_line) OVER (PARTITION BY run, document, content) AS last_line FROM (
                SELECT rowid AS place, run, record, document, rank, source_line, content, {names},
                    {fullness} AS fullness, {FIGURES_HASH} AS figures, job_name
                FROM disputed QUALIFY rank() OVER (
                    PARTITION BY run ORDER BY {UNFINISHED}, start_time IS NULL,
                        CASE WHEN {UNFINISHED} THEN run_seconds + coalesce(suspended_seconds, 0) END DESC,
                        coalesce(authority, 0) DESC, coalesce(time_is_ambiguous, false)
                ) = 1
            );

        -- In one file the later line wins. Between files of one age the names decide, so that all of an
        -- account's runs go the same way.
        CREATE TEMP TABLE chosen AS
            FROM (
                FROM candidates QUALIFY row_number() OVER (
                    PARTITION BY run, document
                    ORDER BY fullness DESC, last_line DESC, figures, content, record
                ) = 1
            )
            QUALIFY row_number() OVER (
                PARTITION BY run ORDER BY fullness DESC, rank DESC, {names}, figures, content, document
            ) = 1;

        -- A later record that lost for having fewer fields still has the present names.
        CREATE TEMP TABLE present_names AS
            SELECT run, {latest_names} FROM candidates a JOIN chosen b USING (run)
            WHERE a.rank > b.rank OR (a.document = b.document AND a.last_line > b.last_line)
            GROUP BY run;

        CREATE TEMP TABLE job_names AS
            SELECT run, arg_max(job_name, (fullness, rank, job_name)) AS known FROM candidates GROUP BY run;

        INSERT INTO winners SELECT {COLUMNS} FROM (
            SELECT a.* REPLACE ({renamed}, coalesce(a.job_name, known) AS job_name)
            FROM disputed a LEFT JOIN present_names n USING (run) JOIN job_names USING (run)
            WHERE a.rowid IN (SELECT place FROM chosen)
        )
    """)


def disagreements(connection: duckdb.DuckDBPyConnection, below_record: int) -> pa.Table:
    """The rows of `merge_disagreements`, after `choose_winners`."""
    # A fuller record rightly wins with its figures, which may be more exact, but not with other names.
    differing = ", ".join(
        f"CASE WHEN r.{name} != w.{name} AND {'true' if name in _NAMES else 'a.fullness = b.fullness'} "
        f"THEN '{name}' END"
        for name in _RANKED
    )
    return connection.execute(
        f"""
        WITH undecided AS (
            SELECT DISTINCT a.run, b.document, a.document AS other, w.job_id,
                list_filter([{differing}], lambda name: name IS NOT NULL) AS names
            FROM (FROM candidates QUALIFY rank = max(rank) OVER (PARTITION BY run)) a
            JOIN chosen b USING (run)
            JOIN disputed r ON r.rowid = a.place JOIN disputed w ON w.rowid = b.place
            WHERE a.content != b.content AND a.rank = b.rank AND w.state != 'pending' AND b.record < ?
        )
        SELECT o.path AS source_file, p.path AS other_file,
            count(DISTINCT run) AS runs, min(job_id) AS job_id,
            array_to_string(list_sort(list_distinct(flatten(list(names)))), ', ') AS columns
        FROM undecided u JOIN origins o USING (document) JOIN origins p ON p.document = u.other
        WHERE len(names) > 0 GROUP BY ALL ORDER BY ALL
        """,
        [below_record],
    ).to_arrow_table()


def disagreement_warnings(tables: Catalogue) -> list[str]:
    return describe_disagreements(read_parts("merge_disagreements", tables.parts("merge_disagreements")))


def describe_disagreements(found: pa.Table) -> list[str]:
    by_files: dict[tuple[str, str], list[dict[str, str]]] = {}
    for row in found.to_pylist():
        by_files.setdefault((row["source_file"], row["other_file"]), []).append(row)
    warnings = []
    for (used, other), rows in by_files.items():
        columns = listed(sorted({name for row in rows for name in row["columns"].split(", ")}))
        runs = counted(sum(int(row["runs"]) for row in rows), "run")
        what = f"{columns} of {runs}, such as job {rows[0]['job_id']}"
        warnings.append(
            f"{used}: its records differ in the {what}; the later line counts. No action is needed"
            if used == other
            else f"{used} and {other} differ in the {what}, and nothing tells which was written later. The "
            "first counts. Put the date into the later file's name, or `forget` the earlier file"
        )
    return warnings
