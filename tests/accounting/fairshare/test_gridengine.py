import shutil

import pytest

from corehours.accounting.fairshare.drift import latest_drift
from corehours.accounting.fairshare.history import ShareHistory
from corehours.core.site import Site
from tests.support.files import DATA, DEMO_CAPTURES
from tests.support.shares import DAY, T0, assert_adds_up, by_path, ledger, nodes_after, run, share_site
from tests.support.sites import command, query, records

BIRCH, SHORT_RUNS = DEMO_CAPTURES / "birch", DATA / "gridengine"


def last_sample(path):
    rows = [line.split("\t") for line in path.read_text().splitlines() if line[:1].isdigit()]
    rows = rows[max(n for n, row in enumerate(rows) if row[2] == "/") :]
    return rows[0][0], {row[2]: [float(row[n]) for n in (7, 8, 11)] for row in rows}


def shown(site, at):
    return by_path(command("fairshare", "--site", site, "--at", at, "--format", "json").json)


def largest_error(site, sample):
    """Of actual_share. The nodes, and their level and total shares, must be the scheduler's."""
    at, theirs = last_sample(sample)
    ours = shown(site, at)
    assert_adds_up(list(ours.values()))
    assert {path for path, row in ours.items() if row["kind"] != "unmapped"} == set(theirs)
    for path, (level, total, _) in theirs.items():
        assert [ours[path]["level_share"], ours[path]["entitled_share"]] == pytest.approx(
            [level, total], abs=1e-6
        )
    return max(abs(ours[path]["actual_share"] - actual) for path, (_, _, actual) in theirs.items())


@pytest.fixture(scope="module")
def birch(tmp_path_factory):
    files = BIRCH / "accounting", BIRCH / "shares" / "qconf.txt", BIRCH / "shares" / "users.txt"
    return share_site(tmp_path_factory.mktemp("birch"), "gridengine", *files)


def test_the_capture_agrees_with_sge_share_mon(birch):
    assert largest_error(birch, BIRCH / "shares" / "sge_share_mon_u.tsv") < 0.005


def test_virtual_and_unmapped_nodes(birch):
    day = by_path(records(birch, "FROM fairshare_daily WHERE date = '2026-03-11'"))
    assert day["/chip/default/geerin"]["is_virtual"] and not day["/chip/gealice"]["is_virtual"]
    assert day["/(unmapped)/misc"]["usage"] > 0


def test_gefrank_has_two_lives_and_restarts_at_zero(birch):
    first, second = query(
        birch,
        """SELECT strftime(created_time, '%X'), strftime(deleted_time, '%X'), is_automatic, oticket, fshare,
           default_project, is_estimate FROM user_lifetimes WHERE user_name = 'gefrank' ORDER BY 1""",
    )
    assert first[0] == "23:00:48" and "23:22" < first[1] <= "23:24:00"
    assert second == ("23:55:15", None, True, 5, 100, "verif", False)
    leaf = "/research/verif/default/gefrank"
    before, gone, again = (shown(birch, f"2026-03-10T{time}") for time in ("23:20", "23:30", "23:55:15"))
    assert before[leaf]["usage"] > 0 and leaf not in gone and again[leaf]["usage"] == 0
    assert gone["/research/verif"]["usage"] > 0
    refusal = command("fairshare", "--site", birch, "--explain", "gefrank", "--at", "2026-03-10T23:30")
    assert "deleted at 2026-03-10 23:23, which erased the usage" in refusal.err


@pytest.mark.parametrize(
    ("at", "tickets"),
    [
        (
            1773189300,
            {"/chip/gealice": 73004, "/chip/gebob": 7376, "/chip/default/geerin": 12268, "/gecarol": 7344},
        ),
        (
            1773189601,
            {
                "/research/verif/default/gebob": 45956,
                "/research/verif/default/gefrank": 35940,
                "/research/analog": 13008,
                "/default/gedave": 5084,
            },
        ),
    ],
)
def test_short_term_targets_agree_with_the_tickets_in_qstat(birch, at, tickets):
    ours = shown(birch, at)
    for path, count in tickets.items():
        assert ours[path]["short_target_share"] == pytest.approx(count / 100_000, abs=0.025)


