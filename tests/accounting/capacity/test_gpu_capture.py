"""GPUs on a real Slurm, against the answers worked out from its dump and against its own sreport."""

import pytest

from tests.support.files import shared
from tests.support.larch import expected_rows
from tests.support.sites import build, make_site, one, one_cluster, query

CAPTURE = "captures/slurm-gpu"
NOON = "2026-12-15 12:00:00+01"


@pytest.fixture(scope="module", params=["base", pytest.param("more", marks=pytest.mark.deep)])
def larch(request, tmp_path_factory):
    files = shared(f"{CAPTURE}/{request.param}/collector")
    site = make_site(tmp_path_factory.mktemp("larch"), one_cluster("slurm", files, timezone="Europe/Berlin"))
    build(site)
    return request.param, site


def test_gpu_seconds_by_model_and_partition(larch):
    run, site = larch
    rows = expected_rows("gpu_seconds", run)
    assert len(rows) == 9
    for row in rows:
        whole = row["partition"] == "all"
        sql = f"""
            SELECT coalesce(sum(used_hours), 0) * 3600 FROM {"" if whole else "queue_"}resource_hourly
            WHERE resource = 'gpu' AND ? IN (name, 'all') AND ? = {"'all'" if whole else "queue"}
        """
        assert one(site, sql, row["model"], row["partition"]) == pytest.approx(int(row["gpu_seconds"])), row


def test_capacity_net_of_the_outage(larch):
    run, site = larch
    rows = [row for row in expected_rows("gpu_capacity", run) if row["window"] == "sreport"]
    assert len(rows) == 3
    for row in rows:
        sql = f"""
            SELECT sum(capacity_hours) * 3600, sum(unavailable_hours) * 3600, sum(used_hours) * 3600
            FROM resource_hourly WHERE resource = 'gpu' AND ? IN (name, 'all') AND hour < '{NOON}'
        """
        (ours,) = query(site, sql, row["model"])
        for names in (
            "gross_seconds down_seconds used_seconds",
            "sreport_reported sreport_down sreport_allocated",
        ):
            assert ours == pytest.approx([int(row[name]) for name in names.split()]), row


def test_memory_agrees_with_sreport(larch):
    run, site = larch
    report = shared(f"{CAPTURE}/{run}/sreport/cluster_all_tres.txt").read_text().splitlines()
    (line,) = [line.split("|") for line in report if line.startswith("larch|mem|")]
    sql = f"""
        SELECT sum(used_hours), sum(unavailable_hours), sum(capacity_hours)
        FROM resource_hourly WHERE resource = 'memory' AND hour < '{NOON}'
    """
    # sreport counts MiB-seconds.
    ours = [hours * 3600 * 1024 for hours in query(site, sql)[0]]
    assert ours == pytest.approx([int(line[place]) for place in (2, 3, 7)])


def test_a_node_in_two_partitions_counts_in_each_and_once_in_the_cluster(larch):
    _, site = larch
    hour = "resource = 'gpu' AND name = 'v100' AND hour = '2026-12-15 11:00:00+01'"
    by_queue = query(site, f"SELECT queue, capacity_hours FROM queue_resource_hourly WHERE {hour} ORDER BY 1")
    assert by_queue == [("condo", 4), ("gpu", 8)]
    assert one(site, f"SELECT capacity_hours FROM resource_hourly WHERE {hour}") == 8


def test_the_peaks_that_the_capture_states(larch):
    run, site = larch
    peaks = dict(
        query(site, "SELECT coalesce(name, resource), max(peak_used) FROM resource_hourly GROUP BY 1")
    )
    assert peaks["v100"] == 8
    assert run != "base" or (peaks["cpu"], peaks["a100"]) == (240, 8)
