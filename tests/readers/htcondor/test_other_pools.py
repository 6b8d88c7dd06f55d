"""Synthetic ads for what the real pool did not show, as HTCondor's source says that they are written."""

import pytest

from tests.support.htcondor import NOON, ad, reading, runs_of, saved


def runs(tmp_path, *ads):
    rows = runs_of(saved(tmp_path, "".join(ads)))
    return sorted((row for row in rows if row["start_time"]), key=lambda row: row["start_time"])


def spans(rows):
    """Start, end and whether it is an estimate."""
    times = ((row["start_time"].timestamp() - NOON, row["finish_time"].timestamp() - NOON) for row in rows)
    return [(*own, row["usage_is_estimate"]) for own, row in zip(times, rows, strict=True)]


def later_run(previous, start, wall, **changes):
    times = {"JobLastStartDate": NOON + previous, "JobCurrentStartDate": NOON + start}
    return ad(**times | {"RemoteWallClockTime": wall, "CumulativeSlotTime": 2 * wall} | changes)


def first_epoch():
    return ad(JobStatus=2, EpochWriteDate=NOON + 110, RemoteWallClockTime=0)


# A run from 1,000 s to 9,000 s. The access point booked 3,600 s of it, and was back at 6,000 s.
RESTARTED = {"NumJobReconnects": 1, "LastRemoteWallClockTime": 3000, "CompletionDate": NOON + 9000}


def test_an_only_run_is_whole_across_a_restart_of_the_access_point(tmp_path):
    only = ad(
        JobStartDate=NOON + 1000, JobCurrentStartDate=NOON + 1000, RemoteWallClockTime=6600, **RESTARTED
    )
    assert spans(runs(tmp_path, only)) == [(1000, 9000, False)]


@pytest.mark.parametrize("with_history", [True, False])
def test_a_later_run_is_whole_across_a_restart_and_counts_once(tmp_path, with_history):
    shadow = {"JobStatus": 2, "ShadowBday": NOON + 6000, "EpochWriteDate": NOON + 9000}
    ads = [later_run(10, 1000, 100 + 5000, **shadow)]
    ads += [later_run(10, 1000, 100 + 5000 + 3000, **RESTARTED)] * with_history
    assert spans(runs(tmp_path, *ads)) == [(10, 110, True), (1000, 9000, False)]
    assert spans(runs(tmp_path, first_epoch(), *ads)) == [(10, 110, False), (1000, 9000, False)]


def test_an_old_release_s_job_that_was_removed_long_after_its_second_run(tmp_path):
    old = {"LastRemoteWallClockTime": None, "JobStatus": 3, "LastJobStatus": 5, "CompletionDate": 0}
    old |= {"EnteredCurrentStatus": NOON + 90_000, "LastJobLeaseRenewal": NOON + 1990}
    history = later_run(10, 1000, 1100, **old)
    assert spans(runs(tmp_path, history)) == [(10, 120, True), (1000, 1990, True)]
    seen = later_run(10, 1000, 100, JobStatus=2, ServerTime=NOON + 1500)
    assert sum(row["run_seconds"] for row in runs(tmp_path, history, seen)) == 1100
    held = old | {"JobStatus": 5, "LastJobStatus": 2, "EnteredCurrentStatus": NOON + 2000}
    assert spans(runs(tmp_path, later_run(10, 1000, 1100, **held))) == [(10, 110, True), (1000, 2000, False)]


def test_runs_that_no_ad_names_are_not_squeezed_into_the_last_but_one(tmp_path):
    # 100 s, then 5,000 s in runs whose epochs were rotated away, then 50 s, then 100 s.
    history = later_run(9000, 9100, 5250, LastVacateTime=NOON + 9050)
    assert spans(runs(tmp_path, first_epoch(), history)) == [
        (10, 110, False),
        (110, 5110, True),
        (9000, 9050, True),
        (9100, 9200, False),
    ]


def test_a_parallel_job_of_several_procs_counts_all_its_slots(tmp_path):
    job = {"JobUniverse": 11, "AllRemoteHosts": '"slot1@a,slot2@a,slot3@a,slot1@b"'}
    unstarted = dict.fromkeys(("JobStartDate", "JobCurrentStartDate", "LastRemoteWallClockTime"))
    workers = ad(ProcId=1, MaxHosts=3, RemoteWallClockTime=0.0, **job, **unstarted)
    (run,) = runs(tmp_path, ad(MaxHosts=1, **job), workers)
    assert [run[name] for name in ("num_cores", "num_hosts", "usage_is_estimate")] == [8, 2, True]
    # Advice lowers the cores of one task only, since request_cpus is for each slot.
    assert run["num_tasks"] == 4


def test_the_queue_is_the_pool_that_a_run_flocked_to(tmp_path):
    at_home = ad(ClusterId=2, JobStatus=2, ServerTime=NOON + 50, LastRemotePool='"cm.far.org"')
    away = ad(ClusterId=3, JobStatus=2, ServerTime=NOON + 50, RemotePool='"cm.near.org"')
    rows = runs(tmp_path, ad(LastRemotePool='"cm.far.org"'), at_home, away)
    assert {row["job_id"]: row["queue"] for row in rows} == {"1": "cm.far.org", "2": None, "3": "cm.near.org"}


def test_subgroups_domains_and_letter_case_in_accounting_groups(tmp_path):
    ads = [
        ad(AccountingGroup='"group_a.gpu.ann"', AcctGroup='"group_a"', AcctGroupUser='"ann"'),
        ad(AccountingGroup='"group_a.ann@example.org"'),
        ad(AccountingGroup='"group_a.eve@x.org"', AcctGroup='"group_a"', AcctGroupUser='"eve@x.org"'),
        ad(AccountingGroup='"eve@x.org"', AcctGroupUser='"eve@x.org"'),
        ad(AccountingGroup='"Group_A.ann"'),
    ]
    found = reading(saved(tmp_path, "".join(ads)))
    assert found.table()["account"].to_pylist() == ["group_a.gpu", "group_a", "group_a", None, "Group_A"]
    assert any("group_a and Group_A as one group" in warning for warning in found.batch.warnings)


def test_glideins_of_one_slot_on_one_machine_all_count(tmp_path):
    slots = (
        f'Machine = "a"\nName = "glidein_{n}_5@a"\nTotalCpus = 1.0\nTotalSlots = 1\n\n' for n in range(3)
    )
    assert reading(saved(tmp_path, "".join(slots))).table("node_records")["cores"].to_pylist() == [3]


def test_the_request_is_kept_beside_a_larger_slot(tmp_path):
    ads = [ad(RequestMemory=2000, RequestGPUs=1), ad(RequestMemory="2 * ImageSize"), ad(JobUniverse=7)]
    requests = reading(saved(tmp_path, "".join(ads))).table()["requested_resources"]
    assert requests.to_pylist() == ["cpu=1,gres/gpu=1,mem=2000M", "cpu=1", None]
