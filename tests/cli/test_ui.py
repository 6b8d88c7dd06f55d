"""The real web server and daemon, and a real browser."""

import re
import signal
import subprocess
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from tests.support import processes
from tests.support.browser import browser_page
from tests.support.daemon import graphql, months_recorded_by, processes_with, runs
from tests.support.jobs import DAY, JANUARY, Job, write_jobs
from tests.support.processes import wait_until
from tests.support.sites import command, csv_site, query

pytestmark = pytest.mark.deep

ZONE = "Europe/Berlin"
USAGE = "SELECT month, round(sum(core_hours)) FROM usage_daily GROUP BY 1 ORDER BY 1"


def all_runs_succeeded(address):
    states = {run["status"] for run in runs(address)}
    assert "FAILURE" not in states
    return states == {"SUCCESS"}


def cron_of_the_schedule(address):
    selector = (
        'repositoryLocationName: "corehours", repositoryName: "__repository__", scheduleName: "nightly"'
    )
    found = graphql(
        address, f"{{scheduleOrError(scheduleSelector: {{{selector}}}) {{... on Schedule {{cronSchedule}}}}}}"
    )
    return found["scheduleOrError"].get("cronSchedule")


def set_nightly_time(site, due):
    config = site / "corehours.toml"
    config.write_text(re.sub(r'nightly_time = ".*"', f'nightly_time = "{due:%H:%M}"', config.read_text()))


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    far_off = datetime.now(ZoneInfo(ZONE)) + timedelta(hours=12)
    site = csv_site(tmp_path_factory.mktemp("ui"), ZONE, f'[operations]\nnightly_time = "{far_off:%H:%M}"')
    write_jobs(site / "in" / "a.csv", *(Job(month, JANUARY + (10 + 30 * month) * DAY) for month in range(3)))
    assert command("run", "--site", site, keeps_runs=True).code == 0
    port = processes.free_port()
    with (site / "ui.log").open("w") as log:
        server = processes.start("ui", "--site", site, "--port", port, stderr=log, stdout=subprocess.DEVNULL)
    try:
        wait_until(
            lambda: "Dagster is at" in (site / "ui.log").read_text() or server.poll(), "the web server"
        )
        yield site, f"http://127.0.0.1:{port}"
    finally:
        server.send_signal(signal.SIGINT)
        code = server.wait(120)
    assert code == 0, (site / "ui.log").read_text()
    assert " DEBUG " not in (site / "ui.log").read_text()
    wait_until(lambda: not processes_with(f"COREHOURS_SITE={site}"), "Dagster's processes to end", 30)


def test_the_lineage_leads_from_the_sources_to_cost(served):
    with browser_page(1900, 1200) as page:
        page.goto(f"{served[1]}/assets/reservation_costs?view=lineage&lineageScope=upstream&lineageDepth=9")
        for name in ("reservation_dumps", "completion_records", "prices", "reservation_hourly"):
            page.get_by_text(name, exact=True).first.wait_for()
        assert page.get_by_text("fairshare_daily", exact=True).count() == 0


def test_a_backfill_of_three_months_of_one_asset_and_then_its_checks(served):
    site, address = served
    # A changed setting makes all months stale, with no new file.
    config = site / "corehours.toml"
    config.write_text(config.read_text().replace("[operations]", 'account_field = "user"\n[operations]'))
    with browser_page(1500, 950) as page:
        page.goto(f"{address}/assets/job_runs")
        page.get_by_role("button", name="Materialize").first.click()
        dialog = page.get_by_role("dialog")
        dialog.get_by_text("Custom").click()
        dialog.get_by_placeholder("ex:").fill("[2026-01...2026-03]")
        page.keyboard.press("Enter")
        dialog.get_by_role("button", name="Launch").click()
        backfills = wait_until(
            lambda: [run for run in runs(address) if run["job"].startswith("__")], "the run"
        )
        wait_until(lambda: all_runs_succeeded(address), "the backfill")
        accounts = query(site, "SELECT account, count(DISTINCT month) FROM usage_daily GROUP BY 1")
        assert accounts == [("ann", 3)]
        assert months_recorded_by(address, backfills[0]["id"], "usage_daily") == {
            "2026-01",
            "2026-02",
            "2026-03",
        }

        before = {run["id"] for run in runs(address)}
        page.goto(f"{address}/assets/job_runs?view=checks")
        page.get_by_role("button", name="Execute all").click()
        (checks,) = wait_until(lambda: {run["id"] for run in runs(address)} - before, "the checks' run")
        wait_until(lambda: all_runs_succeeded(address), "the checks")
        assert months_recorded_by(address, checks, "job_runs") == set()
        page.reload()
        page.get_by_text("meets_contract").first.click()
        page.get_by_text("3 rows met").first.wait_for()


def test_a_new_nightly_time_needs_no_restart_and_a_late_record_restates_an_older_month(served):
    site, address = served
    # December is earlier than any month that the definitions know when they load.
    write_jobs(site / "in" / "late.csv", Job(8, JANUARY + 12 * DAY, cores=5), Job(9, JANUARY - 9 * DAY))

    def is_scheduled_in_time():
        due = (datetime.now(ZoneInfo(ZONE)) + timedelta(seconds=100)).replace(second=0, microsecond=0)
        set_nightly_time(site, due)
        wait_until(lambda: cron_of_the_schedule(address) == f"{due.minute} {due.hour} * * *", "the reload")
        return (
            wait_until(
                lambda: (
                    [run for run in runs(address) if run.get("dagster/schedule_name") == "nightly"]
                    # On a busy machine the daemon may hear of the new time only after it has passed.
                    or (datetime.now(ZoneInfo(ZONE)) > due + timedelta(seconds=90) and "missed")
                ),
                "the schedule",
            )
            != "missed"
        )

    wait_until(is_scheduled_in_time, "a time that the daemon keeps", 600)
    wait_until(
        lambda: all_runs_succeeded(address) and "2025-12" in dict(query(site, USAGE)), "the night's runs"
    )
    assert dict(query(site, USAGE)) == {"2025-12": 2, "2026-01": 7, "2026-02": 2, "2026-03": 2}
    assert {run["job"] for run in runs(address) if "corehours/command_line" in run} == {"ingest", "derive"}
