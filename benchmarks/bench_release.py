"""A first run beside that of release 0.1.0, which is taken from git and run on the same libraries."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Measure, Result, measure_command, measure_python
from benchmarks.sites import large_centre, write_site

_RELEASE = "8f5a07d"
_OLD_COMMAND = "import sys; sys.path.insert(0, sys.argv.pop(1)); from pipelines.cli import main; main()"


def _check_out(folder: Path) -> bool:
    archive = folder.with_suffix(".tar")
    words = [
        "git",
        "archive",
        "--output",
        str(archive),
        _RELEASE,
        "corehours",
        "assets",
        "pipelines",
        "schemas",
    ]
    if subprocess.run(words, cwd=Path(__file__).parents[1], capture_output=True, check=False).returncode:
        return False
    shutil.unpack_archive(archive, folder)
    subprocess.run([sys.executable, "-m", "compileall", "-q", folder], check=True)
    return True


def run(scratch: Path, quick: bool) -> Iterator[Result]:
    if not _check_out(scratch / "released"):
        print(f"The comparison with 0.1.0 needs commit {_RELEASE} in this clone.", file=sys.stderr)
        return
    site, workload = (
        scratch / "beside-release",
        large_centre(2000, months=2) if quick else large_centre(1_000_000),
    )
    write_site(site, workload)
    ours: list[Measure] = []
    theirs: list[Measure] = []
    # They take turns, so that a change in the host's speed meets both.
    for _ in range(1 if quick else 3):
        theirs.append(measure_python(_OLD_COMMAND, scratch / "released", "run", "--site", site))
        shutil.rmtree(site / "warehouse")
        ours.append(measure_command("run", "--site", site))
        shutil.rmtree(site / "warehouse")
    median, baseline = (sorted(runs, key=lambda run: run.wall)[len(runs) // 2] for runs in (ours, theirs))
    name = f"First run, {workload.jobs:,} jobs, median of {len(ours)}"
    yield Result(name, median, workload.jobs, "release 0.1.0", baseline, "1.15 times")
