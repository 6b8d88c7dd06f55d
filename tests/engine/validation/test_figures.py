from datetime import UTC, datetime

import pytest

from corehours.accounting.jobs.direct import read_file
from tests.support.sites import build, make_site, one, one_cluster, query

MARCH = 1_773_129_600  # 2026-03-10T08:00Z
SACCT = "JobID|State|Start|End|ElapsedRaw|NNodes|NCPUS|NodeList|TotalCPU|MaxRSS\n"


def sacct(job=1, span=7200, elapsed=7200, hosts=1, cores=4, cpu=0, peak=""):
    clock = f"{cpu // 86400}-{cpu % 86400 // 3600:02}:{cpu % 3600 // 60:02}:{cpu % 60:02}"
    return f"{job}|COMPLETED|{MARCH}|{MARCH + span}|{elapsed}|{hosts}|{cores}|n1|{clock}|{peak}\n"


def pbs(span, walltime, start=MARCH, cores=16):
    logged = datetime.fromtimestamp(start + span, UTC)
    return (
        f"{logged:%m/%d/%Y %H:%M:%S};E;41.head;user=ann ctime={start} start={start} end={start + span} "
        f"Resource_List.ncpus={cores} Exit_status=0 resources_used.walltime={walltime}\n"
    )


def qstat(start, end, walltime):
    return (
        "Job Id: 41.head\n    Job_Owner = ann@login\n    job_state = F\n    queue = workq\n"
        f"    resources_used.walltime = {walltime}\n    Resource_List.ncpus = 16\n"
        f"    ctime = {start}\n    stime = {start}\n    obittime = {end}\n    Exit_status = 0\n\n"
    )


def read(tmp_path, text, column):
    (tmp_path / "file").write_text(text)
    reading = read_file(tmp_path / "file")
    return reading.table()[column].to_pylist(), " ".join(reading.batch.warnings)


@pytest.mark.parametrize(("span", "walltime"), [(7200, 10800), (120, 180), (100, 9_000_000), (0, 600)])
def test_a_walltime_beyond_start_to_end_is_replaced_by_that(tmp_path, span, walltime):
    seconds, warnings = read(tmp_path, pbs(span, walltime), "run_seconds")
    assert seconds == [span]
    assert "longer than the time from start to end" in warnings


def test_so_is_one_in_a_listing(tmp_path):
    text = qstat("Tue Mar 10 08:00:00 2026", "Tue Mar 10 10:30:00 2026", "03:30:00")
    seconds, warnings = read(tmp_path, text, "run_seconds")
    assert seconds == [9000]
    assert "longer than the time from start to end" in warnings


def test_a_few_seconds_between_two_daemons_are_no_fault(tmp_path):
    assert read(tmp_path, pbs(100, 102), "run_seconds") == ([102], "")


def test_an_hour_too_many_on_the_night_when_clocks_go_back_is_a_wrong_zone(tmp_path):
    text = qstat("Sun Nov  1 00:00:00 2026", "Sun Nov  1 02:30:00 2026", "03:30:00")
    seconds, warnings = read(tmp_path, text, "run_seconds")
    assert seconds == [12600]
    assert "Check the record and the cluster's timezone" in warnings


def test_slurms_elapsed_time_outweighs_its_printed_times(tmp_path):
    seconds, warnings = read(tmp_path, SACCT + sacct(span=3600), "run_seconds")
    assert seconds == [7200]
    assert "Check the record and the cluster's timezone" in warnings


def test_a_run_on_no_cores_has_unknown_cores_except_in_pbs(tmp_path):
    cores, warnings = read(tmp_path, SACCT + sacct(cores=0) + sacct(2), "num_cores")
    assert cores == [None, 4]
    assert "cores" in warnings or "CPU" in warnings
    assert read(tmp_path, pbs(100, 100, cores=0), "num_cores") == ([0], "")


def test_a_peak_that_no_host_could_hold_is_unknown(tmp_path):
    peaks, warnings = read(tmp_path, SACCT + sacct(peak="16777216T") + sacct(2, peak="2T"), "peak_mem_gb")
    assert peaks == [None, 2048]
    assert "peak memory" in warnings


@pytest.mark.parametrize(
    ("hosts", "cores", "busy_cores", "is_possible"),
    [
        *((1, 1, 32, True), (1, 4, 64, True), (1, 4, 65, False), (1, 4, 492, False)),
        *((1, 128, 256, True), (1, 128, 260, False), (4, 4, 256, True), (4, 4, 260, False)),
    ],
)
def test_the_cpu_time_that_is_warned_of_is_the_one_that_stays_out_of_ratios(
    tmp_path, hosts, cores, busy_cores, is_possible
):
    site = make_site(tmp_path, one_cluster("slurm", "dump"))
    odd = sacct(hosts=hosts, cores=cores, cpu=7200 * busy_cores)
    (site / "dump").write_text(SACCT + odd + sacct(2, cpu=14400))
    assert bool(build(site).ingested.warnings) != is_possible
    efficiencies = query(site, "SELECT cpu_efficiency, wasted_core_hours FROM job_efficiency ORDER BY job_id")
    assert efficiencies == [(busy_cores / cores, 0) if is_possible else (None, None), (0.5, 4)]
    assert one(site, "SELECT sum(core_hours) FROM usage_daily") == 2 * cores + 8
