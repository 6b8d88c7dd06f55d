"""How far the figures can be trusted."""

from datetime import timedelta

from corehours.accounting.jobs.gaps import find_gaps
from corehours.accounting.metrics.summaries import counted_runs
from corehours.accounting.metrics.viewer import ViewerTables
from corehours.core import words
from corehours.core.database import literal
from corehours.outputs.report import plots
from corehours.outputs.report.model import ClusterRecords, Plot, ReportSection, Scope, Table

TITLE = "How complete the data is"
_FIELDS = {
    "User": "user_name",
    "Account": "account",
    "Cores": "num_cores",
    "Eligible time": "eligible_time",
    "Time limit": "time_limit_seconds",
    "CPU time": "cpu_seconds",
    "Memory allocated": "max_mem_gb",
    "Peak memory": "peak_mem_gb",
    "GPUs": "num_gpus",
}
_COUNTS = ("Files read", "Files refused", "Records", "Kept", "Duplicates", "Skipped by a rule", "Rejected")


def cluster_records(everyone: ViewerTables, cluster: str) -> ClusterRecords:
    """These name nobody, so a group's report has them too. The tables are those of this cluster alone."""
    (counts,) = everyone.rows(f"""
        SELECT count(*) FILTER (status = 'read'), count(*) FILTER (status = 'refused'),
            sum(records), sum(kept), sum(duplicate), sum(skipped), sum(rejected)
        FROM input_files WHERE cluster = {literal(cluster)}
    """)
    ends = counted_runs(everyone.catalogue, "end_summaries")
    gaps = find_gaps(everyone.using("job_runs"), ends, everyone.zone)
    return ClusterRecords(list(gaps), [count or 0 for count in counts])


def section(scope: Scope) -> ReportSection:
    result = ReportSection(TITLE)
    summarised = scope.tables.catalogue if scope.tables.viewer.sees_all else None
    counts = ", ".join(f"sum({column})" for column in ("runs", *_FIELDS.values()))
    runs, *known = scope.row(
        f"SELECT {counts} FROM {counted_runs(summarised, 'field_summaries', scope.instants)}"
    )
    if runs:
        series = {"Known": [100 * count / runs for count in known]}
        figure = plots.ranking(list(_FIELDS), series, "Runs for which it is known (%)", range=[0, 100])
        result.plots = [Plot("What the records give", figure, 3)]
    else:
        result.missing = "No run started in these days. `corehours status` shows what was read."
    if (records_of_all := scope.records) is None:
        return result
    gaps = [
        words.days(first, last + timedelta(days=1))
        for first, last in records_of_all.gaps
        if first < scope.end and last >= scope.first
    ]
    if gaps:
        more = f", and {len(gaps) - 3} more" if len(gaps) > 3 else ""
        result.cautions.append(
            f"Records may be missing for days on which no job ended: {', '.join(gaps[:3])}{more}."
        )
    read, refused, records, *_, rejected = numbers = records_of_all.counts
    if records:
        result.note = f"In all, {words.counted(read, 'file')} gave {words.counted(records, 'record')}. "
        result.note += f"{rejected:,} of them could not be read." if rejected else "All could be read."
    if refused or rejected > records / 100:
        result.cautions.append(
            f"{words.counted(refused, 'file')} and {words.counted(rejected, 'record')} could not "
            "be read, so usage may be higher than shown."
        )
    rows = [(name, f"{number:,}") for name, number in zip(_COUNTS, numbers, strict=True)]
    result.tables = [Table("What was read", ("What", "Count"), rows)]
    return result
