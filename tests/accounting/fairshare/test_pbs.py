import numpy as np
import pytest

from corehours.core.notations.formula import check_formula, compute
from tests.support.files import DEMO_CAPTURES
from tests.support.shares import DAY, T0, assert_adds_up, by_path, ledger, nodes_after, run, share_site
from tests.support.sites import command, query

CEDAR, ZONE = DEMO_CAPTURES / "cedar", "America/New_York"
FIRST_CYCLE = 1793359813
ERRORS = """
    SELECT max(abs(actual_share - reported_actual_share)), max(abs(entitled_share - reported_entitled_share)),
        count(*) - count(usage), bool_or(is_opening_balance)
    FROM fairshare_reported WHERE time >= ?
"""


@pytest.fixture(scope="module")
def cedar(tmp_path_factory):
    return share_site(
        tmp_path_factory.mktemp("cedar"), "pbs", CEDAR / "accounting", CEDAR / "shares", timezone=ZONE
    )


def test_the_capture_agrees_with_every_pbsfs_report(cedar):
    ((actual, entitled, missing, opened),) = query(cedar, ERRORS, "2026-10-30")
    assert actual < 0.01 and entitled < 1e-9 and not missing and not opened


def test_the_time_of_decay_is_fitted(cedar):
    ((time, source),) = query(cedar, "SELECT value, source FROM share_settings WHERE name = 'decay_time'")
    assert source == "fitted" and abs(float(time) - FIRST_CYCLE) < 900


def test_without_reports_decay_counts_from_the_first_event_of_the_log(cedar, tmp_path):
    settings = [path for name in ("resource_group", "sched_config") for path in CEDAR.rglob(f"{name}*")]
    site = share_site(tmp_path, "pbs", CEDAR / "accounting", *settings, timezone=ZONE)
    assert query(site, "SELECT source FROM share_settings WHERE name = 'decay_time'") == [("assumed",)]
    # The first report after a decay, which a wrong time of decay affects most.
    at = "2026-10-31T01:02:11Z"
    theirs = query(cedar, "SELECT path, reported_actual_share FROM fairshare_reported WHERE time = ?", at)
    ours = by_path(command("fairshare", "--site", site, "--at", at, "--format", "json").json)
    assert max(abs(ours[path]["actual_share"] - share) for path, share in theirs) < 0.01


def test_factors_follow_from_the_tree_usage_of_pbsfs(cedar):
    nodes = by_path(
        command("fairshare", "--site", cedar, "--at", "2026-11-02T01:02:10Z", "--format", "json").json
    )
    assert_adds_up(list(nodes.values()))
    assert nodes["/unknown/pbfrank"]["is_virtual"]
    for path, tree_usage, entitled in (
        ("/eng/design/pbalice", 0.662368, 0.315),
        ("/ops/pberin", 0.045008, 0.2),
    ):
        assert nodes[path]["factor"] == pytest.approx(2 ** (-tree_usage / entitled), abs=0.01)


def test_logs_that_begin_late_take_their_opening_balance_from_pbsfs(tmp_path):
    later = [path for path in (CEDAR / "accounting").iterdir() if path.name > "20261030"]
    site = share_site(tmp_path, "pbs", *later, CEDAR / "shares", timezone=ZONE)
    assert query(site, ERRORS, "2026-10-30")[0][3]
    # PBS's lower count of the first day now stands beside our whole one of the later days.
    assert query(site, ERRORS, "2026-10-31T10:00:00Z")[0][0] < 0.015


@pytest.mark.parametrize(
    ("entity", "name"),
    [
        ("euser", "ann"),
        ("egroup", "eng"),
        ("egroup:euser", "eng:ann"),
        ("Account_Name", "cc1"),
        ("queue", "q"),
    ],
)
def test_every_kind_of_entity(tmp_path, entity, name):
    job = run("ann", 0, 10, cpu_seconds=7, group_name="eng", account_string="cc1", queue="q")
    listed = {"/unknown": ("default", None), f"/{name}": ("entity", 1)}
    for tree, path, factor in ((listed, f"/{name}", 0.5), ({"/x": ("entity", 1)}, f"/unknown/{name}", 0)):
        row = nodes_after(ledger(tmp_path, "pbs", [job], tree, entity=entity), 60)[path]
        assert (row["usage"], row["factor"]) == (pytest.approx(7), factor)


def test_a_formula_over_site_resources_decays_in_steps(tmp_path):
    jobs = [
        run("ann", 0, 100, num_cores=2, resources="Resource_List.fpgas=3"),
        run("ann", 0, 50, num_cores=0),
    ]
    settings = {
        "usage_formula": "(ncpus + 2 * fpgas) * walltime",
        "decay_factor": 0.25,
        "decay_time": T0 + 200,
    }
    tracked = ledger(tmp_path, "pbs", jobs, {"/ann": ("entity", 1)}, **settings)
    assert [nodes_after(tracked, time)["/ann"]["usage"] for time in (199, 200, DAY + 200)] == [800, 200, 50]


def test_a_formula_that_divides_by_zero_charges_nothing(tmp_path):
    tracked = ledger(
        tmp_path, "pbs", [run("ann", 0, 9)], {"/ann": ("entity", 1)}, usage_formula="walltime/ngpus"
    )
    assert nodes_after(tracked, 60)["/ann"]["usage"] == 0


def test_formulas_are_arithmetic():
    assert compute("pow(a, 2) - -max(a, 4) / 2", lambda name: np.array([3.0])) == [11]


@pytest.mark.parametrize(
    "text", ["", "a +", "a.b", "open('x')", "'a' * 9", "[a]", "max(a)", "a\0", "9" * 399, "(" * 300]
)
def test_anything_else_is_refused(text):
    with pytest.raises(ValueError):
        check_formula(text)
