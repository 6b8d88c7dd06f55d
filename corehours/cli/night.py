"""`corehours run`: the same jobs as the schedule and its sensor, one after another in this process."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import dagster as dg
from sqlalchemy.exc import DBAPIError

from corehours.cli.instance import dagster_home
from corehours.cli.quick_sqlite import quick_sqlite
from corehours.core.errors import CorehoursError
from corehours.core.months import month_ranges
from corehours.engine.registry import public_tables, steps
from corehours.engine.waiting import data_months
from corehours.engine.workspace import Workspace
from corehours.pipelines.automation import COMMAND_LINE_TAG
from corehours.pipelines.build import build_definitions
from corehours.pipelines.jobs import BRIDGED_MONTHS, DERIVE, DERIVED, INGEST, PUBLISH
from corehours.pipelines.partitions import monthly_partitions, range_tags

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


@dataclass
class Night:
    workspace: Workspace
    instance: dg.DagsterInstance
    # What each check that failed had to say, by asset and check.
    failed_checks: dict[tuple[str, str], str] = field(default_factory=dict)

    def run(self) -> None:
        workspace = self.workspace
        self._execute(INGEST.name, set(), {})
        earlier = None
        # Building some months can turn others stale, as when a job runs on into the next.
        while workspace.publication is None:
            months, waiting = workspace.months_to_build(), workspace.waiting
            if waiting == earlier:
                raise CorehoursError(
                    f"these months cannot be built, which is a fault in corehours: {waiting}"
                )
            earlier = waiting
            known = data_months(workspace.state) | set(months)
            if not months and not waiting.whole_steps:
                self._execute(PUBLISH.name, known, {})
                continue
            # With no month likely to change, any one serves to build the steps that have none.
            today = monthly_partitions(known, workspace.state.zone).get_partition_keys()[-1:]
            likely = [month for month in months if month in waiting.likely_months] or months[-1:] or today
            self._execute(
                DERIVE.name, known, range_tags(*month_ranges(likely, BRIDGED_MONTHS)[0]), waiting.idle_steps
            )

    def _execute(
        self, name: str, months: set[str], tags: Mapping[str, str], left_out: Collection[str] = ()
    ) -> None:
        site = self.workspace.site
        definitions = build_definitions(
            site, monthly_partitions(months, site.settings.timezone), self.workspace
        )
        job, selection = definitions.resolve_job_def(name), None
        if left_out:
            # Dagster records each asset and month twice, which costs more than building most of them.
            idle = [table for step in steps() if step.name in left_out for table in public_tables(step)]
            chosen = DERIVED - dg.AssetSelection.assets(*idle)
            selection = list(chosen.resolve(definitions.resolve_asset_graph()))
        tags = {**tags, COMMAND_LINE_TAG: "true"}
        result = job.execute_in_process(_QUIET, self.instance, tags=tags, asset_selection=selection)
        for check in result.get_asset_check_evaluations():
            key = check.asset_key.to_user_string(), check.check_name
            self.failed_checks.pop(key, None)
            if not check.passed:
                self.failed_checks[key] = check.description or "it failed"


@contextmanager
def site_instance(workspace: Workspace) -> Iterator[dg.DagsterInstance]:
    home = dagster_home(workspace.site)
    with quick_sqlite(home), dg.DagsterInstance.from_config(str(home)) as instance:
        # This process holds the lock, so other runs of the command line that seem to be going were killed.
        unfinished = [dg.DagsterRunStatus.NOT_STARTED, dg.DagsterRunStatus.STARTED]
        for run in instance.get_runs(dg.RunsFilter(statuses=unfinished, tags={COMMAND_LINE_TAG: "true"})):
            with suppress(DBAPIError):  # Its own log may be half made.
                instance.report_run_failed(run, "The run was cut short.")
        yield instance
