"""Prints the outcomes of `corehours replay`."""

from typing import Any

from corehours.cli.output import Format, print_exactly, print_table, say
from corehours.core.cells import printable
from corehours.core.words import counted, duration, durations

# --format table shows only these figures. CSV and JSON have every column.
_MAIN_FIGURES = ("mean_wait_seconds", "mean_bounded_slowdown", "cost")
_SLURMS_FIGURES = (
    *("mean_wait_seconds", "lowest_mean_wait_seconds", "highest_mean_wait_seconds"),
    *("baseline_mean_wait_seconds", "recorded_mean_wait_seconds", "utilization", "cost", "baseline_cost"),
)
_BAR_WIDTH = 30


def _named(by: str) -> str:
    return "user_name" if by == "user" else by


def print_figures(outcomes: list[Any], by: str | None, output: Format) -> None:
    from corehours.replay.outcome import table_of

    if by is None:
        summaries = [outcome.summary() for outcome in outcomes]
        table = table_of("replay_results", summaries)
        table = table.drop_columns(["notes", "error"])
    else:
        table = table_of("replay_groups", [row for outcome in outcomes for row in outcome.by_group(by)])
        table = table.drop_columns("grouped_by").rename_columns({"group_value": _named(by)})
    table = table.drop_columns(["cluster", "replay"])
    if output != Format.table:
        return print_table(table, output)
    slowdowns = (f"{prefix}mean_bounded_slowdown" for prefix in ("recorded_", "baseline_", ""))
    spare = [*slowdowns, "recorded_cost", "utilization", "recorded_mean_wait_seconds"]
    if all(outcome.policy == "slurm" for outcome in outcomes):
        spare = ["policy", "cores", *spare]
    print_table(_main_columns(table), output, spare)
    if by is None:
        rows = (summary | row for summary, row in zip(summaries, table.to_pylist(), strict=True))
        for change in filter(None, map(_change_in_waits, rows)):
            say(change)
    return None


def _main_columns(table: Any) -> Any:
    names = table.column_names
    *keys, jobs = names[: names.index("jobs") + 1]
    counts = [jobs, "never_started"] if any(table["never_started"].to_pylist()) else [jobs]
    figures = [name for name in names if name.endswith(_MAIN_FIGURES) or name == "utilization"]
    figures = [name for name in figures if "est_" not in name]
    optional = ["what_if", "nodes", "gpus"]
    if set(table["policy"].to_pylist()) == {"slurm"}:
        figures = list(_SLURMS_FIGURES)
    shown = [keys[0], *(name for name in optional if name in names), *keys[1:], *counts, *figures]
    optional += [name for name in figures if "cost" in name or "est_" in name]
    return table.select(
        [name for name in shown if name not in optional or table[name].null_count < len(table)]
    )


def _change_in_waits(row: dict[str, Any]) -> str | None:
    wait, baseline = row["mean_wait_seconds"], row["baseline_mean_wait_seconds"]
    if wait is None or not baseline or wait == baseline:
        return None
    change = row["what_if"] or f"{row['policy']} on {row['cores']:,} cores"
    now, before = durations(wait, baseline) if row["what_if"] else map(duration, (wait, baseline))
    sentence = (
        f"With {change} the mean wait is {now}, against the baseline's {before} ({wait / baseline - 1:+.0%})."
    )
    low, high = row["baseline_lowest_mean_wait_seconds"], row["baseline_highest_mean_wait_seconds"]
    if row.get("shut_out"):
        sentence += f" Both figures leave out {counted(row['shut_out'], 'job')} that could no longer run."
    elif low is not None and low <= wait <= high:
        sentence += " That is within the baseline's own range, so it may be chance."
    return sentence


def print_causes(outcomes: list[Any], by: str | None, output: Format) -> None:
    from corehours.replay.outcome import table_of

    table = table_of("replay_waits", [row for outcome in outcomes for row in outcome.waits_by_cause(by)])
    table = table.rename_columns({"queue": _named(by)}) if by else table.drop_columns("queue")
    unused = ["cluster", "replay"]
    if output == Format.table:
        unused += ["policy", "cores"]
        unused += [] if any(outcome.what_if for outcome in outcomes) else ["what_if", "baseline_wait_hours"]
    print_table(table.drop_columns(unused), output)


def print_bars(rows: list[dict[str, Any]]) -> None:
    from corehours.outputs.report.what_ifs import label_of

    labels = [printable(label_of(row)) for row in rows]
    waits = [row.get("mean_wait_seconds") for row in rows]
    longest = max(filter(None, waits), default=1)
    print_exactly("\nMean wait\n")
    for label, wait, text in zip(labels, waits, durations(*waits), strict=True):
        bar = "#" * round(_BAR_WIDTH * (wait or 0) / longest)
        print_exactly(f"{label:{max(map(len, labels))}}  {bar:{_BAR_WIDTH}}  {text}\n")
