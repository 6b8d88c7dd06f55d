"""Gets the jobs from each source that the simulator supports, as rows of job_runs."""

import shlex
import shutil
import subprocess
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
from pydantic import ValidationError

from corehours.accounting.cost.needs import run_seconds
from corehours.accounting.jobs.direct import FileReading, merge_readings, read_file
from corehours.core.columns import floats_of
from corehours.core.errors import ConfigError, CorehoursError, InputError
from corehours.core.files import output_file
from corehours.core.progress import Progress
from corehours.core.settings.reading import ReadingSettings
from corehours.schemas import contract
from corehours.schemas.arrow import conform

# The simulator's own columns, so that either program can read the saved output.
_SACCT_FIELDS = (
    "State,JobID,ReqCPUS,ReqMem,ReqNodes,Constraints,Submit,Eligible,Start,Elapsed,Suspended,End,ExitCode,"
    "DerivedExitCode,AllocNodes,NCPUS,MaxDiskRead,MaxDiskWrite,MaxPages,MaxRSS,MaxVMSize,CPUTime,UserCPU,"
    "SystemCPU,TotalCPU,Partition"
)
_ACCELERATOR_QUERY = (
    "select jobs.id, jobs.submittime, jobs.starttime, jobs.endtime, resources.name, jobs.exitstatus, "
    "jobs.maxram, jobs.maxvm, jobs.cputime, jobs.susptime "
    "from jobs inner join resources on jobs.resourcesid=resources.id"
)
_REJECTIONS_SHOWN = 10


def reading_settings(**options: str | None) -> ReadingSettings:
    try:
        return ReadingSettings.model_validate({name: value for name, value in options.items() if value})
    except ValidationError as error:
        first = error.errors()[0]
        raise ConfigError(f"--{str(first['loc'][0]).replace('_', '-')}: {first['msg']}") from None


def read_runs(paths: list[Path], zone: str, settings: ReadingSettings, progress: Progress) -> pa.Table:
    """Reads and merges the files, and reports the records that were rejected or repeated."""
    readings = [read_file(path, zone, settings) for path in paths]
    for reading in readings:
        rejected = reading.batch.rejected
        for message, (count, line) in reading.batch.warnings.items():
            progress.say(f"Warning: {reading.path}, line {line}: {message} ({count:,} in all)")
        for line, reason, _ in rejected[:_REJECTIONS_SHOWN]:
            progress.say(f"Warning: {reading.path}, line {line}: rejected: {reason}")
        if len(rejected) > _REJECTIONS_SHOWN:
            progress.say(f"Warning: {reading.path}: {len(rejected):,} records were rejected in all")
    runs = _merged(readings)
    if not runs.num_rows:
        raise InputError("no job was found; check the input and the period", file=", ".join(map(str, paths)))
    if merged := sum(reading.table().num_rows for reading in readings) - runs.num_rows:
        progress.say(f"{merged:,} records repeat or continue another and are not billed again.")
    return runs


def _merged(readings: list[FileReading]) -> pa.Table:
    records = readings[0].table()
    if (
        len(readings) > 1
        or readings[0].reader.scheduler != "csv"
        or len(records["job_id"].unique()) < len(records)
    ):
        return merge_readings(readings)
    # Merging takes a quarter of the time, and is needless for one job CSV in which no ID repeats.
    columns = {name: records[name] for name in contract("job_runs").names if name in records.column_names}
    return conform("job_runs", columns | {"run_seconds": run_seconds(records)})


def lsf_files(folder: Path) -> list[Path]:
    if folder.is_file():
        return [folder]
    files = sorted(path for path in folder.iterdir() if path.name.startswith("lsb.acct") and path.is_file())
    # LSF leaves an empty file behind when it rotates the log.
    if files := [path for path in files if path.stat().st_size]:
        return files
    raise InputError("it has no lsb.acct file with anything in it; name LSF's log folder", file=str(folder))


def with_default_memory(runs: pa.Table, per_host: float, margin: float = 1) -> pa.Table:
    """A job that asked for no memory gets the default, or its peak times the margin if that is more."""
    asked, peak = floats_of(runs, "max_mem_gb"), floats_of(runs, "peak_mem_gb")
    used = peak if margin == 1 else np.round(peak * margin, 3)
    memory = np.where(asked > 0, asked, np.fmax(used, per_host * np.fmax(floats_of(runs, "num_hosts"), 1)))
    return runs.set_column(runs.column_names.index("max_mem_gb"), "max_mem_gb", pa.array(memory))


def save_sacct(target: Path, slurm_root: Path | None, window: tuple[float, float], zone: str) -> None:
    program = str(slurm_root / "bin" / "sacct") if slurm_root else "sacct"
    if not shutil.which(program):
        raise CorehoursError(
            f"{program} was not found; give --slurm-root, or --sacct-input-file with its output"
        )
    command = [program, "--allusers", "--parsable2", "--noheader", "--duplicates", "--format", _SACCT_FIELDS]
    # Two days after the epoch is a valid local time in every zone.
    for flag, instant in (("--starttime", max(window[0], 2 * 86400)), ("--endtime", window[1])):
        if np.isfinite(instant):
            command += [flag, datetime.fromtimestamp(instant, ZoneInfo(zone)).strftime("%Y-%m-%dT%H:%M:%S")]
    _save_output(command, target)


def save_accelerator_query(target: Path) -> None:
    if shutil.which("nc"):
        # On most machines nc is netcat, which would take the arguments for a host and a port.
        usage = subprocess.run(["nc", "-h"], capture_output=True, stdin=subprocess.DEVNULL, check=False)
        if not any(word in (usage.stdout + usage.stderr).lower() for word in (b"netcat", b"ncat", b"listen")):
            return _save_output(["nc", "cmd", "vovsql_query", "-e", _ACCELERATOR_QUERY], target)
    raise CorehoursError("Accelerator's nc is not on PATH; source vovrc.sh, or give --sql-input-file")


def _save_output(command: list[str], target: Path) -> None:
    with output_file(target) as file:
        done = subprocess.run(
            command, stdout=file, stderr=subprocess.PIPE, stdin=subprocess.DEVNULL, check=False
        )
        if done.returncode:
            cause = done.stderr.decode(errors="replace").strip()
            raise CorehoursError(f"{shlex.join(command[:3])} failed with status {done.returncode}: {cause}")
