from typing import Annotated, Literal

import typer

from corehours.cli.app import app


@app.command()
def collector(
    scheduler: Annotated[
        Literal["slurm", "pbs", "gridengine", "lsf"],
        typer.Argument(metavar="SCHEDULER", help="slurm, pbs (also for Torque), gridengine or lsf."),
    ],
    folder: Annotated[
        str | None,
        typer.Option(
            "--folder", metavar="DIR", help="Where it writes. Default: /var/spool/corehours/SCHEDULER."
        ),
    ] = None,
    push: Annotated[
        str | None,
        typer.Option("--push", metavar="USER@HOST:DIR", help="Send the folder there with rsync."),
    ] = None,
    keep_days: Annotated[
        int,
        typer.Option(
            "--keep-days",
            metavar="N",
            min=0,
            max=3650,
            help="Remove its files from the head node after this long. 0: never.",
        ),
    ] = 60,
    env_file: Annotated[
        str | None,
        typer.Option(
            "--env-file", metavar="FILE", help="A shell file to load first: settings.sh, profile.lsf or such."
        ),
    ] = None,
    logs: Annotated[
        str | None,
        typer.Option("--logs", metavar="DIR", help="The scheduler's logs, if not in the usual place."),
    ] = None,
    since: Annotated[
        str | None,
        typer.Option("--since", metavar="DATE", help="Slurm's first month or day. Default: a year back."),
    ] = None,
) -> None:
    """Print the shell script that gathers a scheduler's files. Needs no site.

    Run the script from cron on the head node, which needs no Python. All paths are the head node's.
    """
    from corehours.readers.collectors.script import collector_script

    script = collector_script(
        scheduler, folder=folder, push=push, keep_days=keep_days, env_file=env_file, logs=logs, since=since
    )
    print(script, end="")
