"""The [scenarios.NAME] sections."""

import re
from typing import Annotated, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
)

from corehours.core.settings.base import Section, SitePath, prices_by_name


def check_pattern(pattern: str) -> str:
    try:
        re.compile(pattern.removeprefix("-"))
    except re.error as error:
        raise ValueError(f"{pattern!r} is not a valid regular expression: {error}") from None
    return pattern


Patterns = tuple[Annotated[str, AfterValidator(check_pattern)], ...]
Prices = Annotated[dict[str, NonNegativeFloat], BeforeValidator(prices_by_name)]
Share = Annotated[float, Field(ge=0, lt=1)]


class Pricing(Section):
    """The settings that decide what each run costs."""

    model_config = ConfigDict(allow_inf_nan=False)

    queues: Patterns = ()
    """Price only these queues: regular expressions, matched at the start of the name. The first match
    decides, a leading `-` excludes, and a queue that matches none is excluded. Default: all."""
    projects: Patterns = ()
    """Price only these projects, written like `queues`. A run with no project is matched by its account."""
    instance_types: tuple[str, ...] = ()
    """Use only types whose names start with one of these. Default: all."""
    exclude_instance_types: tuple[str, ...] = ("t1.", "t2.", "t3.", "t3a.", "t4g.", "Standard_B")
    """Never use types whose names start with one of these. Default: the burstable ones."""
    architecture: Literal["x86_64", "arm64", "any"] = "x86_64"
    """The processors that the jobs can run on."""
    min_clock_ghz: NonNegativeFloat = 0
    """Use only types whose clock is known to reach this."""
    hyperthreading: bool = False
    """Whether a job's core is a vCPU. Otherwise it is a physical core."""
    system_memory: Share = 0.05
    """The share of an instance's memory that is kept for the system."""
    match_gpus: Literal["model", "count", "ignore"] = "model"
    """`model` gives a run as many GPUs as it had, and of its model if a chosen type has that. `count` takes
    any model. `ignore` prices GPU runs as if they had none."""
    gpu_models: dict[str, str] = {}
    """The cloud's GPU models to use in place of yours, such as `{v100 = "A10G"}`. The key `"*"` stands for
    a model that the records do not name or the price table lacks."""
    spread_wide_jobs: bool = True
    """Spread a run that fits no instance over several. Otherwise it is left unpriced."""
    fast_network: bool = True
    """Put a multi-host run on one instance, or on several with a fast network. It has no effect with a price
    table that lacks the column `fast_network`."""
    sizing: Literal["request", "measured"] = "request"
    """Size instances by what a run was given, or by the CPU time and peak memory that it used."""
    headroom: NonNegativeFloat = 0.2
    """With measured sizing, the share that is added to what a run used."""
    speed_factor: PositiveFloat = 1
    """How many times faster a run is in the cloud."""
    family_speed_factors: dict[str, PositiveFloat] = {}
    """Speed factors for single families, such as `{c7a = 1.3}`. They replace `speed_factor`."""
    boot_seconds: NonNegativeFloat = 120
    """Time billed before an instance can start its first job."""
    idle_seconds: NonNegativeFloat = 240
    """Time billed after an instance's last job."""
    minimum_seconds: NonNegativeFloat = 60
    """The least time that an instance is billed for."""
    disk_per_instance_hour: NonNegativeFloat = 0
    """The price of an instance's disk for an hour."""
    spot_time_limit_minutes: NonNegativeFloat = 60
    """A run may use spot if its time limit is at most this. 0 turns that off."""
    spot_queues: Patterns = ()
    """A run may also use spot if it is in one of these queues, written like `queues`."""
    spot_interruptions_per_hour: NonNegativeFloat = 0.01
    """How often a spot instance is taken away. The run then starts again on demand."""
    discount: Share = 0
    """A negotiated discount on every instance price, such as 0.15."""
    packing: bool = False
    """Let runs share instances and take over idle ones."""
    packing_min_cores: PositiveInt = 1
    """With packing, launch instances of at least this many cores, so that there is room to share."""


class Scenario(Pricing):
    prices: SitePath | None = None
    """A price table. Default: the built-in list."""
    hcs_config: SitePath | None = None
    """Price exactly as HPC Cost Simulator does with this config.yml. Any other setting that the scenario
    names is applied on top."""
    fixed_monthly: dict[str, NonNegativeFloat] = {}
    """Items that cost the same each month, such as `{storage = 2400, head_node = 280}`."""
    commitment_years: Literal[1, 3] | None = None
    """The term of savings plans and reserved instances. Default: that in `hcs_config`, else 1."""
    commitment_payment: Literal["all_upfront", "partial_upfront", "no_upfront"] | None = None
    """How they are paid. Default: as in `hcs_config`, else `all_upfront`."""
    on_premises_core_hour: NonNegativeFloat | None = None
    """What one of your own cores costs for an hour, busy or not, with power, space and staff."""
    on_premises_gpu_hour: Prices | None = None
    """What one of your own GPUs costs for an hour, busy or not: a number for every model, or a table such as
    `{h100 = 1.8, "*" = 0.6}`, where `"*"` stands for the other models."""
    license_hour: Prices | None = None
    """What a licence costs for an hour, wherever the job runs: a number, or a table by feature like that of
    `on_premises_gpu_hour`. It is shown beside the totals."""
