"""The nightly schedule and the sensors: they ingest, and follow that with the months that changed."""

from datetime import UTC, datetime, timedelta

import dagster as dg

from corehours.core.errors import CorehoursError
from corehours.core.months import month_ranges
from corehours.core.settings.site import Settings
from corehours.core.site import Site
from corehours.engine.fingerprint import fingerprint
from corehours.engine.ingest.find import list_files
from corehours.outputs.operations.failures import note_failure, note_success
from corehours.pipelines.jobs import BRIDGED_MONTHS, DERIVE, INGEST
from corehours.pipelines.partitions import range_tags, site_partitions
from corehours.pipelines.resources import NIGHTLY_TAG
from corehours.pipelines.run_logs import clear_old_runs
from corehours.store.catalogue import Catalogue, staged_file

COMMAND_LINE_TAG = "corehours/command_line"


def _settings(site: Site) -> Settings:
    try:
        return site.settings
    except CorehoursError:
        return Settings()


def nightly_schedule(site: Site) -> dg.ScheduleDefinition:
    settings = _settings(site)
    status = dg.DefaultScheduleStatus.RUNNING if settings.clusters else dg.DefaultScheduleStatus.STOPPED
    at = settings.operations.nightly_time
    return dg.ScheduleDefinition(
        name="nightly",
        job=INGEST,
        cron_schedule=f"{at.minute} {at.hour} * * *",
        execution_timezone=settings.timezone,
        default_status=status,
        description="Ingests. The sensor derive_after_ingest then builds the months that changed.",
    )


def derive_after_ingest(site: Site) -> dg.SensorDefinition:
    @dg.run_status_sensor(
        name="derive_after_ingest",
        run_status=dg.DagsterRunStatus.SUCCESS,
        monitored_jobs=[INGEST, DERIVE],
        request_job=DERIVE,
        default_status=dg.DefaultSensorStatus.RUNNING,
        minimum_interval_seconds=10,
    )
    def sensor(context: dg.RunStatusSensorContext) -> dg.RunRequest | dg.SkipReason:
        """Launches `derive` for one range of waiting months after another."""
        run = context.dagster_run
        follows_ingest = run.job_name == INGEST.name
        if COMMAND_LINE_TAG in run.tags or not (follows_ingest or NIGHTLY_TAG in run.tags):
            return dg.SkipReason("That run needs no other after it.")
        if follows_ingest:
            clear_old_runs(context.instance, _settings(site).operations.keep_run_logs_days)
        else:
            note_success(site)
        notes = Catalogue.load(site, staged_file(site)).notes
        waiting = notes.get("waiting", {})
        if not follows_ingest and (not waiting or run.tags[NIGHTLY_TAG] == fingerprint(waiting)):
            return dg.SkipReason("Nothing more can be built.")
        # With no month waiting, a run still has input_files to publish.
        months = (
            notes.get("likely")
            or list(waiting)[-1:]
            or site_partitions(Site(site.root)).get_partition_keys()[-1:]
        )
        tags = range_tags(*month_ranges(months, BRIDGED_MONTHS)[0]) | {NIGHTLY_TAG: fingerprint(waiting)}
        return dg.RunRequest(run_key=run.run_id, tags=tags)

    return sensor


def files_arrived(site: Site) -> dg.SensorDefinition:
    is_on = _settings(site).operations.watch_files

    @dg.sensor(
        name="files_arrived",
        job=INGEST,
        minimum_interval_seconds=60,
        default_status=dg.DefaultSensorStatus.RUNNING if is_on else dg.DefaultSensorStatus.STOPPED,
    )
    def sensor(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        """Ingests when a file is new or has changed."""
        listing = fingerprint(list_files(Site(site.root)))
        if listing == context.cursor:
            return dg.SkipReason("No file has changed.")
        lately = datetime.now(UTC) - timedelta(hours=1)
        if any(not run.is_finished for run in context.instance.get_runs(dg.RunsFilter(created_after=lately))):
            return dg.SkipReason("An earlier run is still going.")
        context.update_cursor(listing)
        return dg.RunRequest()

    return sensor


def alert_on_failure(site: Site) -> dg.SensorDefinition:
    @dg.run_failure_sensor(name="alert_on_failure", default_status=dg.DefaultSensorStatus.RUNNING)
    def sensor(context: dg.RunFailureSensorContext) -> None:
        """Calls on_failure_command and on_failure_webhook. The command line does so itself."""
        if COMMAND_LINE_TAG in context.dagster_run.tags:
            return
        errors = [event.step_failure_data.error for event in context.get_step_failure_events()]
        causes = [(error.cause or error).message.strip() for error in errors if error]
        for failure in note_failure(site, "; ".join(causes) or context.failure_event.message or "see the UI"):
            context.log.warning(failure)

    return sensor
