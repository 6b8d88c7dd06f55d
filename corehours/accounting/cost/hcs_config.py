"""HPC Cost Simulator's config.yml. The defaults are the values that it ships with."""

import difflib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import AfterValidator, Field, NonNegativeFloat, ValidationError, model_validator

from corehours.accounting.cost.bounded_yaml import load_yaml
from corehours.core.errors import ConfigError, InputError
from corehours.core.settings.base import Section
from corehours.core.settings.cost import Patterns, check_pattern
from corehours.readers.text import read_text

Edges = Annotated[
    tuple[NonNegativeFloat, ...], Field(min_length=1), AfterValidator(lambda e: tuple(sorted({*e})))
]
Payment = Literal["All Upfront", "Partial Upfront", "No Upfront"]


class _ConfigSection(Section):
    @model_validator(mode="before")
    @classmethod
    def _without_empty_keys(cls, given: Any) -> Any:
        return {k: v for k, v in given.items() if v is not None} if isinstance(given, dict) else given


class InstanceMapping(_ConfigSection):
    region_name: str = "eu-west-1"
    hyperthreading: bool = False
    instance_prefix_list: tuple[str, ...] = Field(
        ("c7a", "c7i", "hpc", "m7a", "m7i", "r7a", "r7i", "z1d", "x2i", "u"), min_length=1
    )
    range_minimum: float = 0
    range_maximum: float = 1_000_000
    ram_ranges_GB: Edges = tuple(2.0**power for power in range(13))
    runtime_ranges_minutes: Edges = (1, 5, 20, 60, 240, 1440)


class ConsumptionModel(_ConfigSection):
    minimum_cpu_speed: NonNegativeFloat = 2
    maximum_minutes_for_spot: NonNegativeFloat = 60
    ec2_savings_plan_duration: Literal[1, 3] = 3
    ec2_savings_plan_payment_option: Payment = "All Upfront"
    compute_savings_plan_duration: Literal[1, 3] = 3
    compute_savings_plan_payment_option: Payment = "All Upfront"
    # This is accepted so that the simulator's files load, but it has no effect.
    job_file_batch_size: int = 1000


class JobFilters(_ConfigSection):
    QueueRegExps: Patterns = ()
    ProjectRegExps: Patterns = ()


class HcsConfig(_ConfigSection):
    version: Literal[1] = 1
    instance_mapping: InstanceMapping = Field(default_factory=lambda: InstanceMapping.model_validate({}))
    consumption_model_mapping: ConsumptionModel = Field(default_factory=ConsumptionModel)
    Jobs: JobFilters = Field(default_factory=JobFilters)
    # Read only by the simulator's other program, ModelComputeCluster.
    ComputeClusterModel: dict[str, Any] = {}


def load_config(path: Path) -> HcsConfig:
    try:
        text = read_text(path).replace("\xa0", " ")
        content = load_yaml(text)
        if not isinstance(content, dict) or not content:
            raise InputError("it holds no settings; it should have a section instance_mapping", 1)
        return HcsConfig.model_validate(content)
    except InputError as error:
        raise ConfigError(str(error.in_file(str(path)))) from None
    except ValidationError as error:
        raise ConfigError(_explain(path, yaml.compose(text, yaml.SafeLoader), error.errors()[0])) from None


def config_for(path: Path | None, queues: str | None, projects: str | None) -> HcsConfig:
    """Loads the file, and replaces its filters by those of the command line."""
    if path is None and Path("config.yml").exists():
        path = Path("config.yml")
    config = load_config(path) if path else HcsConfig()
    filters = dict(config.Jobs)
    for key, flag, listed in (
        ("QueueRegExps", "--queues", queues),
        ("ProjectRegExps", "--projects", projects),
    ):
        try:
            if listed is not None:
                filters[key] = [check_pattern(pattern.strip("'\"")) for pattern in listed.split(",")]
        except ValueError as error:
            raise ConfigError(f"{flag}: {error}") from None
    return config.model_copy(update={"Jobs": JobFilters(**filters)})


def _explain(path: Path, node: yaml.Node | None, error: Mapping[str, Any]) -> str:
    keys, line = [part for part in error["loc"] if isinstance(part, str)], 1
    for wanted in keys:
        if isinstance(node, yaml.MappingNode):
            for key, value in node.value:
                if key.value == wanted:
                    node, line = value, key.start_mark.line + 1
    cause = error["msg"].removeprefix("Value error, ").replace("tuple", "list").replace("Tuple", "List")
    if error["type"] == "extra_forbidden":
        parts = (HcsConfig, InstanceMapping, ConsumptionModel, JobFilters)
        close = difflib.get_close_matches(keys[-1], [name for part in parts for name in part.model_fields], 1)
        cause = "no such setting here"
        if close and close != keys[-1:]:
            cause += f"; did you mean {close[0]}?"
    return str(InputError(f"{'.'.join(keys)}: {cause}", line, str(path)))
