"""`corehours hcs`: the flags and sources of HPC Cost Simulator's JobAnalyzer.py."""

import math
from pathlib import Path
from typing import Annotated, Literal

import typer

from corehours.cli.app import app, option
from corehours.cli.output import say
from corehours.cli.progress import TerminalProgress, working
from corehours.core.errors import ConfigError

JobSource = Literal["csv", "lsf", "slurm", "accelerator", "hourly_stats", "hourly_stats_csv"]


_IGNORED = "These options have no effect. They are accepted so that scripts for JobAnalyzer.py still run."
_FILTER = (
    "The queues to price, as regular expressions separated by commas. The first match decides. A leading - "
    "excludes the queue."
)
# For each source: the options of which it needs exactly one, and its other options.
_OWN_OPTIONS: dict[JobSource, tuple[list[str], list[str]]] = {
    "csv": (["input_csv"], []),
    "lsf": (["logfile_dir"], ["default_max_mem_gb", "lsf_memory_unit", "lsf_memory_scope"]),
    "slurm": (["sacct_input_file", "sacct_output_file"], ["slurm_root"]),
    "accelerator": (["sql_input_file", "sql_output_file"], ["default_mem_gb"]),
    "hourly_stats": ([], []),
    "hourly_stats_csv": (["input_hourly_stats_csv"], []),
}


