"""The real web server and daemon, and a real browser."""

import re
import signal
import subprocess
from datetime import datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import dagster as dg
import pytest
import requests
from dagster._core import remote_origin as origins
from dagster._core.scheduler import instigation

from corehours.core.errors import CorehoursError
from tests.support import processes
from tests.support.browser import browser_page
from tests.support.files import ROOT
from tests.support.jobs import DAY, HOUR, JANUARY, Job, write_jobs
from tests.support.processes import wait_until
from tests.support.sites import command, csv_site, query

ZONE = "Europe/Berlin"
USAGE = "SELECT month, round(sum(core_hours)) FROM usage_daily GROUP BY 1 ORDER BY 1"
DUE = datetime.now(ZoneInfo(ZONE)) - timedelta(hours=3)


def graphql(address, text):
    return requests.post(f"{address}/graphql", json={"query": text}, timeout=120).json()["data"]


def runs(address):
    found = graphql(address, "{runsOrError {... on Runs {results {jobName status tags {key value}}}}}")
    return [
        {"job": run["jobName"], "status": run["status"], **{tag["key"]: tag["value"] for tag in run["tags"]}}
        for run in found["runsOrError"]["results"]
    ]


def outcome_of_the_backfill(address):
    found = graphql(address, "{partitionBackfillsOrError {... on PartitionBackfills {results {status}}}}")
    return [
        one["status"] for one in found["partitionBackfillsOrError"]["results"] if one["status"] != "REQUESTED"
    ]


def usage(site):
    try:
        return dict(query(site, USAGE))
    except CorehoursError:
        return {}


def night_is_over(site, address):
    states = {run["status"] for run in runs(address)}
    assert "FAILURE" not in states
    return states == {"SUCCESS"} and "2025-12" in usage(site)


def processes_of(site):
    found = []
    for environment in Path("/proc").glob("[0-9]*/environ"):
        try:
            found += [environment.parent.name] * (
                f"COREHOURS_SITE={site}".encode() in environment.read_bytes()
            )
        except OSError:
            continue
    return found


def pretend_that_the_daemon_was_down_last_night(site):
    """It then fires the schedule's missed tick as it starts, and the test need not wait for the clock."""
    code = origins.RemoteRepositoryOrigin(origins.RegisteredCodeLocationOrigin("corehours"), "__repository__")
    state = instigation.InstigatorState(
        origins.RemoteInstigatorOrigin(code, "nightly"),
        instigation.InstigatorType.SCHEDULE,
        instigation.InstigatorStatus.DECLARED_IN_CODE,
        instigation.ScheduleInstigatorData(f"{DUE.minute} {DUE.hour} * * *", DUE.timestamp() - 2 * HOUR),
    )
    with dg.DagsterInstance.from_config(str(site / "warehouse" / "dagster")) as instance:
        instance.add_instigator_state(state)


def schedule(address):
    selector = (
        'repositoryLocationName: "corehours", repositoryName: "__repository__", scheduleName: "nightly"'
    )
    fields = "... on Schedule {cronSchedule scheduleState {ticks {timestamp}}}"
    found = graphql(address, f"{{scheduleOrError(scheduleSelector: {{{selector}}}) {{{fields}}}}}")
    return found["scheduleOrError"]


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    site = csv_site(tmp_path_factory.mktemp("ui"), ZONE, f'[operations]\nnightly_time = "{DUE:%H:%M}"')
    write_jobs(site / "in" / "a.csv", *(Job(month, JANUARY + (10 + 30 * month) * DAY) for month in range(3)))
    assert command("run", "--site", site).code == 0
    assert usage(site) == {"2026-01": 2, "2026-02": 2, "2026-03": 2}
    # December is earlier than any month that the definitions know when they load.
    write_jobs(site / "in" / "late.csv", Job(8, JANUARY + 12 * DAY, cores=5), Job(9, JANUARY - 9 * DAY))
    pretend_that_the_daemon_was_down_last_night(site)
    environment = {**processes.ENVIRONMENT, "PYTHONPATH": f"{ROOT}:{ROOT / 'tests/support/eager_daemon'}"}
    port = processes.free_port()
    with (site / "ui.log").open("w") as log:
        server = processes.start(
            "ui", "--site", site, "--port", port, env=environment, stderr=log, stdout=subprocess.DEVNULL
        )
    try:
        wait_until(
            lambda: "Dagster is at" in (site / "ui.log").read_text() or server.poll(), "the web server"
        )
        address = f"http://127.0.0.1:{port}"
        wait_until(lambda: night_is_over(site, address), "the night's runs", 400)
        yield site, address
    finally:
        server.send_signal(signal.SIGINT)
        code = server.wait(120)
    assert code == 0, (site / "ui.log").read_text()
    assert " DEBUG " not in (site / "ui.log").read_text()
    wait_until(lambda: not processes_of(site), "Dagster's processes to end", 30)


def test_the_schedule_fires_and_a_late_record_restates_an_older_month(served):
    site, address = served
    assert usage(site) == {"2025-12": 2, "2026-01": 7, "2026-02": 2, "2026-03": 2}
    (run,) = [run for run in runs(address) if run.get("dagster/schedule_name") == "nightly"]
    (tick,) = schedule(address)["scheduleState"]["ticks"]
    due = datetime.fromtimestamp(tick["timestamp"], ZoneInfo(ZONE))
    assert (run["job"], f"{due:%H:%M}") == ("ingest", f"{DUE:%H:%M}")


def test_a_backfill_of_three_months_from_the_browser(served):
    site, address = served
    assert {run["job"] for run in runs(address) if "corehours/command_line" in run} == {"ingest", "derive"}
    # A changed setting makes all months stale, with no new file.
    config = site / "corehours.toml"
    config.write_text(config.read_text().replace("[operations]", 'account_field = "user"\n[operations]'))
    with browser_page(1500, 950) as page:
        page.goto(f"{address}/locations/corehours/jobs/derive")
        page.get_by_text("fairshare").first.wait_for()
        page.get_by_role("button", name="Materialize all").click()
        dialog = page.get_by_role("dialog")
        dialog.get_by_text("Custom").click()
        dialog.get_by_placeholder("ex:").fill("[2026-01...2026-03]")
        page.keyboard.press("Enter")
        dialog.get_by_role("button", name="Launch").click()
        assert wait_until(lambda: outcome_of_the_backfill(address), "the backfill", 600) == [
            "COMPLETED_SUCCESS"
        ]
        page.goto(f"{address}/runs?view=backfills")
        page.get_by_text(re.compile("Completed|Success")).first.wait_for()
    accounts = query(site, "SELECT account, count(DISTINCT month) FROM usage_daily GROUP BY 1 ORDER BY 1")
    assert accounts == [("ann", 3), ("ann-lab", 1)]


def test_a_new_nightly_time_needs_no_restart(served):
    site, address = served
    config = site / "corehours.toml"
    earlier = DUE - timedelta(minutes=5)
    config.write_text(config.read_text().replace(f"{DUE:%H:%M}", f"{earlier:%H:%M}"))
    cron = f"{earlier.minute} {earlier.hour} * * *"
    wait_until(lambda: schedule(address).get("cronSchedule") == cron, "the reload")
