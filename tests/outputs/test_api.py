import subprocess
import sys

import pytest

from tests.support.slurm import dump, written

PROGRAM = """
import sys, warnings, corehours
corehours.read_jobs(sys.argv[1])
warnings.warn("the caller's own")
"""


@pytest.mark.deep
def test_warnings_reach_a_program_that_reads_jobs(tmp_path):
    """In a process of its own, since pytest takes over the showing of warnings."""
    file = written(tmp_path, dump({}, {"JobID": "2", "NCPUS": "1000000000"}))
    done = subprocess.run([sys.executable, "-c", PROGRAM, file], capture_output=True, text=True, check=True)
    shown = [line for line in done.stderr.splitlines() if "Warning" in line]
    assert len(shown) == 2
    assert "1 record rejected, first line 3" in shown[0] and "the caller's own" in shown[1]
