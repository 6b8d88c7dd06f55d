import io
import tarfile

import pytest

from corehours import read_jobs
from corehours.core.errors import ConfigError, InputError
from tests.support.files import shared
from tests.support.job_csv import HEADER, ROW, parsed, saved
from tests.support.pbs import LOGS
from tests.support.slurm import dump

SACCT_HEADER, SACCT_ROW = dump({}).splitlines()


def refusal(path):
    with pytest.raises(InputError, match="line 1: its format is unknown") as caught:
        parsed(path)
    return caught.value.cause


@pytest.mark.parametrize(("header", "row"), [(HEADER, ROW), (SACCT_HEADER, SACCT_ROW)])
def test_notes_and_scripts_that_show_a_header_are_no_input(tmp_path, header, row):
    refusal(saved(tmp_path, f"Our dumps have the columns\n\n    {header}\n\nAsk Ann about them.\n"))
    refusal(saved(tmp_path, f"# Dumps\nFor example:\n```\n{header}\n{row}\n```\n"))
    refusal(saved(tmp_path, f"#!/bin/sh\ncat <<END\n{header}\n{row}\nEND\n"))
    assert parsed(saved(tmp_path, f"Jobs of March\n\n{header}\n{row}\n")).batch.kept == 1
    assert parsed(saved(tmp_path, f"Jobs of March\n\n{header}\n")).batch.records == 0


def test_a_tar_archive_is_not_read_as_one_log(tmp_path):
    for form in (tarfile.GNU_FORMAT, tarfile.PAX_FORMAT):
        data = io.BytesIO()
        with tarfile.open(fileobj=data, mode="w:gz", format=form) as archive:
            archive.add(LOGS[0], "accounting/20260101")
        assert "tar archive" in refusal(saved(tmp_path, data.getvalue()))


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        (f"1|ann|{SACCT_ROW[2:]}\n", "leave out -n"),
        ("=" * 62 + "\nqname        all.q\nhostname     n1\n", "accounting file"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600), ".xls workbook"),
        (b"PK\x03\x04" + bytes(60), "zip file"),
    ],
)
def test_near_misses_say_what_to_give_instead(tmp_path, content, advice):
    assert advice in refusal(saved(tmp_path, content))


def test_real_strangers():
    assert "not a job CSV" in refusal(shared("public/xdmod/README.md"))
    assert "lsb.events" in refusal(shared("public/lsf/cluster-87/lsb.events"))
    assert "bacct" in refusal(shared("public/lsf/cluster-87/bacct-l.txt"))


def test_an_unknown_zone_is_a_wrong_call(tmp_path):
    with pytest.raises(ConfigError, match="did you mean 'Europe/Berlin'"):
        read_jobs(saved(tmp_path, HEADER), timezone="Europe/Berln")
