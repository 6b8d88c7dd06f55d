"""The top of corehours.toml and its [clusters.NAME] sections."""

import json
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt, ValidationInfo, model_validator

from corehours.core.plugins import OWN, READERS, installed
from corehours.core.settings.advice import Advice
from corehours.core.settings.base import PathPattern, Section, SitePath, Zone, refuse
from corehours.core.settings.billing import BillingSettings
from corehours.core.settings.columns import ColumnEntry
from corehours.core.settings.cost import Scenario
from corehours.core.settings.energy import Energy
from corehours.core.settings.fairshare import FairShare
from corehours.core.settings.mail import Mail
from corehours.core.settings.operations import Operations
from corehours.core.settings.organisation import OrganisationFiles
from corehours.core.settings.portal import Portal
from corehours.core.settings.publish import Publish
from corehours.core.settings.reading import Limits, ReadingSettings
from corehours.core.settings.replay import Replay
from corehours.core.settings.resources import Capacity, Resource, mistakes_in
from corehours.core.settings.retention import Retention

AccountField = Literal["account", "project", "group", "department", "user", "queue", "qos"]


class FileEntry(Section):
    path: PathPattern = Field(min_length=1)
    """A file, a folder or a glob pattern. It may be absolute, or relative to the site's folder."""
    timezone: Zone | None = None
    """The time zone of the local times in these files. The default is the cluster's time zone."""


def _entries(value: Any) -> Any:
    values = value if isinstance(value, list | tuple) else [value]
    return [{"path": entry} if isinstance(entry, str) else entry for entry in values]


def _known_scheduler(name: str, info: ValidationInfo) -> str:
    if name in OWN[READERS] or name in (known := [*OWN[READERS], *(p.name for p in installed(READERS))]):
        return name
    # Tables that were published must still answer queries after their scheduler's plug-in is uninstalled.
    with suppress(OSError, ValueError, KeyError):
        catalogue = json.loads(Path((info.context or {})["root"], "warehouse/catalogue.json").read_bytes())
        if any(facts["scheduler"] == name for facts in catalogue["notes"]["clusters"].values()):
            return name
    choices = ", ".join(map(repr, dict.fromkeys(known)))
    raise ValueError(f"Input should be {choices} or the scheduler of an installed plug-in, not {name!r}")


class Cluster(ReadingSettings):
    scheduler: Annotated[str, AfterValidator(_known_scheduler)]
    """The scheduler that wrote the files. It is `slurm`, `pbs`, `gridengine`, `lsf`, `htcondor`,
    `accelerator`, `cleo`, `csv`, `swf`, or a scheduler from a plug-in. With any scheduler, the files may also
    include a job CSV."""
    timezone: Zone | None = None
    """The time zone of the local times in the cluster's files. The default is the site's time zone."""
    files: Annotated[tuple[FileEntry, ...], BeforeValidator(_entries)]
    """The cluster's input files, folders or glob patterns. They may be absolute, or relative to the site's
    folder. An entry may also be a table such as `{path = "...", timezone = "..."}`."""
    cores: PositiveInt | None = None
    """The number of cores in the cluster. It is used if no file gives the capacity."""
    account_field: AccountField | None = None
    """The field of a job that says who pays. The default is the account in Slurm, the accounting group in
    HTCondor, and the project in other schedulers."""
    fairshare: FairShare = FairShare()
    """Fair-share settings that the scheduler's own files do not give, such as shares and the half-life."""
    energy: Energy = Energy()
    """The settings of [energy] that are different for this cluster."""
    former_names: tuple[str, ...] = ()
    """The cluster's earlier names, with the oldest first. The files and closed months of those names count
    for this cluster."""
    known_stray_dates: tuple[date, ...] = ()
    """`corehours status` reports a record whose time is far later than all the others. List the date of such
    a record here to accept it."""
    retired: bool = False
    """Set this to true if the cluster will send no more files. corehours then does not report their absence
    as a problem."""
    synthetic: bool = False
    """Set this to true if the cluster's data is synthetic, which means that it is not from real jobs."""

    @model_validator(mode="after")
    def _only_tables_count_every_row(self) -> Self:
        if self.count_every_row and self.scheduler != "csv":
            refuse([(("count_every_row",), 'it needs scheduler = "csv", since a log repeats its jobs')])
        return self

    @property
    def reading(self) -> ReadingSettings:
        return ReadingSettings(**{name: getattr(self, name) for name in ReadingSettings.model_fields})


