"""The nightly schedule and the sensors. They launch and watch this site's runs and no others."""

from datetime import UTC, datetime, timedelta

import dagster as dg

from corehours.assets.names import Names
from corehours.assets.tables import NIGHTLY_TAG
from corehours.core.errors import CorehoursError
from corehours.core.settings.site import Settings
from corehours.core.site import Site
from corehours.engine.fingerprint import fingerprint
from corehours.engine.ingest.find import list_files
from corehours.outputs.operations.failures import note_failure, note_success
from corehours.outputs.privacy.copies import finish_retention
from corehours.pipelines.jobs import COMMAND_LINE_TAG, Jobs, is_ours, own_assets
from corehours.pipelines.planner import next_run
from corehours.pipelines.run_logs import clear_old_runs

_OPS = (
    "read_files",
    "build_tables",
    "warehouse",
    "health",
    "report",
    "publishers",
    "organisation_is_readable",
)


def _settings(site: Site) -> Settings:
    try:
        return Site(site.root).settings
    except CorehoursError:
        return Settings()


def nightly_schedule(site: Site, names: Names, jobs: Jobs) -> dg.ScheduleDefinition:
    settings = _settings(site)
    status = dg.DefaultScheduleStatus.RUNNING if settings.clusters else dg.DefaultScheduleStatus.STOPPED
    at = settings.operations.nightly_time
    return dg.ScheduleDefinition(
        name=names.of("nightly"),
        job=jobs.ingest,
        cron_schedule=f"{at.minute} {at.hour} * * *",
        execution_timezone=settings.timezone,
        default_status=status,
        description="Ingests. The sensor derive_after_ingest then builds the months that changed.",
    )


def derive_after_ingest(
    site: Site, names: Names, jobs: Jobs, months: dg.PartitionsDefinition
) -> dg.SensorDefinition:
    @dg.run_status_sensor(
        name=names.of("derive_after_ingest"),
        run_status=dg.DagsterRunStatus.SUCCESS,
        monitored_jobs=list(jobs),
        request_jobs=[jobs.derive, jobs.publish],
        default_status=dg.DefaultSensorStatus.RUNNING,
        minimum_interval_seconds=10,
    )
    def sensor(context: dg.RunStatusSensorContext) -> dg.RunRequest | dg.SkipReason:
        """Follows `ingest` with the run that builds and publishes what changed."""
        run = context.dagster_run
        if not is_ours(run, names) or COMMAND_LINE_TAG in run.tags:
            return dg.SkipReason("That run is not the daemon's to follow.")
        if run.job_name != jobs.ingest.name:
            if NIGHTLY_TAG in run.tags:
                note_success(site)
                clear_old_runs(context.instance, site, names, _settings(site).operations.keep_run_logs_days)
                finish_retention(Site(site.root))
            return dg.SkipReason("That run needs no other after it.")
        if run.asset_check_selection and not run.asset_selection:
            return dg.SkipReason("That run only ran checks.")
        planned = next_run(site, names, months)
        return dg.RunRequest(
            run_key=run.run_id,
            job_name=planned.job,
            partition_key=planned.month,
            asset_selection=planned.assets,
            tags=planned.tags,
        )

    return sensor


def files_arrived(site: Site, names: Names, jobs: Jobs) -> dg.SensorDefinition:
    is_on = _settings(site).operations.watch_files

    @dg.sensor(
        name=names.of("files_arrived"),
        job=jobs.ingest,
        minimum_interval_seconds=60,
        default_status=dg.DefaultSensorStatus.RUNNING if is_on else dg.DefaultSensorStatus.STOPPED,
    )
    def sensor(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        """Ingests when a file is new or has changed."""
        listing = fingerprint(list_files(Site(site.root)))
        if listing == context.cursor:
            return dg.SkipReason("No file has changed.")
        lately = dg.RunsFilter(created_after=datetime.now(UTC) - timedelta(hours=1))
        runs = (record.dagster_run for record in context.instance.get_run_records(lately))
        if any(not run.is_finished and is_ours(run, names) for run in runs):
            return dg.SkipReason("An earlier run is still going.")
        context.update_cursor(listing)
        return dg.RunRequest()

    return sensor


def _own_steps(instance: dg.DagsterInstance, run: dg.DagsterRun, names: Names) -> set[str]:
    """A run of a whole job lists no assets, but its log says what it was to materialise and to check."""
    planned = {
        dg.DagsterEventType.ASSET_MATERIALIZATION_PLANNED,
        dg.DagsterEventType.ASSET_CHECK_EVALUATION_PLANNED,
    }
    records = instance.get_records_for_run(run.run_id, of_type=planned).records
    events = [record.event_log_entry.get_dagster_event() for record in records]
    steps = {
        event.step_key
        for event in events
        if (event.asset_key or event.asset_check_planned_data.asset_key) in own_assets(names)
    }
    # Other people may have checks of their own on our assets.
    return {names.of(op) for op in _OPS} & steps


def alert_on_failure(site: Site, names: Names) -> dg.SensorDefinition:
    @dg.run_failure_sensor(name=names.of("alert_on_failure"), default_status=dg.DefaultSensorStatus.RUNNING)
    def sensor(context: dg.RunFailureSensorContext) -> None:
        """Calls on_failure_command and on_failure_webhook. The command line does so itself."""
        run, events = context.dagster_run, context.get_step_failure_events()
        if not is_ours(run, names):
            # A run may hold our assets beside other people's. Only a failure of ours counts then.
            own_steps = _own_steps(context.instance, run, names)
            events = [event for event in events if event.step_key in own_steps]
            if not events:
                return
        if COMMAND_LINE_TAG in run.tags:
            return
        errors = [event.step_failure_data.error for event in events]
        causes = [(error.cause or error).message.strip() for error in errors if error]
        message = "; ".join(causes) or context.failure_event.message or "see the UI"
        for failure in note_failure(Site(site.root), message):
            context.log.warning(failure)

    return sensor
