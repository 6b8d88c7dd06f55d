import math
import random
import shutil

import pytest

from corehours.accounting.fairshare.drift import latest_drift
from corehours.accounting.fairshare.history import ShareHistory
from corehours.accounting.fairshare.in_force import shares_in_force
from corehours.core.site import Site
from tests.support.files import DATA, DEMO_CAPTURES
from tests.support.shares import DAY, HOUR, assert_adds_up, by_path, ledger, nodes_after, run, share_site
from tests.support.sites import command, query, records

ALDER, SHARES = DEMO_CAPTURES / "alder", DATA / "slurm" / "shares"
JOBS, ZONE = ALDER / "sacct" / "full_epoch.txt", "America/New_York"
RESTART = 1762074060
# Job 36 ended in the very second of this report, just after it.
SAME_SECOND = 1762073773
ERRORS = f"""
    SELECT max(abs(usage - reported_usage - 0.5)) FILTER (epoch(time) <> {SAME_SECOND}),
        max(abs(factor - reported_factor)) FILTER (epoch(time) < {RESTART}),
        max(abs(factor - reported_factor)) FILTER (epoch(time) > {RESTART}),
        count(usage), count(*) FILTER (is_opening_balance)
    FROM fairshare_reported
"""


@pytest.fixture(scope="module")
def alder(tmp_path_factory):
    ticks = f"[clusters.c.fairshare]\ndecay_times = [{', '.join((SHARES / 'ticks.txt').read_text().split())}]"
    return share_site(
        tmp_path_factory.mktemp("alder"), "slurm", JOBS, ALDER / "shares", timezone=ZONE, more=ticks
    )


def test_given_the_ticks_the_capture_agrees_with_sshare(alder):
    ((usage, fair_tree, classic, rows, openings),) = query(alder, ERRORS)
    # sshare cuts usage to a whole number.
    assert usage <= 0.5 and fair_tree < 1e-6 and classic < 0.025
    assert (rows, openings) == (11 * 21, 0)


def test_level_shares_and_level_fs_agree_with_sshare(alder):
    nodes = by_path(command("fairshare", "--site", alder, "--at", 1762073982, "--format", "json").json)
    assert_adds_up(list(nodes.values()))
    for path, theirs in {
        "/chip": [0.594059, 1.512478],
        "/chip/verif/slalice": [0.666667, 7.746161],
        "/research/slgina": [0.8, 0.855194],
    }.items():
        assert [nodes[path]["level_share"], nodes[path]["level_factor"]] == pytest.approx(theirs, abs=1e-6)
    assert nodes["/chip/verif/sldave"]["entitled_share"] == nodes["/chip/verif"]["entitled_share"]


def test_a_configuration_holds_from_its_boot_time(alder):
    rows = query(alder, "SELECT value, epoch(valid_from) FROM share_settings WHERE name = 'algorithm'")
    assert rows == [("fair_tree", None), ("classic", RESTART)]


def test_the_tree_and_half_life_in_force(alder):
    sources = ShareHistory(Site.locate(alder), "c").sources
    found = shares_in_force([*sources.parts("share_trees"), *sources.parts("share_settings")], RESTART)
    assert len(found.nodes) == 21 and found.half_life_seconds == pytest.approx(600, rel=0.001)
    assert shares_in_force([], RESTART).half_life_seconds == pytest.approx(7 * DAY)


def test_without_the_ticks_boot_time_stands_in_and_copies_change_nothing(alder, tmp_path):
    copies = tmp_path / "copies"
    shutil.copytree(ALDER / "shares", copies)
    (copies / "sshare.txt").write_text((ALDER / "shares" / "sshare.txt").read_text() + "\n")
    trees = SHARES / "assoc_parent.txt", SHARES / "assoc_tree_fixed.txt"
    site = share_site(tmp_path, "slurm", copies, *trees, ALDER / "shares", JOBS, timezone=ZONE)
    ((_, fair_tree, classic, rows, openings),) = query(site, ERRORS)
    assert fair_tree < 1e-6 and classic < 0.025 and (rows, openings) == (11 * 21, 0)
    assert query(site, "SELECT max(abs(actual_share - reported_actual_share)) FROM fairshare_reported") < [
        (0.01,)
    ]
    assert query(site, "FROM share_trees") == query(alder, "FROM share_trees")


def test_without_limits_what_a_job_uses_after_its_last_tick_is_free(tmp_path):
    others = (
        path for path in (ALDER / "shares").iterdir() if path.name.startswith(("dump", "qos", "partition"))
    )
    jobs = DATA / "slurm" / "v24.11" / "full_epoch.txt"
    site = share_site(tmp_path, "slurm", jobs, SHARES / "v24.11", *others, timezone=ZONE)
    rows = records(site, "FROM fairshare_reported")
    assert len(rows) == 21 and all(math.floor(row["usage"]) == row["reported_usage"] for row in rows)


def test_logs_that_begin_late_take_their_opening_balance_from_sshare(tmp_path):
    site = share_site(tmp_path, "slurm", DATA / "slurm" / "dump2_epoch.txt", ALDER / "shares", timezone=ZONE)
    assert query(site, "SELECT bool_or(is_opening_balance) FROM fairshare_reported") == [(True,)]
    assert latest_drift(ShareHistory(Site.locate(site), "c").sources.parts("fairshare_reported")).size < 0.002