def test_measured_usage_from_snapshots_with_only_a_modification_time(tmp_path):
    shares = SHORT_RUNS / "shares" / "measured"
    files = SHORT_RUNS / "measured" / "accounting", shares / "config", shares / "users.txt"
    assert largest_error(share_site(tmp_path, "gridengine", *files), shares / "last_sample.tsv") < 0.005


def test_a_configuration_that_changed_on_the_way(tmp_path):
    """Its config/ is the end state. When usage_scaling began is in the capture's log of actions alone."""
    shares = shutil.copytree(SHORT_RUNS / "shares" / "edge", tmp_path / "shares")
    host = shares / "config" / "qconf_se_ge-node1.txt"
    after = host.read_text()
    before = after.replace("cpu=2.000000", "NONE")
    host.write_text(f"### 1773140200 qconf -se ge-node1\n{before}### 1773140609 qconf -se ge-node1\n{after}")
    site = share_site(tmp_path, "gridengine", SHORT_RUNS / "edge" / "accounting", shares)
    # The share tree also charges each job's wait after dispatch, which no record holds: 8 s of gecarol's 28.
    assert largest_error(site, shares / "last_sample.tsv") < 0.013
    assert latest_drift(ShareHistory(Site.locate(site), "c").sources.parts("fairshare_reported")).size < 0.013
    lifetimes = query(site, "SELECT user_name, is_automatic, deleted_time IS NULL FROM user_lifetimes")
    assert lifetimes == [("gealice", False, True), ("gebob", True, False), ("gecarol", False, True)]


def test_a_single_default_node_shares_by_user(tmp_path):
    runs = [run("ann", 0, 300, cpu_seconds=300), run("bob", 0, 100, cpu_seconds=100)]
    tracked = ledger(tmp_path, "gridengine", runs, {"/default": ("default", 10)}, half_life_seconds=0)
    nodes = nodes_after(tracked, DAY)
    assert [nodes[f"/default/{user}"]["entitled_share"] for user in ("ann", "bob")] == [0.5, 0.5]
    assert nodes["/default/ann"]["actual_share"] == 0.75


def test_the_compensation_factor_holds_back_the_short_term_target(tmp_path):
    runs = [run("ann", 0, 200, cpu_seconds=20), run("bob", 0, 200, cpu_seconds=40_500)]
    tree = {"/ann": ("user", 10), "/bob": ("user", 90), "/idle": ("user", 500)}
    free, held = (
        nodes_after(
            ledger(tmp_path, "gridengine", runs, tree, half_life_seconds=0, compensation_factor=f), 100
        )
        for f in (0, 2)
    )
    # The claims are 10^2 / 10 and 90^2 / 20250. The cap, 2 x 0.1, then scales ann's by 0.2 / (10 / 10.4).
    assert free["/ann"]["long_target_share"] == pytest.approx(0.1)
    assert free["/ann"]["short_target_share"] == pytest.approx(10 / 10.4)
    assert held["/ann"]["short_target_share"] == pytest.approx(2.08 / 2.48)


def test_many_idle_users_share_one_node_and_keep_their_entitlement(tmp_path):
    lifetimes = [{"user_name": f"u{n}"} for n in range(3000)]
    tree = {"/default": ("default", 1), "/u1": ("user", 1)}
    tracked = ledger(tmp_path, "gridengine", [run("u0", 0, 10, cpu_seconds=10)], tree, lifetimes)
    nodes = nodes_after(tracked, 60)
    assert len(nodes) == 5 and nodes["/default/u0"]["entitled_share"] == pytest.approx(0.5 / 2999)
    assert_adds_up(list(nodes.values()))


def test_a_project_is_known_by_its_name_and_keeps_a_deleted_users_usage(tmp_path):
    tree = {"/p": ("group", 1), "/p/default": ("default", 1), "/default": ("default", 1)}
    runs = [run("ann", 0, 10, cpu_seconds=10, project="p"), run("ann", 0, 10, cpu_seconds=7)]
    lifetimes = [{"user_name": "ann", "deleted_time": T0 + 100}]
    nodes = nodes_after(ledger(tmp_path, "gridengine", runs, tree, lifetimes, half_life_seconds=0), 200)
    assert {path: row["usage"] for path, row in nodes.items()} == {
        "/": 10,
        "/default": 0,
        "/p": 10,
        "/p/default": 10,
    }
