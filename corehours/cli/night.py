"""`corehours run`: the same jobs as the schedule and its sensor, one after the other in this process."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import dagster as dg
from sqlalchemy.exc import DBAPIError

from corehours.assets.names import Names
from corehours.cli.instance import dagster_home, holding_logs_open, open_instance
from corehours.engine.workspace import Workspace
from corehours.pipelines import build_definitions
from corehours.pipelines.jobs import COMMAND_LINE_TAG, is_ours
from corehours.pipelines.partitions import site_partitions
from corehours.pipelines.planner import PlannedRun, next_run

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


@dataclass
class Night:
    workspace: Workspace
    instance: dg.DagsterInstance
    # What each check that failed had to say, by asset and check.
    failed_checks: dict[tuple[str, str], str] = field(default_factory=dict)
    # Only then are the checks on the derived tables run.
    has_derived: bool = False

    def run(self) -> None:
        site = self.workspace.site
        try:
            self._execute(PlannedRun("ingest", tags={}))
            planned = next_run(site, Names(), site_partitions(site), self.workspace.options.window)
            self.has_derived = planned.month is not None
            self._execute(planned)
        except dg.DagsterExecutionInterruptedError:
            raise KeyboardInterrupt from None

    def _execute(self, planned: PlannedRun) -> None:
        # Built anew for each run, because ingesting may add months.
        job = build_definitions(self.workspace.site, workspace=self.workspace).resolve_job_def(planned.job)
        tags = {**planned.tags, COMMAND_LINE_TAG: "true"}
        run_id = str(uuid.uuid4())
        with holding_logs_open(self.instance, run_id):
            result = job.execute_in_process(
                _QUIET,
                self.instance,
                partition_key=planned.month,
                tags=tags,
                asset_selection=planned.assets,
                run_id=run_id,
            )
        for check in result.get_asset_check_evaluations():
            key = check.asset_key.to_user_string(), check.check_name
            self.failed_checks.pop(key, None)
            if not check.passed:
                self.failed_checks[key] = check.description or "it failed"


@contextmanager
def site_instance(workspace: Workspace) -> Iterator[dg.DagsterInstance]:
    with open_instance(dagster_home(workspace.site)) as instance:
        # This process holds the lock, so other runs of the command line that seem to be going were killed.
        unfinished = [dg.DagsterRunStatus.NOT_STARTED, dg.DagsterRunStatus.STARTED]
        for record in instance.get_run_records(
            dg.RunsFilter(statuses=unfinished, tags={COMMAND_LINE_TAG: "true"})
        ):
            if is_ours(record.dagster_run, Names()):
                with suppress(DBAPIError):  # Its own log may be half made.
                    instance.report_run_failed(record.dagster_run, "The run was cut short.")
        yield instance
