from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from corehours.cli import options
from corehours.cli.app import app, option
from corehours.cli.output import Format, say
from corehours.cli.progress import TerminalProgress, working
from corehours.cli.replay_output import print_bars, print_causes, print_figures
from corehours.core.errors import ConfigError
from corehours.core.site import Site

_POLICIES = options.completing("fcfs", "easy", "conservative", "fairshare", "slurm")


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
            "fcfs, easy (the default), conservative, fairshare, slurm, FILE.py or FILE.py:Class.",
            autocompletion=_POLICIES,
        ),
    ] = None,
    cleo_module: Annotated[
        list[Path] | None, option("FILE", "A Cleo scheduler module. It is code, and runs with your rights.")
    ] = None,
    cores: Annotated[
        list[str] | None,
        option(
            "N,...", "Numbers of cores to try, or changes such as +25% or -64. Default: the recorded number."
        ),
    ] = None,
    add_nodes: Annotated[
        list[str] | None, option("N:NODE", "For slurm: N more nodes like NODE. 1,2,4:ga01 tries three sizes.")
    ] = None,
    remove_nodes: Annotated[
        list[str] | None, option("NODES", "For slurm: without these nodes, such as ga02, c[01-04] or 2:c01.")
    ] = None,
    nodes: Annotated[
        list[Path] | None,
        option("FILE", "For slurm: use this output of `scontrol show node` in place of the nodes."),
    ] = None,
    changes: Annotated[
        list[str] | None,
        option(
            "NAME=VALUE",
            "For slurm: change a setting, such as PriorityWeightAge=5000 or qos.high.MaxJobsPerUser=4.",
            "--set",
        ),
    ] = None,
    load: Annotated[
        list[str] | None, option("PERCENT,...", "For slurm: more or less work, such as +20%.")
    ] = None,
    repeats: Annotated[
        int | None, option("N", "For slurm: how often to repeat each replay, to find the range of its waits.")
    ] = None,
    why: Annotated[
        bool, typer.Option("--why", help="For slurm: show the hours of waiting by cause.")
    ] = False,
    chart: Annotated[Path | None, option("FILE", "Draw the waits as an HTML page.")] = None,
    by: Annotated[Grouping | None, typer.Option(help="Show a row for each group of jobs.")] = None,
    baseline: Annotated[
        str | None,
        option(
            "P",
            "The policy that imitates the real scheduler, for comparison. Default: easy.",
            autocompletion=_POLICIES,
        ),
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
        str | None,
        option(
            "DURATION",
            "For fairshare and slurm: the half-life of usage, such as 14d. Default: the cluster's.",
        ),
    ] = None,
    scenario: Annotated[str | None, option("NAME", "Price the schedules with this cost scenario.")] = None,
    cleo_config: Annotated[Path | None, option("FILE", "Users' limits and [mod], as in cleo.conf.")] = None,
    cleo_queue: Annotated[str | None, option("NAME", "The queue's name in that file. Default: main.")] = None,
    cleo_dialect: Annotated[
        str | None, option("code|guide", "Follow Cleo's code, or its module guide, where they differ.")
    ] = None,
    cleo_timeout: Annotated[
        float | None, option("SECONDS", "The longest that one call of a module may take.")
    ] = None,
    cores_per_node: Annotated[int | None, option("N", "The size of the nodes that a module sees.")] = None,
    log: Annotated[Path | None, option("FILE", "Write what modules and classes log to this file.")] = None,
    jobs_out: Annotated[Path | None, option("FILE", "Write each job's start and wait as CSV.")] = None,
    timezone: Annotated[str | None, option("ZONE", "The zone of local times in FILE. Default: UTC.")] = None,
    site: options.BuiltSite = None,
    output: options.OutputFormat = Format.table,
) -> None:
    """Replay recorded jobs under another policy, on other nodes or with other limits.

    Each policy and capacity, or each what-if, gives one row. Its figures stand beside the recorded ones and
    those of a replayed baseline: judge a change against the baseline, and the model by its distance from
    the record.
    """
    from corehours.core.periods import parse_zone, period_ends
    from corehours.replay.outcome import Outcome
    from corehours.replay.request import log_writer, options_from, studies_of, write_jobs

    zone = partial(parse_zone, timezone or "UTC") if files else Site.locate(site).zone
    first, last = period_ends(month, first, last, zone)
    if why and not (policy or cleo_module):
        context.params["policy"] = ["slurm"]
    asked = options_from(context.params | {"from": first, "to": last, "set": changes})
    if why and not asked.uses_slurm:
        raise ConfigError("--why: it works only with the policy slurm")
    progress, outcomes, remarks = TerminalProgress(), list[Outcome](), list[str]()
    with (
        studies_of(asked, files or [], site, cluster, timezone, progress) as studies,
        log_writer(log) as write,
    ):
        if studies.pool:
            studies.pool.log = write
        for study in studies.each():
            outcomes += (own := study.outcomes(progress))
            remarks += study.remarks(own)
    if studies.could_use_slurm and not studies.slurm:
        remarks.append(
            "This replay treats the cluster as one pool of cores. Its files also describe its nodes, so "
            "`--policy slurm` can replay it with its memory, GPUs, priorities and limits."
        )
    for remark in remarks:
        say(remark)
    if jobs_out:
        write_jobs(outcomes, jobs_out)
    # A curve begins at the cluster as it is.
    points = list(outcomes)
    if studies.slurm and all(outcome.what_if for outcome in outcomes if outcome.policy == "slurm"):
        points.insert(0, studies.slurm.baseline_outcome)
    if chart:
        from corehours.outputs.report.what_ifs import write_chart

        title = (
            ", ".join(file.name for file in files[:3]) if files else Site.locate(site).one_cluster(cluster)
        )
        groups = [point.by_group("queue") for point in points]
        write_chart(chart, title, zone(), [point.summary() for point in points], groups, remarks)
        say(f"Wrote {chart}.")
    if why:
        return print_causes(outcomes, by, output)
    print_figures(outcomes, by, output)
    if output == Format.table and by is None and studies.slurm and len(points) > 2:
        print_bars([point.summary() for point in points])
