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
    """A file, folder or glob, absolute or relative to the site's folder."""
    timezone: Zone | None = None
    """The zone of local times in these files. Default: the cluster's."""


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
    """The scheduler that wrote the files: `slurm`, `pbs`, `gridengine`, `lsf`, `htcondor`, `accelerator`,
    `cleo`, `csv`, `swf`, or that of a plug-in. A job CSV may be among the files of any."""
    timezone: Zone | None = None
    """The zone of local times in its files. Default: the site's."""
    files: Annotated[tuple[FileEntry, ...], BeforeValidator(_entries)]
    """Files, folders or globs, absolute or relative to the site, or tables `{path = "...", timezone =
    "..."}`."""
    cores: PositiveInt | None = None
    """The number of cores in the cluster. It is used where no file gives the capacity."""
    account_field: AccountField | None = None
    """The field that says who pays. Default: Slurm's account, HTCondor's group, elsewhere the project."""
    fairshare: FairShare = FairShare()
    """Shares and decay, for what the scheduler's own files do not say."""
    energy: Energy = Energy()
    """Keys of [energy] that differ for this cluster."""
    former_names: tuple[str, ...] = ()
    """The names that it had before, oldest first. Their files and closed months count as this cluster's."""
    known_stray_dates: tuple[date, ...] = ()
    """Dates on which a record lies far after all the others. `status` no longer reports those that you
    list."""
    retired: bool = False
    """No more files are expected, so their absence is no problem."""
    synthetic: bool = False
    """Marks the cluster's data as made up."""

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
    """The zone in which days and months are cut."""
    fiscal_year_start: int = Field(default=1, ge=1, le=12)
    """The month in which the fiscal year begins, such as 7. It is named after the year in which it ends."""
    clusters: dict[str, Cluster] = {}
    """The clusters, by name."""
    columns: dict[str, ColumnEntry] = {}
    """Your own columns of job_runs, by name. Each is an SQL expression, or a table of the keys below."""
    scenarios: dict[str, Scenario] = {}
    """Cloud cost scenarios, by name. With none, one named `default` runs on the built-in prices."""
    replays: dict[str, Replay] = {}
    """Replays of history under another policy or capacity, by name."""
    resources: dict[str, Resource] = {}
    """Licences, parts of GPUs and countable resources of your own, by name."""
    capacity: tuple[Capacity, ...] = ()
    """Dated amounts of GPUs, licences and other resources, where no file gives them."""
    advice: Advice = Advice()
    """What recurring work should ask for."""
    energy: Energy = Energy()
    """The energy and carbon of runs."""
    organisation: OrganisationFiles | None = None
    """A CSV that places accounts and users in the organisation, with dates, or a table of XDMoD's files."""
    organisation_levels: tuple[Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]*$")], ...] = ()
    """What you call its levels, from the top, such as `["faculty", "department"]`. Each is a dimension."""
    names: SitePath | None = None
    """A CSV of display names and mail addresses, or XDMoD's names.csv as it is."""
    aliases: SitePath | None = None
    """A CSV that gives the present names of renamed accounts and users."""
    retention: Retention = Retention()
    """When personal data is erased automatically."""
    publish: Publish = Publish()
    """A copy of the tables in another database."""
    mail: Mail = Mail()
    """Notices, statements and advice by mail."""
    portal: Portal = Portal()
    """The web portal: who is asking, and who may see what."""
    operations: Operations = Operations()
    """Running unattended."""
    limits: Limits = Limits()
    """Limits on input files."""
    plugins: dict[str, dict[str, Any]] = {}
    """The settings of each plug-in, by its name. The plug-in says which it has."""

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
                        f"clusters.{name}.former_names: {former} is a former name of {other} too"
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
                raise ValueError(f"replays.{name}.cluster: there is no cluster {replay.cluster!r}")
            if replay.scenario and replay.scenario not in (self.scenarios or ["default"]):
                raise ValueError(f"replays.{name}.scenario: there is no scenario {replay.scenario!r}")
        return self
