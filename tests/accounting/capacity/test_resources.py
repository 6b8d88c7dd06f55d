"""Capacity from settings, pools of licences and stranded GPUs, on small sites that are worked out by hand."""

import pytest

from tests.support.job_csv import csv_of
from tests.support.resource_site import CLUSTERS, capacity
from tests.support.sites import build, command, csv_site, make_site, one_cluster, query
from tests.support.slurm import dump, written

START, HOUR = 1_773_100_800, 3600  # Midnight before 2026-03-10, in UTC.


def at(hour):
    return str(round(START + hour * HOUR))


def job(first, last, submitted=None, **more):
    times = {
        "submit_time": first if submitted is None else submitted,
        "start_time": first,
        "finish_time": last,
    }
    return {name: at(hour) for name, hour in times.items()} | more


def test_dated_capacity_replaces_the_earlier_and_names_the_model(tmp_path):
    entries = """
        [[capacity]]
        resource = "gpu"
        name = "H100"
        amount = 4
        [[capacity]]
        resource = "gpu"
        name = "h100"
        amount = 8
        from = 2026-03-11
        [[capacity]]
        resource = "cpu"
        amount = 10
        to = 2026-03-10
    """
    site = csv_site(tmp_path, timezone="Asia/Kolkata", more=entries)
    written(site / "in", csv_of(job(17, 20, num_gpus=2)), "jobs.csv")
    build(site)
    # In India the eleventh begins at 18:30 UTC.
    sql = "SELECT name, capacity_hours, used_hours FROM resource_hourly WHERE resource = 'gpu' ORDER BY hour"
    assert query(site, sql) == [("h100", 4, 2), ("h100", 6, 2), ("h100", 8, 2)]
    assert query(site, "SELECT capacity_core_hours FROM utilization_hourly ORDER BY hour") == [
        (10,),
        (None,),
        (None,),
    ]


def test_clusters_that_share_a_pool_reach_its_limit_together(tmp_path):
    config = """
        [clusters.a]
        scheduler = "csv"
        files = "a.csv"
        [clusters.b]
        scheduler = "csv"
        files = "b.csv"
        [resources.vcs]
        kind = "license"
        size = 3
        other_names = ["b/sim"]
    """
    site = make_site(tmp_path, config)
    written(site, csv_of(job(0, 1.5, licenses="vcs=2"), job(1.5, 2, 0.25, licenses="vcs=1")), "a.csv")
    written(site, csv_of(job(0.5, 2, licenses="SIM")), "b.csv")
    build(site)
    columns = (
        "cluster, capacity_hours, used_hours, peak_used, hours_at_limit, wait_hours, wait_hours_at_limit"
    )
    assert query(site, f"SELECT {columns} FROM license_hourly ORDER BY hour") == [
        (None, 3, 2.5, 3, 0.5, 0.75, 0.5),
        (None, 3, 2.5, 3, 0.5, 0.5, 0.5),
    ]
    sql = "SELECT cluster, sum(used_hours), sum(capacity_hours) FROM resource_hourly WHERE name = 'vcs'"
    assert query(site, f"{sql} GROUP BY 1 ORDER BY 1") == [("a", 3.5, None), ("b", 1.5, None)]


NODES = f"### {at(0)}\n" + "".join(
    f"NodeName={name} CPUTot=8 Gres={gres} RealMemory=65536 State=MIXED Partitions=p\n"
    for name, gres in (("g1", "gpu:a100:4"), ("g2", "gpu:a100:4"), ("c1", "(null)"))
)


def slurm_job(number, first, last, nodes, cores, memory, gpus):
    hosts = 2 if "[" in nodes else 1
    tres = f"cpu={cores},mem={memory}G,node={hosts}" + (f",gres/gpu={gpus}" if gpus else "")
    times = {"Submit": at(first), "Start": at(first), "End": at(last), "Elapsed": None}
    return {"JobID": str(number), **times, "NCPUS": str(cores), "AllocTRES": tres, "NodeList": nodes}


def test_stranded_gpus(tmp_path):
    runs = [
        # All cores for half an hour, by two runs together, with one GPU in use.
        (0, 1, "g1", 4, 1, 1),
        (0.5, 1, "g1", 4, 1, 0),
        # All memory, and no GPU.
        (1, 2, "g2", 1, 64, 0),
        # Two whole nodes with all of their GPUs, and then with none. A node without GPUs strands none.
        (2, 3, "g[1-2]", 16, 2, 8),
        (3, 4, "g[1-2]", 16, 2, 0),
        (3, 4, "c1", 8, 64, 0),
        # Ten cores may be eight and two, or five and five.
        (4, 5, "g[1-2]", 10, 2, 2),
        # Four cores fill neither node, however they are divided.
        (5, 6, "g[1-2]", 4, 2, 2),
        # The record does not say where it ran.
        (6, 7, "", 1, 1, 0),
    ]
    jobs = written(tmp_path, dump(*(slurm_job(number, *run) for number, run in enumerate(runs, 1))))
    build(make_site(tmp_path, one_cluster("slurm", jobs, written(tmp_path, NODES, "nodes"))))
    sql = "SELECT stranded_hours FROM resource_hourly WHERE name = 'a100' ORDER BY hour"
    assert [hours for (hours,) in query(tmp_path, sql)] == [1.5, 4, 0, 8, None, 0, None]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("[resources.vcs]\nsize = 4", "say what it is"),
        ('[resources.shard]\ngpu_fraction = "a quarter"', "is not a fraction"),
        ('[resources.cpu]\nkind = "other"', "is built in"),
        (
            '[resources.a]\nkind = "other"\nother_names = ["B"]\n[resources.b]\nkind = "other"',
            "a name of a too",
        ),
        ('[resources.a]\nkind = "other"\nother_names = ["d/x"]', "no cluster 'd'"),
        ('[[capacity]]\nresource = "gpus"\namount = 1', "no resource 'gpus'"),
        ('[[capacity]]\nresource = "license"\namount = 1', "which licence"),
        ('[[capacity]]\nresource = "gpu"\namount = 1\n' * 2, "from the same day"),
    ],
)
def test_a_wrong_setting_is_refused(tmp_path, settings, cause):
    outcome = command("status", "--site", csv_site(tmp_path, more=settings))
    assert outcome.code == 2 and cause in outcome.err and "corehours.toml" in outcome.err


