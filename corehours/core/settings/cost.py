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
    """Regular expressions for the queues whose runs are priced. Each is matched at the start of the queue's
    name, and the first match decides. A leading `-` excludes the queue. A queue that matches no expression is
    excluded too. By default, all queues are priced."""
    projects: Patterns = ()
    """Regular expressions for the projects whose runs are priced, written as for `queues`. If a run has no
    project, its account is matched instead."""
    instance_types: tuple[str, ...] = ()
    """Only instance types whose names begin with one of these texts are used. By default, all types are
    used."""
    exclude_instance_types: tuple[str, ...] = ("t1.", "t2.", "t3.", "t3a.", "t4g.", "Standard_B")
    """Instance types whose names begin with one of these texts are never used. By default, the burstable
    types are excluded."""
    architecture: Literal["x86_64", "arm64", "any"] = "x86_64"
    """The processor architecture that the jobs can run on."""
    min_clock_ghz: NonNegativeFloat = 0
    """Only instance types whose clock speed is known to be at least this many GHz are used. 0 turns this
    off."""
    hyperthreading: bool = False
    """If this is true, one core of a job needs one vCPU. Otherwise it needs one physical core."""
    system_memory: Share = 0.05
    """The fraction of an instance's memory that is kept for the operating system."""
    match_gpus: Literal["model", "count", "ignore"] = "model"
    """How GPUs are matched to instance types. With `model`, a run gets as many GPUs as it had, and the same
    model if an allowed type has it. With `count`, it gets that many GPUs of any model. With `ignore`, it is
    priced as if it had no GPUs."""
    gpu_models: dict[str, str] = {}
    """The cloud's GPU model to use for each of your models, such as `{v100 = "A10G"}`. The key `"*"` stands
    for any model that the records do not name or that the price table lacks."""
    spread_wide_jobs: bool = True
    """Whether a run that is too large for any one instance is spread over several. Otherwise such a run gets
    no price."""
    fast_network: bool = True
    """Whether a run on several hosts needs either one large instance, or several instances with a fast
    network. It has no effect if the price table lacks the column `fast_network`."""
    sizing: Literal["request", "measured"] = "request"
    """How the size of an instance is chosen. `request` uses what the run was allocated. `measured` uses the
    run's CPU time and peak memory."""
    headroom: NonNegativeFloat = 0.2
    """The fraction that is added to a run's measured use if `sizing` is `measured`."""
    speed_factor: PositiveFloat = 1
    """How many times faster a job runs in the cloud than on your cluster."""
    family_speed_factors: dict[str, PositiveFloat] = {}
    """The speed factors of particular instance families, such as `{c7a = 1.3}`. They replace `speed_factor`
    for those families."""
    boot_seconds: NonNegativeFloat = 120
    """The seconds that are billed before an instance can start its first job."""
    idle_seconds: NonNegativeFloat = 240
    """The seconds that are billed after an instance's last job has ended."""
    minimum_seconds: NonNegativeFloat = 60
    """The smallest number of seconds that an instance is billed for."""
    disk_per_instance_hour: NonNegativeFloat = 0
    """The price of one instance's disk for one hour."""
    spot_time_limit_minutes: NonNegativeFloat = 60
    """A run may use spot instances if its time limit is at most this many minutes. 0 turns this rule off."""
    spot_queues: Patterns = ()
    """Regular expressions for the queues whose runs may also use spot instances, written as for `queues`."""
    spot_interruptions_per_hour: NonNegativeFloat = 0.01
    """How many times per hour a spot instance is interrupted, on average. The run then starts again on an
    on-demand instance."""
    discount: Share = 0
    """Your negotiated discount on all instance prices, as a fraction such as 0.15."""
    packing: bool = False
    """Whether runs may share instances and reuse idle ones."""
    packing_min_cores: PositiveInt = 1
    """With `packing`, each new instance has at least this many cores, so that other runs can share it."""


class Scenario(Pricing):
    prices: SitePath | None = None
    """The path of a price table. By default, the built-in prices are used."""
    hcs_config: SitePath | None = None
    """The path of a config.yml of HPC Cost Simulator. Runs are then priced exactly as that program prices
    them. Any other setting of the scenario is applied on top of it."""
    fixed_monthly: dict[str, NonNegativeFloat] = {}
    """Costs that are the same in each month, such as `{storage = 2400, head_node = 280}`."""
    commitment_years: Literal[1, 3] | None = None
    """The term of savings plans and reserved instances, in years. The default is the term in `hcs_config`, or
    1 without that file."""
    commitment_payment: Literal["all_upfront", "partial_upfront", "no_upfront"] | None = None
    """How savings plans and reserved instances are paid for. The default is the choice in `hcs_config`, or
    `all_upfront` without that file."""
    on_premises_core_hour: NonNegativeFloat | None = None
    """What one of your own cores costs for one hour, whether or not it is busy. Include power, space and
    staff."""
    on_premises_gpu_hour: Prices | None = None
    """What one of your own GPUs costs for one hour, whether or not it is busy. Give one number for all
    models, or a table such as `{h100 = 1.8, "*" = 0.6}`, where `"*"` stands for all other models."""
    license_hour: Prices | None = None
    """What one licence costs for one hour, wherever the job runs. Give one number for all features, or a
    table such as `{vcs = 2.5, "*" = 1}`. This cost is shown beside the totals, and is not part of them."""
