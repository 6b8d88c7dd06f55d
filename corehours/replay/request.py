"""Turns the arguments of `corehours replay` into studies, and writes its outcomes to files."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from corehours.accounting.jobs.direct import FileReading
from corehours.core.cells import printable
from corehours.core.csv_text import BATCH_ROWS, csv_cells, write_csv
from corehours.core.errors import ConfigError, CorehoursError
from corehours.core.periods import parse_zone
from corehours.core.progress import Progress
from corehours.core.settings.cost import Scenario
from corehours.core.settings.replay import SLURM, ReplayOptions, policy_file
from corehours.core.settings.site import Settings
from corehours.core.site import Site
from corehours.engine.state import State
from corehours.replay.history import history_of_files, readings_of, span_of
from corehours.replay.outcome import Outcome
from corehours.replay.pricing import scenario_named
from corehours.replay.slurm.source import as_if_on_a_site, records_of
from corehours.replay.studies import Studies, slurm_study, studies_of_cluster
from corehours.replay.study import Study
from corehours.schemas import contract
from corehours.schemas.arrow import conform
from corehours.store.readings import load_readings
from corehours.store.views import require_published


def options_from(given: Mapping[str, Any]) -> ReplayOptions:
    """Takes those of the command's parameters that are named like a setting of [replays.NAME]."""
    names = (field.alias or name for name, field in ReplayOptions.model_fields.items())
    options = {name: given[name] for name in names if given[name] is not None}
    for name in ("policy", "cores", "load"):
        options[name] = [part.strip() for text in options.get(name, ()) for part in text.split(",")]
    if any(re.fullmatch(r"0\d\d", part) for part in options["cores"]):
        raise ConfigError("--cores: a comma separates capacities, so write 1024 and not 1,024")
    options["reserve"] = list(map(_reservation, options.get("reserve", ())))
    try:
        settled = ReplayOptions.model_validate(options)
    except ValidationError as error:
        first = error.errors()[0]
        cause = first["msg"].removeprefix("Value error, ")
        cause += "" if first["type"] == "value_error" else f", not {first['input']!r}"
        raise ConfigError(f"--{str(first['loc'][0]).replace('_', '-')}: {cause}") from None
    classes = filter(None, map(policy_file, (*settled.policy, settled.baseline)))
    for file in (*(file for file, _ in classes), *settled.cleo_module, *settled.nodes):
        if not file.is_file():
            raise ConfigError(f"{file}: there is no such file; check the path")
    return settled


def _reservation(text: str) -> dict[str, str]:
    if text.count("/") != 2:
        raise ConfigError(f"--reserve is {text!r}; write it like 2026-03-10T08:00/2026-03-10T18:00/512")
    return dict(zip(("start", "end", "cores"), text.split("/"), strict=True))


@contextmanager
def studies_of(
    options: ReplayOptions,
    files: Sequence[Path],
    folder: Path | None,
    cluster: str | None,
    zone: str | None,
    progress: Progress,
) -> Iterator[Studies]:
    site = Site.locate(folder)
    if files and cluster:
        raise ConfigError("give either FILE or --cluster, not both")
    if files:
        zone = parse_zone(zone or "UTC")
        has_site = options.scenario is not None and (folder or site.config_file.exists())
        scenario = scenario_named(site.settings if has_site else Settings(), options.scenario)
        with _studies_of_files(options, readings_of(files, zone, progress), zone, scenario) as studies:
            yield studies
        return
    if zone:
        raise ConfigError("--timezone is for FILE; a cluster's zone is set in corehours.toml")
    if not (cluster or folder or site.config_file.exists()):
        raise ConfigError("name a FILE of job records, or a site's cluster with --cluster")
    cluster, zone = site.one_cluster(cluster), site.settings.timezone
    own = site.cluster(cluster)
    parts = [part for part in require_published(site).parts() if part.cluster == cluster]
    if options.uses_slurm:
        parts += records_of(State(site), cluster)
    scenario = scenario_named(site.settings, options.scenario)
    studies = studies_of_cluster(options, parts, own.scheduler, (zone, own.timezone or zone), scenario)
    needs_pointer = own.scheduler == SLURM and not options.uses_slurm
    has_nodes = needs_pointer and any(
        part.table == "node_records"
        for reading in load_readings(site)[0].values()
        if reading.cluster == cluster
        for part in reading.parts
    )
    yield studies._replace(could_use_slurm=has_nodes)


@contextmanager
def _studies_of_files(
    options: ReplayOptions, readings: list[FileReading], zone: str, scenario: Scenario | None
) -> Iterator[Studies]:
    pool = None
    if options.uses_pool:
        history = history_of_files(readings, span_of(options.first, options.last, zone))
        pool = Study(history, options, zone, zone, scenario)
    of_slurm = [reading for reading in readings if reading.reader.scheduler == SLURM]
    if not options.uses_slurm:
        yield Studies(None, pool, any(reading.table("node_records").num_rows for reading in of_slurm))
        return
    with as_if_on_a_site(readings, zone) as files:
        yield Studies(slurm_study(files, options, scenario), pool)


@contextmanager
def log_writer(path: Path | None) -> Iterator[Callable[[float, str], None] | None]:
    if path is None:
        yield None
        return
    try:
        file = path.open("w", encoding="utf-8")
    except OSError as error:
        raise CorehoursError(
            f"{path} cannot be written: {error.strerror}; check the folder, its permissions and its free "
            "space"
        ) from None

    def write(time: float, text: str) -> None:
        file.write(f"{datetime.fromtimestamp(time, UTC):%Y-%m-%dT%H:%M:%SZ} {printable(text.rstrip())}\n")

    with file:
        yield write


def write_jobs(outcomes: Sequence[Outcome], path: Path) -> None:
    names = [name for name in contract("replay_jobs").names if name not in ("cluster", "replay")]
    tables = (conform("replay_jobs", outcome.job_columns()).select(names) for outcome in outcomes)
    batches = (batch for table in tables for batch in table.to_batches(BATCH_ROWS))
    write_csv(path, names, (list(map(csv_cells, batch.columns)) for batch in batches))
