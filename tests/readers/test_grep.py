"""Logs that were gathered with grep, which names the file or the line before each line."""

import pytest

from tests.readers.test_holes import LOGS
from tests.readers.test_torn import PBS_END, PBS_OTHER, SWF
from tests.support.files import DATA
from tests.support.job_csv import saved
from tests.support.reading import read_in_chunks, read_on_two_nights

TEXTS = {name: text for name, text in LOGS.items() if name != "CSV"} | {
    "SWF": f"; UnixStartTime: 1000000000\n{SWF.format(17, 4)}\n{SWF.format(18, 8)}\n",
    "jobcomp": (DATA / "slurm" / "jobcomp.txt").read_text(),
}
PREFIXES = ["20260314:", "/var/old logs/accounting.1.gz:", "{line}:", "accounting:{line}:", "log:{line}:512:"]


def grepped(text, prefix):
    return "".join(prefix.format(line=n) + line for n, line in enumerate(text.splitlines(keepends=True), 1))


@pytest.mark.parametrize("name", TEXTS)
def test_the_prefix_changes_nothing(tmp_path, name):
    plain = read_in_chunks(saved(tmp_path, TEXTS[name]), 2**20)
    assert plain[0] and not plain[1]
    for prefix in PREFIXES:
        assert read_in_chunks(saved(tmp_path, grepped(TEXTS[name], prefix)), 2**20) == plain, prefix


def test_lines_with_and_without_a_prefix_in_a_file_that_grows(tmp_path):
    plain = read_in_chunks(saved(tmp_path, (PBS_END + PBS_OTHER) * 2), 2**20)
    for text in (
        grepped(PBS_END + PBS_OTHER + PBS_END, "20260131:") + PBS_OTHER,
        PBS_END + PBS_OTHER + PBS_END + grepped(PBS_OTHER, "20260131:"),
    ):
        path = saved(tmp_path, text)
        assert read_in_chunks(path, 100) == read_on_two_nights(path, len(text) // 2, tmp_path) == plain


def test_lines_that_grep_withheld_are_reported(tmp_path):
    text = grepped(PBS_END + PBS_OTHER, "20260131:") + "Binary file 20260201 matches\n"
    assert [line for line, _ in read_in_chunks(saved(tmp_path, text), 2**20)[1]] == [3]
