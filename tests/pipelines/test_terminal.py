"""What a person at a terminal sees."""

import os
import subprocess
import sys

import pytest

from pipelines.cli.terminal import Column, fit, wrap
from tests.support.sites import command, make_site, one_cluster

COREHOURS = [sys.executable, "-m", "pipelines.cli"]


def columns(rows):
    return [
        Column("name", [f"reservation{n}" for n in range(rows)], False),
        Column("kind", ["standing"] * rows, False),
        Column("owner", [f"user{n}" for n in range(rows)], False),
        Column("idle_core_hours", [f"1,00{n}.00" for n in range(rows)], True),
    ]


def test_a_table_with_room_is_left_alone():
    assert fit(columns(1), 80) == (
        [
            "name          kind      owner  idle_core_hours",
            "────────────  ────────  ─────  ───────────────",
            "reservation0  standing  user0         1,000.00",
        ],
        [],
    )


def test_a_few_wide_rows_are_turned():
    lines, left_out = fit(columns(1), 30, spare=["kind"])
    assert ([line.split() for line in lines[2:]], left_out) == (
        [["kind", "standing"], ["owner", "user0"], ["idle_core_hours", "1,000.00"]],
        [],
    )


def test_a_column_that_never_varies_goes_first():
    lines, left_out = fit(columns(9), 32, spare=["owner", "kind"])
    assert (lines[-1].split(), left_out) == (["reservation8", "user8", "1,008.00"], ["kind"])


@pytest.mark.parametrize("rows", [0, 2, 9])
@pytest.mark.parametrize("spare", [(), ("kind", "owner")])
def test_lines_fit_and_numbers_stay_whole(rows, spare):
    for width in range(30, 60):
        lines, _ = fit(columns(rows), width, spare)
        assert all(len(line) <= width for line in lines)
        assert all(f"1,00{n}.00" in "\n".join(lines) for n in range(rows))


def test_paths_break_at_slashes_and_wide_letters_count_twice():
    lines, _ = fit([Column("path", ["dumps/" + "a" * 33, "作業" * 12], False)], 36)
    assert lines[2:] == ["dumps/", "a" * 33, "作業" * 9, "作業" * 3]


def test_sentences_hang_under_their_label():
    assert wrap("  Used  one two three", 16) == ["  Used  one two", "        three"]
    assert wrap("Warning: one two three", 16) == ["Warning: one two", "  three"]


def test_help_cuts_no_sentence_short():
    said = command("--help").out
    assert "More:" not in said and "..." not in said.partition("Options:")[2]


def test_bash_completes_cluster_names(tmp_path):
    make_site(tmp_path, one_cluster("csv", "in", more="[clusters.other]"))
    typed = {"COMP_WORDS": f"corehours usage --site {tmp_path} --cluster o", "COMP_CWORD": "5"}
    environment = {**os.environ, **typed, "_COREHOURS_COMPLETE": "complete_bash"}
    assert subprocess.check_output(COREHOURS, env=environment, text=True).split() == ["other"]


def test_a_closed_pipe_is_no_error_to_shout_about():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*COREHOURS, "prices", "show"], stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert done.returncode == 141
    assert "Broken" not in done.stderr and "Traceback" not in done.stderr
