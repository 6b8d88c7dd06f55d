from typing import Annotated, Literal

import typer

from corehours.cli.app import app, option


@app.command()
def collector(
    scheduler: Annotated[
        Literal["slurm", "pbs", "gridengine", "lsf", "htcondor"],
        typer.Argument(
            metavar="SCHEDULER", help="slurm, pbs (also for Torque), gridengine, lsf or htcondor."
        ),
    ],
    folder: Annotated[
        str | None, option("DIR", "Where it writes. Default: /var/spool/corehours/SCHEDULER.")
    ] = None,
    push: Annotated[str | None, option("USER@HOST:DIR", "Send the folder there with rsync.")] = None,
    keep_days: Annotated[
        int,
        option(
            "N", "Remove its files from the head node after this many days. 0 keeps them.", min=0, max=3650
        ),
    ] = 60,
    env_file: Annotated[
        str | None, option("FILE", "A shell file to load first: settings.sh, profile.lsf or such.")
    ] = None,
    logs: Annotated[str | None, option("DIR", "The scheduler's logs, if not in the usual place.")] = None,
    since: Annotated[
        str | None, option("DATE", "For Slurm, the first month or day to collect. Default: a year back.")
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
