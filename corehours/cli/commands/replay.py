from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from corehours.cli import options
from corehours.cli.app import app, option
from corehours.cli.output import Format, print_table, say
from corehours.cli.progress import TerminalProgress, working
from corehours.core.site import Site
from corehours.core.words import duration

# --format table shows only these figures. CSV and JSON have every column.
_MAIN_FIGURES = ("mean_wait_seconds", "mean_bounded_slowdown", "cost")
_POLICIES = options.completing("fcfs", "easy", "conservative", "fairshare")


Grouping = Literal["queue", "size", "account", "user"]


@app.command()
@working("Replaying")
def replay(
    context: typer.Context,
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="[FILE]...", help="Job records in any format that is read.")
    ] = None,
    cluster: Annotated[
        str | None, options.cluster("Replay this cluster of the site instead. Needed if it has several.")
    ] = None,
    policy: Annotated[
        list[str] | None,
        option(
            "P,...",
            "fcfs, easy (the default), conservative, fairshare, FILE.py or FILE.py:Class.",
            autocompletion=_POLICIES,
        ),
    ] = None,
    cleo_module: Annotated[
        list[Path] | None, option("FILE", "A Cleo scheduler module. It is code, and runs with your rights.")
    ] = None,
    cores: Annotated[
        list[str] | None,
        option("N,...", "Capacities, or changes such as +25% or -64. Default: the recorded one."),
    ] = None,
    by: Annotated[Grouping | None, typer.Option(help="One row for each of these.")] = None,
    baseline: Annotated[
        str | None, option("P", "The real scheduler's stand-in. Default: easy.", autocompletion=_POLICIES)
    ] = None,
    month: options.Month = None,
    first: options.From = None,
    last: options.To = None,
    take_out_reservations: Annotated[
        bool,
        typer.Option("--take-out-reservations", help="Take the cluster's reservations out of the capacity."),
    ] = False,
    reserve: Annotated[
        list[str] | None, option("START/END/CORES", "Try a further reservation; times in ISO 8601.")
    ] = None,
    missing_limit: Annotated[
        str | None, option("RULE", "For a job with no time limit: skip, run_time or a number of seconds.")
    ] = None,
    half_life: Annotated[
        str | None, option("DURATION", "For fairshare, such as 14d. Default: the cluster's.")
    ] = None,
    scenario: Annotated[str | None, option("NAME", "Price the schedules with this cost scenario.")] = None,
    cleo_config: Annotated[Path | None, option("FILE", "Users' limits and [mod], as in cleo.conf.")] = None,
    cleo_queue: Annotated[str | None, option("NAME", "The queue's name in that file. Default: main.")] = None,
    cleo_dialect: Annotated[
        str | None, option("code|guide", "Follow Cleo's code, or its module guide, where they differ.")
    ] = None,
    cleo_timeout: Annotated[float | None, option("SECONDS", "The time for one call of a module.")] = None,
    cores_per_node: Annotated[int | None, option("N", "The size of the nodes that a module sees.")] = None,
    log: Annotated[Path | None, option("FILE", "Write what modules and classes log to this file.")] = None,
    jobs_out: Annotated[Path | None, option("FILE", "Write each job's start and wait as CSV.")] = None,
    timezone: Annotated[str | None, option("ZONE", "The zone of local times in FILE. Default: UTC.")] = None,
    site: options.BuiltSite = None,
    output: options.OutputFormat = Format.table,
) -> None:
    """Replay recorded jobs under another policy or capacity.

    Each policy and capacity gives one row. Its figures stand beside the recorded ones and those of a
    replayed baseline: judge a change against the baseline, and the model by its distance from the record.
    """
    from corehours.core.periods import parse_zone, period_ends
    from corehours.replay.request import log_writer, options_from, study_of, write_jobs

    zone = partial(parse_zone, timezone or "UTC") if files else Site.locate(site).zone
    first, last = period_ends(month, first, last, zone)
    asked = options_from(context.params | {"from": first, "to": last})
    progress = TerminalProgress()
    study = study_of(asked, files or [], site, cluster, timezone, progress)
    trials = study.trials()
    with log_writer(log) as study.log:
        outcomes = [study.outcome(*trial) for trial in progress.track(trials, "Trials", len(trials))]
    for remark in study.remarks(outcomes):
        say(remark)
    if jobs_out:
        write_jobs(outcomes, jobs_out)
    table = _table(outcomes, by)
    if output != Format.table:
        return print_table(table, output)
    spare = [f"{prefix}mean_bounded_slowdown" for prefix in ("recorded_", "baseline_", "")]
    print_table(
        _main_columns(table), output, [*spare, "recorded_cost", "utilization", "recorded_mean_wait_seconds"]
    )
    if by is None:
        for change in filter(None, map(_change_in_waits, table.to_pylist())):
            say(change)


def _change_in_waits(row: dict[str, Any]) -> str | None:

    wait, baseline = row["mean_wait_seconds"], row["baseline_mean_wait_seconds"]
    if wait is None or not baseline or wait == baseline:
        return None
    return (
        f"With {row['policy']} on {row['cores']:,} cores the mean wait is {duration(wait)}, "
        f"against the baseline's {duration(baseline)} ({wait / baseline - 1:+.0%})."
    )


def _table(outcomes: list[Any], by: Grouping | None) -> Any:
    from corehours.replay.outcome import table_of

    if by is None:
        table = table_of("replay_results", [outcome.summary() for outcome in outcomes])
        table = table.drop_columns(["notes", "error"])
    else:
        table = table_of("replay_groups", [row for outcome in outcomes for row in outcome.by_group(by)])
        name = "user_name" if by == "user" else by
        table = table.drop_columns("grouped_by").rename_columns({"group_value": name})
    return table.drop_columns(["cluster", "replay"])


def _main_columns(table: Any) -> Any:
    names = table.column_names
    shown = names[: names.index("jobs") + 1]
    if any(table["never_started"].to_pylist()):
        shown.append("never_started")
    figures = [name for name in names if name.endswith(_MAIN_FIGURES) or name == "utilization"]
    return table.select(shown + [n for n in figures if "cost" not in n or table[n].null_count < len(table)])
