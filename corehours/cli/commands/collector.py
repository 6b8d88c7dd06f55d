from typing import Annotated, Literal

import typer

from corehours.cli.app import app, option


@app.command()
def collector(
    scheduler: Annotated[
        Literal["slurm", "pbs", "gridengine", "lsf", "htcondor"],
        typer.Argument(
            metavar="SCHEDULER",
            help="The scheduler, which is slurm, pbs (also for Torque), gridengine, lsf or htcondor.",
        ),
    ],
    folder: Annotated[
        str | None,
        option(
            "DIR", "The folder into which the script writes. The default is /var/spool/corehours/SCHEDULER."
        ),
    ] = None,
    push: Annotated[
        str | None, option("USER@HOST:DIR", "Make the script send its folder to this place with rsync.")
    ] = None,
    keep_days: Annotated[
        int,
        option(
            "N",
            "Remove the collected files from the head node after this many days. 0 keeps them.",
            min=0,
            max=3650,
        ),
    ] = 60,
    env_file: Annotated[
        str | None,
        option("FILE", "A shell file that the script loads first, such as settings.sh or profile.lsf."),
    ] = None,
    logs: Annotated[
        str | None, option("DIR", "The folder of the scheduler's logs, if they are not in the usual place.")
    ] = None,
    since: Annotated[
        str | None,
        option("DATE", "The first month or day to collect from Slurm. The default is one year ago."),
    ] = None,
) -> None:
    """Print the shell script that gathers a scheduler's files. It needs no site.

    Run the script from cron on the head node, which needs no Python. All paths are on the head node.
    """
    from corehours.readers.collectors.script import collector_script

    script = collector_script(
        scheduler, folder=folder, push=push, keep_days=keep_days, env_file=env_file, logs=logs, since=since
    )
    print(script, end="")