@pytest.mark.parametrize("name", ["VCS", "sim"])
def test_a_local_size_of_a_shared_pool_is_refused(tmp_path, name):
    pool = '[resources.vcs]\nkind = "license"\nsize = 3\nother_names = ["a/sim"]\n'
    site = make_site(tmp_path, CLUSTERS + pool + capacity("license", 5, name=name))
    outcome = command("status", "--site", site)
    assert outcome.code == 2 and "all clusters share the pool of vcs" in outcome.err


def test_hours_of_unknown_use_do_not_make_gpus_look_fuller(tmp_path):
    sizes = [capacity("gpu", 1, name=name, cluster="c") for name in ("h100", "l40")]
    site = make_site(tmp_path, '[clusters.c]\nscheduler = "csv"\nfiles = "c.csv"\n' + "".join(sizes))
    runs = [
        job(0, 1, num_gpus=1, gpu_model="h100"),
        # A slice of unknown size says nothing about other models. An unknown number of GPUs does.
        job(1, 3, num_gpus=1, gpu_model="l40_1g.6gb"),
        job(3, 4),
        job(0, 1, num_gpus=2, gpu_model="v100"),
    ]
    written(site, csv_of(*runs), "c.csv")
    build(site)
    sql = "SELECT name, list(used_hours ORDER BY hour) FROM resource_hourly WHERE name IN ('h100', 'l40')"
    assert query(site, f"{sql} GROUP BY 1 ORDER BY 1") == [
        ("h100", [1, 0, 0, None]),
        ("l40", [0, None, None, None]),
    ]
    outcome = command("usage", "--resource", "h100", "--site", site, "--format", "json")
    assert [row["percent_used"] for row in outcome.json] == [25] and "may be too low" in outcome.err
    outcome = command("usage", "--resource", "gpu", "--by", "month", "--site", site)
    assert "percent_used leaves out 2 of the used_hours" in outcome.err


def test_use_by_the_hour_is_in_the_site_s_zone(tmp_path):
    site = csv_site(tmp_path, timezone="Asia/Tokyo")
    written(site / "in", csv_of(job(0, 2, num_gpus=1), job(1, 2, num_gpus=2)), "jobs.csv")
    build(site)
    hourly = ("usage", "--site", site, "--format", "json", "--by")
    rows = command(*hourly, "hour", "--resource", "gpu").json
    assert [(row["used_hours"], row["peak_used"]) for row in rows] == [(1, 1), (3, 3)]
    assert [row["hour"] for row in rows] == [row["hour"] for row in command(*hourly, "hour").json]
    refused = command(*hourly, "hour,user", "--resource", "gpu")
    assert refused.code == 2 and "job_resources" in refused.err


def test_a_pool_that_nobody_uses_is_idle(tmp_path):
    site = csv_site(tmp_path, more='[resources.vcs]\nkind = "license"\nsize = 3')
    written(site / "in", csv_of(job(0, 1)), "jobs.csv")
    build(site)
    sql = "SELECT capacity_hours, used_hours, peak_used, hours_at_limit, wait_hours FROM license_hourly"
    assert query(site, sql) == [(3, 0, 0, 0, 0)]


def test_a_grid_engine_queue_has_only_its_own_slots(tmp_path):
    hosts = (
        f"### {at(0)} qhost -q\nHOSTNAME ARCH NCPU LOAD MEMTOT MEMUSE SWAPTO SWAPUS\n{'-' * 60}\n"
        "g1 lx-amd64 16 0.01 64.0G 1.0G 0.0 0.0\n   all.q BIP 0/0/16\n   short.q BIP 0/0/4\n"
    )
    build(make_site(tmp_path, one_cluster("gridengine", written(tmp_path, hosts))))
    sql = "SELECT queue, resource, capacity_hours FROM queue_resource_hourly ORDER BY ALL"
    assert query(tmp_path, sql) == [
        ("all.q", "cpu", 16),
        ("all.q", "memory", 64),
        ("short.q", "cpu", 4),
        ("short.q", "memory", 64),
    ]
