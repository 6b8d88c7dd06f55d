"""GPUs that Slurm does not track, and files of several clusters under one name."""

import pytest

from corehours.accounting.jobs.scheduler_setup import mixed_cluster_warnings, untracked_gpu_warnings
from corehours.core.site import Site
from corehours.store.catalogue import load_published
from tests.support.sites import build, contents, make_site, one_cluster, query
from tests.support.slurm import dump, written

MARCH_1, DAY = 1_772_323_200, 86400
GPUS = "SELECT job_id, num_gpus FROM job_runs ORDER BY job_id"


def site_with(folder, more="", **files):
    (folder / "in").mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        written(folder / "in", text, name)
    build(make_site(folder, one_cluster("slurm", "in", more=more)))
    return folder


def warnings(check, folder):
    site = Site.locate(folder)
    return list(check(site.settings, load_published(site)))


def nodes(time, **listed):
    return f"### {time} scontrol show node\n" + "".join(
        f"NodeName={name} Arch=x86_64 CPUTot=8 Gres={gres} State=IDLE CfgTRES=cpu=8{tres} AllocTRES=\n"
        for name, (gres, tres) in listed.items()
    )


def job(number, hosts, day=2, tres=""):
    start = MARCH_1 + (day - 1) * DAY
    times = {"Submit": str(start), "Start": str(start), "End": str(start + 3600)}
    return {"JobID": str(number), "NodeList": hosts, "AllocTRES": f"cpu=4{tres}", **times}


def test_only_runs_that_could_have_had_gpus_become_unknown(tmp_path):
    listing = nodes(
        MARCH_1 + 9 * DAY,
        g1=("gpu:h100:8(S:0-1)", ""),
        g2=("gpu:a100:4", ",gres/gpu:a100=4"),
        g3=("gpu:4,shard:16", ",gres/gpu=4"),
        n1=("(null)", ""),
    )
    hosts = ["g1", "n1,g[1-2]", "g2", "g3", "n1", ""]
    jobs = dump(*(job(n, own) for n, own in enumerate(hosts, 1)), job(7, "g3", tres=",gres/gpu=2"))
    site = site_with(tmp_path, nodes=listing, jobs=jobs)
    assert [gpus for _, gpus in query(site, GPUS)] == [None, None, 0, None, 0, None, 2]
    (warning,) = warnings(untracked_gpu_warnings, site)
    assert "on g1, g3," in warning and "Add gres/gpu,gres/shard to AccountingStorageTRES" in warning


def test_the_cure_ends_it_and_nights_equal_one_run(tmp_path):
    files = {
        "jobs": dump(job(1, "g1", 2), job(2, "g1", 5), job(3, "g1", 7)),
        "before": nodes(MARCH_1 + 3 * DAY, g1=("gpu:2", "")),
        "after": nodes(MARCH_1 + 5 * DAY, g1=("gpu:2", ",gres/gpu=2")),
    }
    for name, text in files.items():
        site = site_with(tmp_path / "nightly", **{name: text})
    assert query(site, GPUS) == [("1", None), ("2", None), ("3", 0)]
    assert warnings(untracked_gpu_warnings, site) == []
    assert contents(site) == contents(site_with(tmp_path / "once", **files))


@pytest.mark.parametrize(("tracked", "gpus"), [("cpu,mem,gres/gpumem", None), ("cpu,mem,gres/gpu", 0)])
def test_without_a_list_of_nodes_the_configuration_tells(tmp_path, tracked, gpus):
    config = (
        "Configuration data as of 2026-03-10T12:00:00\nGresTypes = gpu,shard\n"
        f"AccountingStorageTRES = {tracked}\nPriorityType = priority/basic\n"
    )
    site = site_with(tmp_path, config=config, jobs=dump(job(1, "n1")))
    assert query(site, GPUS) == [("1", gpus)]
    assert len(warnings(untracked_gpu_warnings, site)) == (gpus is None)


@pytest.mark.parametrize(
    "other",
    [
        dump({"Cluster": "Rowan", "JobID": "2"}),
        "Cluster|NodeName|TimeStart|TimeEnd|State\nrowan|n1|1772445600|1772449200|DOWN\n",
        "Cluster|ID|Name|TimeStart|TimeEnd|NodeName|Flags|TRES\nrowan|5|x|1772445600|1772449200|n1||cpu=8\n",
    ],
)
def test_files_of_two_clusters(tmp_path, other):
    site = site_with(tmp_path, a=dump({"Cluster": "alder"}), b=other, c=dump({"JobID": "3"}))
    (warning,) = warnings(mixed_cluster_warnings, site)
    assert "alder in in/a, rowan in in/b" in warning and "slurm_cluster" in warning
    assert warnings(mixed_cluster_warnings, site_with(tmp_path, more='slurm_cluster = "alder"')) == []
