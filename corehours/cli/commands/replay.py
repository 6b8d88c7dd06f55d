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
        list[Path] | None,
        typer.Argument(metavar="[FILE]...", help="Files of job records, in any format that corehours reads."),
    ] = None,
    cluster: Annotated[
        str | None,
        options.cluster(
            "Replay this cluster of the site instead of FILE. It is needed if the site has several clusters."
        ),
    ] = None,
    policy: Annotated[
        list[str] | None,
        option(
            "P,...",
            "The policies to try. Choose from fcfs, easy (the default), conservative, fairshare, slurm, "
            "FILE.py and FILE.py:Class.",
            autocompletion=_POLICIES,
        ),
    ] = None,
    cleo_module: Annotated[
        list[Path] | None,
        option("FILE", "A Cleo scheduler module. It is code, and it runs with your permissions."),
    ] = None,
    cores: Annotated[
        list[str] | None,
        option(
            "N,...",
            "The numbers of cores to try, or changes such as +25% or -64. The default is the "
            "recorded number.",
        ),
    ] = None,
    add_nodes: Annotated[
        list[str] | None,
        option(
            "N:NODE",
            "Add N nodes like NODE, under the policy slurm. For example, 1,2,4:ga01 tries three sizes.",
        ),
    ] = None,
    remove_nodes: Annotated[
        list[str] | None,
        option("NODES", "Remove these nodes, under the policy slurm. Examples are ga02, c[01-04] and 2:c01."),
    ] = None,
    nodes: Annotated[
        list[Path] | None,
        option(
            "FILE",
            "Use this output of `scontrol show node` instead of the recorded nodes, under the policy slurm.",
        ),
    ] = None,
    changes: Annotated[
        list[str] | None,
        option(
            "NAME=VALUE",
            "Change a setting, under the policy slurm. Examples are PriorityWeightAge=5000 and "
            "qos.high.MaxJobsPerUser=4.",
            "--set",
        ),
    ] = None,
    load: Annotated[
        list[str] | None,
        option("PERCENT,...", "Change the amount of work, such as by +20%, under the policy slurm."),
    ] = None,
    repeats: Annotated[
        int | None,
        option("N", "How many times the policy slurm repeats each replay to find the range of its waits."),
    ] = None,
    why: Annotated[
        bool, typer.Option("--why", help="Show the hours of waiting by cause, under the policy slurm.")
    ] = False,
    chart: Annotated[Path | None, option("FILE", "Write a chart of the waits to this HTML file.")] = None,
    by: Annotated[Grouping | None, typer.Option(help="Show a row for each group of jobs.")] = None,
    baseline: Annotated[
        str | None,
        option(
            "P",
            "The policy that imitates the real scheduler, for comparison. The default is easy.",
            autocompletion=_POLICIES,
        ),
    ] = None,
    month: options.Month = None,
    first: options.From = None,
    last: options.To = None,
    take_out_reservations: Annotated[
        bool,
        typer.Option(
            "--take-out-reservations",
            help="Subtract the cluster's reservations from the capacity, and leave out their jobs.",
        ),
    ] = False,
    reserve: Annotated[
        list[str] | None, option("START/END/CORES", "Try an extra reservation. Write the times in ISO 8601.")
    ] = None,
    missing_limit: Annotated[
        str | None,
        option(
            "RULE",
            "What to do with a job that has no time limit. `skip` leaves it out, `run_time` uses its "
            "run time, and a number gives it at least that many seconds.",
        ),
    ] = None,
    half_life: Annotated[
        str | None,
        option(
            "DURATION",
            "The half-life of usage under the policies fairshare and slurm, such as 14d. The default is "
            "the cluster's half-life.",
        ),
    ] = None,
    scenario: Annotated[
        str | None, option("NAME", "Price the replayed jobs with this cloud scenario.")
    ] = None,
    cleo_config: Annotated[
        Path | None,
        option("FILE", "A file with the users' limits and the [mod] settings, in the syntax of cleo.conf."),
    ] = None,
    cleo_queue: Annotated[
        str | None,
        option(
            "NAME",
            "The name of the queue in --cleo-config. The default is that file's def_queue, or else main.",
        ),
    ] = None,
    cleo_dialect: Annotated[
        str | None,
        option("code|guide", "Whether to follow Cleo's code or its module guide where they differ."),
    ] = None,
    cleo_timeout: Annotated[
        float | None, option("SECONDS", "The time limit for one call of a Cleo module.")
    ] = None,
    cores_per_node: Annotated[
        int | None, option("N", "The number of cores in each node, for Cleo modules and Python policies.")
    ] = None,
    log: Annotated[
        Path | None, option("FILE", "Write the log of Cleo modules and Python policies to this file.")
    ] = None,
    jobs_out: Annotated[
        Path | None, option("FILE", "Write each job's start and wait to this CSV file.")
    ] = None,
    timezone: Annotated[
        str | None, option("ZONE", "The time zone of local times in FILE. The default is UTC.")
    ] = None,
    site: options.BuiltSite = None,
    output: options.OutputFormat = Format.table,
) -> None:
    """Replay recorded jobs under another policy, on other nodes or with other limits.

    Each policy and capacity, or each what-if, gives one row. The row also has the recorded figures, and
    those of a baseline replay. To judge a change, compare it with the baseline. To judge the simulation,
    compare the baseline with the recorded figures.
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