@app.command()
@working("Pricing")
def hcs(
    context: typer.Context,
    source: Annotated[JobSource, typer.Argument(help="The kind of input to read.")],
    config: Annotated[
        Path | None,
        option(
            "FILE",
            "The simulator's settings. The default is config.yml in the current folder, or else the "
            "built-in settings.",
        ),
    ] = None,
    prices: Annotated[
        Path | None,
        option(
            "FILE",
            "A price table or an instance_type_info.json. The default is instance_type_info.json in the "
            "current folder, or else the built-in prices.",
        ),
    ] = None,
    output_dir: Annotated[Path, option("DIR", "The folder for the output files.")] = Path("output"),
    output_csv: Annotated[
        Path | None, option("FILE", "Also write the jobs that were read to this CSV file.")
    ] = None,
    starttime: Annotated[
        str | None, option("TIME", "The start of the period to price, as YYYY-MM-DDTHH:MM:SS.")
    ] = None,
    endtime: Annotated[
        str | None, option("TIME", "The end of the period to price, as YYYY-MM-DDTHH:MM:SS.")
    ] = None,
    timezone: Annotated[
        str, option("ZONE", "The time zone of local times in the input, in --starttime and in --endtime.")
    ] = "UTC",
    queues: Annotated[str | None, option("LIST", _FILTER)] = None,
    projects: Annotated[str | None, option("LIST", "The projects to price, written like --queues.")] = None,
    input_csv: Annotated[Path | None, option("FILE", "The CSV file of jobs, for the source csv.")] = None,
    logfile_dir: Annotated[
        Path | None, option("DIR", "The folder with the lsb.acct files, for the source lsf.")
    ] = None,
    default_max_mem_gb: Annotated[
        float | None,
        option("GB", "The memory to assume on each host if a job requested none, for the source lsf.", min=0),
    ] = None,
    lsf_memory_unit: Annotated[
        str | None,
        option(
            "UNIT", "The unit of memory in rusage, for the source lsf. It is KB, MB (the default), GB or TB."
        ),
    ] = None,
    lsf_memory_scope: Annotated[
        str | None,
        option(
            "SCOPE",
            "Whether a request for memory is for the `job`, each `host` (the default) or each "
            "`slot`, for the source lsf.",
        ),
    ] = None,
    sacct_input_file: Annotated[
        Path | None, option("FILE", "A file with saved output of sacct, for the source slurm.")
    ] = None,
    sacct_output_file: Annotated[
        Path | None, option("FILE", "Run sacct and save its output in this file, for the source slurm.")
    ] = None,
    slurm_root: Annotated[
        Path | None, option("DIR", "The folder that has bin/sacct, for the source slurm.")
    ] = None,
    sql_input_file: Annotated[
        Path | None, option("FILE", "A file with saved output of the SQL query, for the source accelerator.")
    ] = None,
    sql_output_file: Annotated[
        Path | None,
        option("FILE", "Run the SQL query and save its output in this file, for the source accelerator."),
    ] = None,
    default_mem_gb: Annotated[
        float | None,
        option("GB", "The memory to assume if a job requested none, for the source accelerator.", min=0),
    ] = None,
    input_hourly_stats_csv: Annotated[
        Path | None,
        option("FILE", "The hourly_stats.csv of an earlier analysis, for the source hourly_stats_csv."),
    ] = None,
    acknowledge_config: Annotated[
        bool, typer.Option("--acknowledge-config", "--disable-version-check", help=_IGNORED)
    ] = False,
    debug: Annotated[bool, typer.Option("--debug", "-d", help="Print the settings that are used.")] = False,
) -> None:
    """Price jobs as AWS's HPC Cost Simulator does, and write its files. It needs no site."""
    _check_options(source, {name for name, value in context.params.items() if value is not None})

    from corehours.accounting.cost.hcs import sources
    from corehours.accounting.cost.hcs.analysis import Analysis, prices_for
    from corehours.accounting.cost.hcs_config import config_for

    progress, window = TerminalProgress(), _window(starttime, endtime, timezone)
    reading = sources.reading_settings(lsf_memory_unit=lsf_memory_unit, lsf_memory_scope=lsf_memory_scope)
    settings = config_for(config, queues, projects)
    if debug:
        progress.say(settings.model_dump_json(indent=2))
    analysis = Analysis(settings, prices_for(prices, settings, progress), output_dir, window, progress)
    if source == "hourly_stats":
        return analysis.of_hourly_files()
    if input_hourly_stats_csv:
        return analysis.of_hourly_stats(input_hourly_stats_csv)
    if sacct_output_file:
        sources.save_sacct(sacct_output_file, slurm_root, window, timezone)
    if sql_output_file:
        sources.save_accelerator_query(sql_output_file)
    named = (input_csv, sacct_input_file, sacct_output_file, sql_input_file, sql_output_file)
    paths = sources.lsf_files(logfile_dir) if logfile_dir else [path for path in named if path]
    if output_csv and output_csv.resolve() in [path.resolve() for path in paths]:
        raise ConfigError(f"--output-csv would overwrite the input {output_csv}; name another file")
    runs = sources.read_runs(paths, timezone, reading, progress)
    if source == "lsf":
        runs = sources.with_default_memory(runs, default_max_mem_gb or 0)
    elif source == "accelerator":
        runs = sources.with_default_memory(runs, default_mem_gb or 0, margin=1.1)
    analysis.of_jobs(runs, output_csv)


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _check_options(source: JobSource, given: set[str]) -> None:
    for other, (inputs, extras) in _OWN_OPTIONS.items():
        if other != source and (misplaced := given & {*inputs, *extras}):
            raise ConfigError(f"{_flag(min(misplaced))} is for the source {other}, not {source}")
    inputs = _OWN_OPTIONS[source][0]
    if inputs and len(given & set(inputs)) != 1:
        either = "either " if len(inputs) > 1 else ""
        raise ConfigError(f"the source {source} needs {either}{' or '.join(map(_flag, inputs))}")
    if source.startswith("hourly_stats"):
        unused = {"queues", "projects", "output_csv"} | ({"starttime", "endtime"} if inputs else set())
        for name in sorted(given & unused):
            say(f"Warning: {_flag(name)} has no effect with the source {source}; leave it out")


def _window(first: str | None, last: str | None, zone: str) -> tuple[float, float]:
    from corehours.core.periods import parse_instant, parse_zone

    parse_zone(zone)
    start = parse_instant(first, zone, "--starttime") if first else -math.inf
    end = parse_instant(last, zone, "--endtime") if last else math.inf
    if start > end:
        raise ConfigError(f"--starttime {first} is after --endtime {last}")
    return start, end