TREE = {"/a": ("group", 1), "/a/ann": ("user", 1)}


@pytest.mark.parametrize(
    ("billing", "rate"), [("sum", 4 + 8 + 6 + 5), ("max_tres", 8 + 5), ("max_tres_gres", 19)]
)
def test_billing_weights_and_usage_factors(tmp_path, billing, rate):
    held = "billing=1,cpu=4,gres/gpu:a100=2,gres/gpu=2,license/vcs=1,mem=32G"
    runs = [run("ann", 0, 100, account="a", queue="q", qos="high", resources=held)]
    weights = f"cpu=1,mem={0.25 / 1024},gres/gpu=3,license/vcs=5"
    settings = {"billing": billing, "billing_weights__q": weights, "usage_factor__high": 2}
    tracked = ledger(tmp_path, "slurm", runs, TREE, half_life_seconds=0, **settings)
    assert nodes_after(tracked, HOUR)["/a/ann"]["usage"] == pytest.approx(rate * 2 * 100)


@pytest.mark.parametrize(
    ("period", "hours"), [("none", 120), ("daily", 19), ("weekly", 43), ("monthly", 115)]
)
def test_usage_is_reset_at_the_clusters_midnight(tmp_path, period, hours):
    runs = [run("ann", 0, 5 * DAY, account="a")]
    tracked = ledger(tmp_path, "slurm", runs, TREE, zone=ZONE, half_life_seconds=0, usage_reset_period=period)
    assert nodes_after(tracked, 5 * DAY)["/"]["usage"] == pytest.approx(hours * HOUR)


def test_partitions_and_accounts_whose_share_is_parent(tmp_path):
    tree = {"/a": ("group", None), "/a/ann": ("user", 1), "/a/ann@gpu": ("user", 2), "/bob": ("user", 1)}
    runs = [run("ann", 0, 10, account="a", queue="gpu"), run("ann", 0, 30, account="a", queue="cpu")]
    nodes = nodes_after(
        ledger(tmp_path, "slurm", [*runs, run("eve", 0, 5, account="a")], tree, half_life_seconds=0), 60
    )
    assert [nodes[path]["entitled_share"] for path in tree] == [0.75, 0.25, 0.5, 0.25]
    assert [nodes[path]["usage"] for path in ("/", "/a/ann", "/a/ann@gpu", "/(unmapped)/a/eve")] == [
        40,
        30,
        10,
        5,
    ]


def walked_ranks(nodes):
    """Fair Tree, one node at a time."""
    users = sum(row["kind"] == "user" for row in nodes.values())
    ranks, state = {}, {"left": users, "rank": users}

    def level_fs(row, parent):
        used = row["usage"] / parent["usage"] if parent["usage"] else 0
        if row["shares"] is None or (row["shares"] and not used):
            return math.inf
        return row["level_share"] / used if row["shares"] else 0

    def walk(parent, is_tied):
        below = [r for p, r in nodes.items() if p != "/" and (p.rpartition("/")[0] or "/") == parent["path"]]
        below.sort(key=lambda row: (-level_fs(row, parent), row["kind"] != "user"))
        for place, row in enumerate(below):
            tied = level_fs(row, parent) == level_fs(below[place - 1], parent) if place else is_tied
            if row["kind"] == "user":
                state["rank"] = state["rank"] if tied else state["left"]
                ranks[row["path"]] = state["rank"] / users
                state["left"] -= 1
            else:
                walk(row, tied)

    walk(nodes["/"], False)
    return ranks


@pytest.mark.parametrize("seed", range(25))
def test_fair_tree_on_random_trees(tmp_path, seed):
    chance, tree, accounts, runs = random.Random(seed), {}, [""], []
    for number in range(30):
        parent = chance.choice(accounts)
        if chance.random() < 0.3:
            accounts.append(f"{parent}/a{number}")
            tree[accounts[-1]] = ("group", chance.choice([0, 1, 1, 5]))
        else:
            tree[f"{parent}/u{number}"] = ("user", chance.choice([0, 1, 1, 3, None]))
            account = parent.rpartition("/")[2] or "root"
            runs.append(run(f"u{number}", 0, 64, account=account, num_cores=chance.choice([0, 0, 1, 2])))
    nodes = nodes_after(ledger(tmp_path, "slurm", runs, tree, half_life_seconds=0), HOUR)
    assert_adds_up(list(nodes.values()))
    assert {path: row["factor"] for path, row in nodes.items() if row["kind"] == "user"} == walked_ranks(
        nodes
    )


def test_billing_by_another_field_leaves_the_shares_alone(tmp_path):
    files, last = (JOBS, ALDER / "shares"), "SELECT path, usage FROM fairshare_daily ORDER BY date, path"
    usual = share_site(tmp_path / "usual", "slurm", *files, timezone=ZONE)
    by_user = share_site(tmp_path / "user", "slurm", *files, timezone=ZONE, more='account_field = "user"')
    assert query(by_user, last) == query(usual, last) != []