class Settings(BillingSettings):
    timezone: Zone = "UTC"
    """The site's time zone. Days and months begin at midnight in this zone."""
    fiscal_year_start: int = Field(default=1, ge=1, le=12)
    """The number of the month in which the fiscal year begins, such as 7 for July. A fiscal year is named
    after the year in which it ends."""
    clusters: dict[str, Cluster] = {}
    """The site's clusters, by name."""
    columns: dict[str, ColumnEntry] = {}
    """Your own columns of job_runs, by name. Each is an SQL expression, or a table with the keys `expression`
    and `description`."""
    scenarios: dict[str, Scenario] = {}
    """The scenarios for cloud cost, by name. If you define none, there is one named `default` that uses the
    built-in prices."""
    replays: dict[str, Replay] = {}
    """The replays, by name. A replay simulates your recorded jobs under another policy or on other
    hardware."""
    resources: dict[str, Resource] = {}
    """The definitions of licences, parts of GPUs and your own countable resources, by name."""
    capacity: tuple[Capacity, ...] = ()
    """The amounts of GPUs, licences and other resources that your clusters have, with dates. Use this if no
    file gives them."""
    advice: Advice = Advice()
    """The settings for advice on what recurring jobs should request."""
    energy: Energy = Energy()
    """The settings for the energy and the carbon emissions of runs."""
    organisation: OrganisationFiles | None = None
    """The path of a CSV file that places accounts and users in the organisation, with dates. It may also be a
    table that gives the paths of XDMoD's files."""
    organisation_levels: tuple[Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]*$")], ...] = ()
    """Your names for the levels of the organisation, from the top down, such as `["faculty", "department"]`.
    Each name becomes a dimension that you can group by."""
    names: SitePath | None = None
    """The path of a CSV file of display names and mail addresses. It may also be XDMoD's names.csv,
    unchanged."""
    aliases: SitePath | None = None
    """The path of a CSV file that gives the current names of renamed accounts and users."""
    retention: Retention = Retention()
    """The settings for erasing personal data automatically after some time."""
    publish: Publish = Publish()
    """The settings for copying the tables to another database or to Delta Lake."""
    mail: Mail = Mail()
    """The settings for sending notices, statements and advice by mail."""
    portal: Portal = Portal()
    """The settings of the web portal, such as how users log in and who may see what."""
    operations: Operations = Operations()
    """The settings for running corehours unattended, such as the schedule and alerts."""
    limits: Limits = Limits()
    """The limits on the size of input files and records. A file that exceeds one is refused."""
    plugins: dict[str, dict[str, Any]] = {}
    """The settings of each plug-in, by the plug-in's name. Each plug-in defines its own settings."""

    @property
    def present_names(self) -> dict[str, str]:
        """The name of each renamed cluster, by its former name."""
        return {former: name for name, cluster in self.clusters.items() for former in cluster.former_names}

    def energy_of(self, cluster: str) -> Energy:
        return self.energy.changed_by(self.clusters[cluster].energy)

    @model_validator(mode="after")
    def _former_names_are_free(self) -> Self:
        for name, cluster in self.clusters.items():
            for former in cluster.former_names:
                if former in self.clusters:
                    raise ValueError(
                        f"clusters.{name}.former_names: {former} still has a section of its own; remove "
                        "that section"
                    )
                if (other := self.present_names[former]) != name:
                    raise ValueError(
                        f"clusters.{name}.former_names: {former} is a former name of {other} too; remove it "
                        "from one of them"
                    )
        return self

    @model_validator(mode="after")
    def _resources_agree(self) -> Self:
        refuse(mistakes_in(self.resources, self.capacity, self.clusters))
        return self

    @model_validator(mode="after")
    def _replays_name_what_exists(self) -> Self:
        for name, replay in self.replays.items():
            if replay.cluster not in self.clusters:
                raise ValueError(
                    f"replays.{name}.cluster: there is no cluster {replay.cluster!r}; name one under "
                    "[clusters]"
                )
            if replay.scenario and replay.scenario not in (self.scenarios or ["default"]):
                raise ValueError(
                    f"replays.{name}.scenario: there is no scenario {replay.scenario!r}; name one under "
                    "[scenarios]"
                )
        return self
