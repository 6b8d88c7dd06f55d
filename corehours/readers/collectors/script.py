"""Puts a scheduler's collector together from its settings and the shared shell code."""

import shlex
from datetime import date
from importlib.resources import files

from corehours.core.errors import ConfigError

_PARTS = {
    "slurm": ("snapshots",),
    "pbs": ("snapshots", "logs"),
    "gridengine": ("snapshots", "logs", "rotation"),
    "lsf": ("snapshots", "logs", "rotation"),
    "htcondor": ("snapshots", "logs", "rotation"),
}


def collector_script(
    scheduler: str,
    *,
    folder: str | None,
    push: str | None,
    keep_days: int,
    env_file: str | None,
    logs: str | None,
    since: str | None,
) -> str:
    parts = ("common", *_PARTS[scheduler], scheduler)
    if logs is not None and "logs" not in parts:
        raise ConfigError("--logs is not for Slurm, whose collector asks sacct and copies no log")
    if since is not None and scheduler != "slurm":
        raise ConfigError(
            f"--since is for Slurm only; the {scheduler} collector copies all the logs it finds"
        )
    home = _path("--folder", folder) or f"/var/spool/corehours/{scheduler}"
    settings = [
        ("folder", home, "Where the files are written. No other collector may use it."),
        ("push", _destination(push), "Where rsync sends them, if anywhere."),
        ("keep_days", str(keep_days), "Files are removed from the folder after this long. 0: never."),
        ("env_file", _path("--env-file", env_file), "A shell file that sets the scheduler's environment."),
        ("logs", _path("--logs", logs), "The folder of the scheduler's logs, if it is not the usual one.")
        if "logs" in parts
        else ("since", _day(since), "The first day to ask for, as YYYY-MM-DD. Empty: a year back."),
    ]
    sections = [
        "#!/bin/sh\n"
        f"# Gathers files for corehours. Written by `corehours collector {scheduler}`; run it from cron.\n"
        "# It only reads from the scheduler, prints nothing if all is well, and exits with 1 if not.\n",
        "".join(f"# {meaning}\n{name}={shlex.quote(value)}\n" for name, value, meaning in settings),
        *((files(__package__) / f"{part}.sh").read_text(encoding="utf-8") for part in parts),
        "main\n",
    ]
    return "\n".join(sections)


def _path(option: str, text: str | None) -> str:
    if text is None:
        return ""
    if not text.startswith("/") or not text.isprintable():
        raise ConfigError(f"{option} is {text!r}; give a path on the head node that begins with /")
    return text


def _destination(text: str | None) -> str:
    if text is None:
        return ""
    host, _, path = text.partition(":")
    is_remote = host and path and "/" not in host and not host.startswith("-")
    if not (is_remote or text.startswith("/")) or not text.isprintable():
        raise ConfigError(f"--push is {text!r}; give USER@HOST:FOLDER, or a path that begins with /")
    return text


def _day(text: str | None) -> str:
    if text is None:
        return ""
    try:
        day = date.fromisoformat(f"{text}-01" if len(text) == len("YYYY-MM") else text)
    except ValueError:
        raise ConfigError(f"--since is {text!r}; give a month (YYYY-MM) or a day (YYYY-MM-DD)") from None
    if day.year < 2002:
        raise ConfigError(f"--since is {text!r}, which is before Slurm existed")
    return day.isoformat()
