"""Builds the tables of the replays that corehours.toml names, with one task for each replay."""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from corehours.accounting.cost.rules import price_file
from corehours.core.errors import ConfigError, CorehoursError
from corehours.core.settings.cost import Scenario
from corehours.core.settings.replay import Replay, policy_file
from corehours.core.words import counted
from corehours.engine.state import State
from corehours.engine.step import Outputs, Step, Task
from corehours.replay.config import load_config
from corehours.replay.figures import GROUPINGS
from corehours.replay.history import TABLES_READ
from corehours.replay.outcome import table_of
from corehours.replay.pricing import scenario_named
from corehours.replay.slurm import source
from corehours.replay.studies import studies_of_cluster
from corehours.schemas import contract
from corehours.store.catalogue import Key, Part
from corehours.store.parquet import read_whole


def build_replay(
    name: str,
    replay: Replay,
    parts: list[Part],
    scheduler: str,
    zones: tuple[str, str],
    scenario: Scenario | None,
    files: list[tuple[str, Path]],
) -> Outputs:
    """`files` is unused here. It is an argument so that a change to one of them rebuilds the replay."""
    try:
        studies = studies_of_cluster(replay, parts, scheduler, zones, scenario).each()
        results = [(study.outcomes(), list(study.assumptions())) for study in studies]
    except CorehoursError as error:
        # A broken experiment must not hold back the night's usage and bills.
        return {"replay_results": {"replay": [name], "error": str(error)}}
    outcomes = [found for own, _ in results for found in own]
    rows = {
        "replay_results": [
            found.summary() | {"notes": "\n".join(assumptions + found.notes) or None}
            for own, assumptions in results
            for found in own
        ],
        "replay_groups": [row for found in outcomes for by in GROUPINGS for row in found.by_group(by)],
        "replay_left_out": [row for found in outcomes for row in found.left_out_rows()],
        "replay_waits": [row for found in outcomes for row in found.waits_by_cause("queue")],
    }
    tables: dict[str, Any] = {
        table: table_of(table, own, cluster=replay.cluster, replay=name) for table, own in rows.items()
    }
    return tables | {"replay_jobs": (found.job_columns() | {"replay": name} for found in outcomes)}


def troubles(results: list[Part]) -> Iterator[str]:
    """Yields a warning for each replay that failed, or in which calls failed or jobs never started."""
    for row in read_whole(contract("replay_results"), results).to_pylist():
        if row["error"]:
            yield f"Replay {row['replay']} failed: {row['error']}"
        elif row["what_if"] and row["never_started"]:
            yield (
                f"Replay {row['replay']}, with {row['what_if']}: "
                f"{counted(row['never_started'], 'job')} never started; replay_results.notes says why."
            )
        elif row["policy_failures"] or row["never_started"]:
            yield (
                f"Replay {row['replay']}, {row['policy']} on {row['cores']:,} cores: "
                f"{counted(row['policy_failures'] or 0, 'call')} failed and "
                f"{counted(row['never_started'], 'job')} never started; replay_results.notes says why."
            )


def _files(replay: Replay, scenario: Scenario | None) -> list[tuple[str, Path]]:
    classes = filter(None, map(policy_file, (*replay.policy, replay.baseline)))
    files = [
        *(file for file, _ in classes),
        *replay.cleo_module,
        *replay.nodes,
        scenario and price_file(scenario),
    ]
    if replay.cleo_module and (perl := shutil.which("perl")):
        files.append(Path(perl))
    # A mistake in the file is reported when the replay is built.
    with suppress(CorehoursError):
        files.append(load_config(replay.cleo_config, replay.cleo_queue).windows_file)
    return [(file.name, file) for file in files if file]


def _plan(state: State) -> Iterator[Task]:
    for name, replay in state.settings.replays.items():
        try:
            cluster = state.site.cluster(replay.cluster)
            scenario = scenario_named(state.settings, replay.scenario)
        except ConfigError as error:
            raise ConfigError(f"replay {name}: {error}") from None
        tables = [
            *(TABLES_READ if replay.uses_pool else ()),
            *(source.TABLES_READ if replay.uses_slurm else ()),
        ]
        parts = [part for table in dict.fromkeys(tables) for part in state.parts(table, replay.cluster)]
        arguments = {
            "name": name,
            "replay": replay,
            "parts": parts + (source.records_of(state, replay.cluster) if replay.uses_slurm else []),
            "scheduler": cluster.scheduler,
            "zones": (state.zone, cluster.timezone or state.zone),
            "scenario": scenario,
            "files": _files(replay, scenario),
        }
        yield Task(Key(replay.cluster, None, name), build_replay, arguments)


_TABLES = ("replay_results", "replay_groups", "replay_left_out", "replay_jobs", "replay_waits")
_UPSTREAM = tuple(dict.fromkeys((*TABLES_READ, *source.TABLES_READ)))
STEPS = (Step("replays", _TABLES, _UPSTREAM, _plan, monthly=False, optional=True, version=2),)
