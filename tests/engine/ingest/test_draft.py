import re
from collections import Counter

import pytest

from corehours.core.site import Site
from corehours.engine.ingest.draft import _EXTRAS, draft_config, open_questions
from corehours.engine.ingest.survey import Survey
from corehours.readers.registry import readers
from corehours.readers.unsupported import why_unknown
from tests.support.files import ROOT
from tests.support.jobs import HEADER
from tests.support.sites import command, make_site


def survey_of(scheduler, *formats):
    return Survey({scheduler: ["dumps"]}, {scheduler: Counter(formats)})


@pytest.mark.parametrize("scheduler", sorted({reader.scheduler for reader in readers().values()}))
def test_every_suggested_setting_is_valid_and_every_page_exists(tmp_path, scheduler):
    text = draft_config(survey_of(scheduler, "any"), "Asia/Tokyo", "big iron")
    settings = Site(make_site(tmp_path, re.sub(r"(?m)^# (?=\[|\w+ = )", "", text))).settings
    assert (settings.clusters["big iron"].cores, len(settings.rates)) == (4096, 1)
    assert all((ROOT / page).exists() for page in re.findall(r"docs/[\w/-]+\.md", text))


def test_what_is_lacking_is_named_and_nothing_else():
    found = survey_of("gridengine", "gridengine_accounting", "gridengine_qhost")
    asked = " ".join(open_questions(found, "UTC"))
    assert "qconf -sstree" in asked and "MONITOR=1" in asked and "qhost" not in asked
    assert {name for some in _EXTRAS.values() for extra in some for name in extra.formats} <= readers().keys()


def test_a_table_of_jobs_with_other_column_names_is_pointed_to_init():
    assert "corehours init" in why_unknown("Job;User;Cores;Memory (GB);Submitted;Started\n1;a;4;8;x;y\n")
    assert "corehours validate" not in why_unknown("account,user,parent,from,to\n")


def test_init_asks_about_dates_that_can_be_read_two_ways(tmp_path):
    (tmp_path / "jobs.csv").write_text(
        HEADER + "1,ann,lab,1,4,1,03/04/2026 10:00,03/04/2026 10:00,03/04/2026 11:00\n"
    )
    outcome = command("init", tmp_path / "jobs.csv", "--site", tmp_path)
    assert outcome.code == 0 and "How to read jobs.csv, line 2" in outcome.err and "date_order" in outcome.err
