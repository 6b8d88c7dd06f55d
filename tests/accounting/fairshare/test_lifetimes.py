import math

import pytest

from corehours.accounting.fairshare.lifetimes import user_activity, user_lifetimes
from corehours.accounting.fairshare.period import Setting
from corehours.engine.build import run_task
from corehours.engine.step import Task
from corehours.schemas.arrow import conform
from corehours.store.catalogue import Key
from tests.support.shares import T0, run, stored

JOBS = [run("ann", 100, 200, submit_time=T0), run("ann", 900, 950), run("ann", 5000, 5100)]
AUTOMATIC = {"enforce_user": "auto", "auto_user_delete_time": "1000", "auto_user_fshare": "100"}


@pytest.fixture
def lifetimes(tmp_path):
    def of(seen=(), jobs=JOBS, in_tree=(), columns=("is_automatic", "is_estimate"), settings=AUTOMATIC):
        rows = [Setting(name, value, -math.inf, math.inf) for name, value in settings.items()]
        activity = [
            part
            for runs in stored(tmp_path, "job_runs", jobs)
            for part in run_task(
                ("user_activity",), tmp_path, Task(Key("c"), user_activity, {"runs": runs, "settings": rows})
            )
        ]
        parts = activity, stored(tmp_path, "share_user_records", seen)
        table = conform(
            "user_lifetimes", user_lifetimes(*parts, rows, dict(in_tree), T0 + 6000)["user_lifetimes"]
        )
        return [
            (
                *(row[n] and row[n].timestamp() - T0 for n in ("created_time", "deleted_time")),
                *map(row.get, columns),
            )
            for row in table.to_pylist()
        ]

    return of


def sighting(evidence, time, due=None, is_estimate=False):
    user = None if evidence == "list" else "ann"
    times = {"time": T0 + time, "delete_time": due and T0 + due, "time_is_estimate": is_estimate}
    return {"evidence": evidence, "user_name": user, **times}


def listed(*times):
    return [sighting(evidence, time) for time in times for evidence in ("list", "listed")]


def test_lifetimes_are_simulated_from_the_jobs_and_marked(lifetimes):
    assert lifetimes(columns=("is_automatic", "is_estimate", "fshare")) == [
        (0, 1950, True, True, 100),
        (5000, None, True, True, 100),
    ]


def test_a_waiting_job_keeps_its_user(lifetimes):
    waiting = {"user_name": "ann", "state": "pending", "submit_time": T0 + 1500}
    assert lifetimes(jobs=[*JOBS, waiting]) == [(0, None, True, True)]


def test_nobody_is_deleted_without_a_delete_time(lifetimes):
    assert lifetimes(settings={**AUTOMATIC, "auto_user_delete_time": "0"}) == [(0, None, True, True)]
    assert lifetimes(settings={"enforce_user": "true"}) == [(0, None, False, True)]
    assert lifetimes(settings={}) == [(0, None, None, True)]


def test_a_user_in_the_tree_is_never_deleted(lifetimes):
    assert lifetimes(in_tree={"ann": -math.inf, "a project": -math.inf}) == [(None, None, False, True)]
    assert lifetimes(in_tree={"ann": T0 + 3000}) == [(0, 1950, True, True), (3000, None, False, True)]


def test_snapshots_overrule_the_simulation(lifetimes):
    assert lifetimes([sighting("permanent", 10**7, is_estimate=True)]) == [(None, None, False, False)]
    assert lifetimes([sighting("active", 1900)])[0] == (0, 2900, True, False)
    assert lifetimes([sighting("expiring", 1900, due=2500)])[0] == (0, 2500, True, False)
    assert lifetimes([sighting("absent", 1200)])[0] == (0, 1200, True, True)


def test_a_late_modification_time_invents_no_lifetime(lifetimes):
    assert lifetimes([sighting("expiring", 10**7, due=1940, is_estimate=True)], JOBS[:2]) == [
        (0, 1950, True, False)
    ]


def test_lists_of_users(lifetimes):
    assert lifetimes([*listed(500, 1000), sighting("list", 1100), *listed(5500)])[0] == (0, 1100, True, True)
    assert lifetimes(listed(500, 4000)) == [(None, None, False, True)]
    assert lifetimes([sighting("list", -50), *listed(500, 4000), sighting("list", 4500)]) == [
        (0, 4500, False, True),
        (5000, None, True, True),
    ]


def test_no_users_at_all(lifetimes):
    assert lifetimes(jobs=[]) == lifetimes(jobs=[run(None, 0, 5)]) == []
