import pytest

from corehours.accounting.fairshare.drift import drift_warnings
from corehours.core.site import Site
from corehours.store.catalogue import load_published
from tests.support.files import DEMO_CAPTURES
from tests.support.shares import DAY, HOUR, T0, by_path, share_site
from tests.support.sites import command, make_site, one_cluster

SETTINGS = """
[clusters.c.fairshare]
half_life = "2d"
shares = {physics = 1, "physics/ann" = 3, biology = 3, solo = 0}
"""
JOBS = [
    (1, "ann", "physics", 24),
    (2, "ann", "physics", 8),
    (3, "bob", "physics", 16),
    (4, "cy", "biology", 12),
]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Synthetic jobs that all ran for the same hour."""
    folder = tmp_path_factory.mktemp("configured")
    lines = ["JobID|User|Account|State|Submit|Start|End|NCPUS"]
    for job, user, account, cores in [*JOBS, (5, "solo", "", 4), (6, "eve", "art", 5)]:
        lines.append(f"{job}|{user}|{account}|COMPLETED|{T0}|{T0}|{T0 + HOUR}|{cores}")
    (folder / "jobs.txt").write_text("\n".join(lines) + "\n")
    return share_site(folder, "slurm", "jobs.txt", more=SETTINGS)


def fairshare(site, *arguments):
    return command("fairshare", "--site", site, *arguments)


def test_shares_from_the_settings(site):
    nodes = by_path(fairshare(site, "--format", "json").json)
    assert {path: row["entitled_share"] for path, row in nodes.items() if row["kind"] == "user"} == {
        "/biology/cy": 0.75,
        "/physics/ann": 0.1875,
        "/physics/bob": 0.0625,
        "/solo": 0,
    }
    assert nodes["/physics/ann"]["actual_share"] == pytest.approx(0.5) and nodes["/solo"]["factor"] == 0
    assert "/(unmapped)/art/eve" in nodes and not nodes["/"]["is_assumed"]


def test_the_table_is_a_tree(site):
    names = [line[:12].rstrip() for line in fairshare(site).out.splitlines()]
    assert names[:7] == ["node", "/", "  biology", "    cy *", "  physics", "    ann", "    bob *"]


@pytest.mark.parametrize("name", ["physics", "/physics"])
def test_explain_a_group(site, name):
    (group,) = fairshare(site, "--explain", name, "--format", "json").json
    assert (group["entitled_share"], group["actual_share"]) == pytest.approx((1 / 4, 48 / 64))
    assert group["explanation"].startswith("physics at /physics is over its share")


def test_explain(site):
    (ann,) = fairshare(site, "--explain", "ann", "--format", "json").json
    # physics has a quarter of the shares and three quarters of the usage; within it ann is below hers.
    assert ann["held_back_by"] == "/physics"
    assert [job["job_id"] for job in ann["heaviest_jobs"]] == ["1", "2"]
    assert sum(job["usage"] for job in ann["heaviest_jobs"]) == pytest.approx(ann["usage"])
    # 0.5 falls to 0.1875 in log2(8 / 3) half-lives, which is 2 days 19:55 after 01:00.
    assert ann["back_to_share_time"].startswith("2026-01-03T20:55")
    for user, words in {
        "ann": "holds ann back is /physics: at the top level it has 25.0% of the shares but 75.0% of the",
        "cy": "No level of the tree holds cy back",
        "solo": "with no shares",
        "eve": "maps to no node",
    }.items():
        assert words in fairshare(site, "--explain", user).out


def test_times_outside_the_logs(site):
    late, early = (fairshare(site, "--at", at, "--format", "json") for at in (T0 + DAY, "1999-01-01"))
    assert "latest moment" in late.err and late.json == fairshare(site, "--format", "json").json
    assert "No job" in early.err and {row["usage"] for row in early.json} == {0}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--explain", "anne"], "did you mean 'ann'"),
        (["--explain", "eve", "--at", "1999-01-01"], "the user has jobs, so try a time when"),
        (["--shares", "physic=2"], "did you mean /physics"),
        (["--shares", "physics=-2"], "such as physics/ann=20"),
        (["--half-life", "7"], "a number and a unit"),
        (["--at", "noon"], "ISO 8601"),
        (["--cluster", "x"], "it has: c"),
        (["--explain", "ann", "--half-life", "1d"], "cannot be used with"),
    ],
)
def test_wrong_calls(site, arguments, message):
    outcome = fairshare(site, *arguments)
    assert outcome.code == 2 and message in outcome.err


def test_the_check_warns_when_the_scheduler_disagrees(tmp_path):
    alder = DEMO_CAPTURES / "alder"
    files = [
        alder / "sacct",
        *(path for path in (alder / "shares").iterdir() if not path.name.startswith("qos")),
    ]
    share_site(tmp_path, "slurm", *files, timezone="America/New_York")

    def check(tolerance):
        make_site(tmp_path, one_cluster("slurm", *files, timezone="America/New_York", more=tolerance))
        site = Site.locate(tmp_path)
        return list(drift_warnings(site.settings, load_published(site)))

    # Without the QOS list, the usage factors are missed.
    strict, lax = (check(f"fairshare.drift_tolerance = {tolerance}") for tolerance in (0.005, 0.5))
    assert lax == [] and "Fair share in c has drifted" in strict[0]


def test_a_tree_without_usage_says_when_there_was_some(tmp_path):
    (tmp_path / "jobs.txt").write_text(
        "JobID|User|Account|State|Submit|Start|End|NCPUS\n"
        "1|ann|a|COMPLETED|1767225600|1767225600|1767229200|1\n2|ann|a|PENDING|1767398400|Unknown|Unknown|1\n"
    )
    site = share_site(tmp_path, "slurm", "jobs.txt", more='[clusters.c.fairshare]\nhalf_life = "10m"')
    assert "use --at 2026-01-01T01:00:00+00:00" in fairshare(site).err
    assert "use --at" not in fairshare(site, "--at", "2026-01-01T01:00").err
