"""Turns a scenario's settings into the rules and the price table that pricing uses."""

import re
from collections.abc import Sequence
from pathlib import Path

from corehours.accounting.cost.hcs_config import HcsConfig, load_config
from corehours.accounting.cost.prices.table import BUILT_IN, InstanceType, PriceTable, load_prices
from corehours.core.errors import ConfigError, CorehoursError, InputError
from corehours.core.settings.cost import Pricing, Scenario
from corehours.core.settings.site import Settings
from corehours.core.site import Site

DEFAULT_SCENARIO = "default"
_NO_IMPROVEMENTS = {
    "exclude_instance_types": (),
    "architecture": "any",
    "system_memory": 0,
    "match_gpus": "ignore",
    "spread_wide_jobs": False,
    "fast_network": False,
    "boot_seconds": 0,
    "idle_seconds": 0,
    "minimum_seconds": 0,
    "spot_time_limit_minutes": 0,
    "spot_interruptions_per_hour": 0,
}


class PricingRules(Pricing):
    # Like HPC Cost Simulator, use only Nitro types and round run times to 4 decimals of a minute.
    like_hcs: bool = False
    # That simulator also chooses spot by the actual run time, which is known only afterwards.
    spot_below_run_minutes: float = 0


def scenarios_of(settings: Settings) -> dict[str, Scenario]:
    return settings.scenarios or {DEFAULT_SCENARIO: Scenario()}


def hcs_rules(config: HcsConfig) -> PricingRules:
    mapping, model = config.instance_mapping, config.consumption_model_mapping
    return PricingRules.model_validate(
        {
            **_NO_IMPROVEMENTS,
            "like_hcs": True,
            "queues": config.Jobs.QueueRegExps,
            "projects": config.Jobs.ProjectRegExps,
            "instance_types": mapping.instance_prefix_list,
            "hyperthreading": mapping.hyperthreading,
            "min_clock_ghz": model.minimum_cpu_speed,
            "spot_below_run_minutes": model.maximum_minutes_for_spot,
        }
    )


def rules_of(scenario: Scenario) -> PricingRules:
    named = {name: getattr(scenario, name) for name in scenario.model_fields_set & set(Pricing.model_fields)}
    if named.keys() & {"spot_time_limit_minutes", "spot_queues"}:
        named["spot_below_run_minutes"] = 0
    base = hcs_rules(load_config(scenario.hcs_config)) if scenario.hcs_config else PricingRules()
    return PricingRules.model_validate(dict(base) | named)


def price_file(scenario: Scenario) -> Path:
    return scenario.prices or BUILT_IN


def resolve(scenario: Scenario, name: str | None = None) -> tuple[PricingRules, PriceTable]:
    """Reads the scenario's files. Any mistake in them is a ConfigError."""
    try:
        rules, prices = rules_of(scenario), load_prices(price_file(scenario))
        candidates(rules, prices)
    except (InputError, ConfigError) as error:
        raise ConfigError(f"scenario {name}: {error}" if name else str(error)) from None
    return rules, prices


def currency_of(site: Site, scenario: str) -> str:
    """Finds the currency of a scenario's costs, which the tables do not record."""
    try:
        return resolve(scenarios_of(site.settings)[scenario], scenario)[1].currency
    except (KeyError, CorehoursError):
        return f"in the currency of {scenario}"  # The scenario was changed after the last run.


def candidates(rules: PricingRules, prices: PriceTable) -> list[InstanceType]:
    """Lists the types that the rules allow, in order of name. Raises ConfigError if there is none."""
    tests = {
        "has an on-demand price": lambda row: row.on_demand,
        f"starts with any of {list(rules.instance_types)}": (
            lambda row: row.instance_type.startswith(rules.instance_types or "")
        ),
        f"is allowed by exclude_instance_types {list(rules.exclude_instance_types)}": (
            lambda row: not row.instance_type.startswith(rules.exclude_instance_types)
        ),
        f"has the architecture {rules.architecture}": lambda row: (
            rules.architecture in ("any", row.architecture)
        ),
        f"has a clock of {rules.min_clock_ghz:g} GHz or more": (
            lambda row: (row.clock_ghz or 0) >= rules.min_clock_ghz
        ),
        "has the hypervisor nitro": lambda row: not rules.like_hcs or row.hypervisor in ("nitro", None),
    }
    left = list(prices.types)
    for demand, test in tests.items():
        among = f"the {len(left):,} types" + (" left" if len(left) < len(prices.types) else "")
        left = [row for row in left if test(row)]
        if not left:
            raise ConfigError(
                f"no instance type is selected: of {among} in {prices.source}, none {demand}; allow more "
                "types, or give another price table"
            )
    if unknown := set(rules.family_speed_factors) - {row.family for row in prices.types}:
        raise ConfigError(
            f"family_speed_factors names {min(unknown)}, which is not an instance family in "
            f"{prices.source}; check its spelling"
        )
    return left


def is_selected(name: str, patterns: Sequence[str]) -> bool:
    """The first pattern that matches at the start decides, and one with a leading - excludes."""
    return next((not p.startswith("-") for p in patterns if re.match(p.removeprefix("-"), name)), False)
