"""The settings for chargeback: [[rates]], [[budgets]] and [billing]."""

import re
from collections.abc import Iterator
from datetime import date, timedelta
from decimal import Decimal
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, model_validator

from corehours.core.amounts import UNSIZED_GPU_PARTS
from corehours.core.months import add_months, first_day
from corehours.core.settings.base import Mistake, Section, SitePath, prices_by_name, refuse
from corehours.core.settings.mail import Addresses

RESOURCES = ("core_hour", "gpu_hour", "memory_gb_hour", "node_hour")
# Slurm's billing TRES. The key of its price is `billing_hour`.
BILLING = "billing"
# These have a price for each name. Its term, and the resource of its charges, is such as `license_hour.vcs`.
NAMED_RESOURCES = ("license_hour", "resource_hour")
SWITCHES = ("charge_node_failures", "charge_preempted", "charge_idle_reservations", "free")
# What a budget or an award can limit.
MEASURES = ("amount", "core_hours", "gpu_hours", "license_hours", "billing_hours")
# If several rate entries match a run, the one that names a selector earlier in this list wins.
SELECTORS = ("account", "gpu_model", "qos", "queue", "cluster")


def _day(value: Any, info: ValidationInfo) -> Any:
    """Parses a day. A month means its first day in `from`, and its last day in `to`."""
    if isinstance(value, date):
        return value
    try:
        if not re.fullmatch(r"\d{4}-\d\d", str(value)):
            return date.fromisoformat(value)
        first = first_day(value)
        return first if info.field_name == "first" else first_day(add_months(value, 1)) - timedelta(days=1)
    except (ValueError, TypeError):
        raise ValueError(f'{value!r} is not a day or month; write 2026-03-01 or "2026-03"') from None


Day = Annotated[date, BeforeValidator(_day)]
Name = Annotated[str, Field(min_length=1)]
Price = Annotated[Decimal, Field(ge=0, lt=10**9, decimal_places=8)]
Prices = Annotated[dict[Name, Price], BeforeValidator(prices_by_name)]
Allowance = Annotated[Decimal, Field(gt=0, lt=10**15, decimal_places=2)]


def key_of(term: str) -> str:
    """The key in [[rates]] that sets a term."""
    return "billing_hour" if term == BILLING else term


def _check_order(first: date, last: date | None) -> None:
    if last and last < first:
        raise ValueError(f"to ({last}) is before from ({first}); correct one of the dates")


class Rate(Section):
    first: Day = Field(alias="from")
    """The first day on which this entry applies, in the site's time zone."""
    last: Day | None = Field(default=None, alias="to")
    """The last day on which this entry applies. Without it, each price applies until a later entry replaces
    it."""
    cluster: Name | None = None
    """The cluster to which this entry is limited."""
    queue: Name | None = None
    """The queue or partition to which this entry is limited."""
    qos: Name | None = None
    """The QOS to which this entry is limited."""
    gpu_model: Name | None = None
    """The GPU model to which this entry is limited, in upper or lower case. If you give the type of a MIG
    slice, `gpu_hour` is the price of one such slice."""
    account: Name | None = None
    """The account to which this entry is limited."""
    core_hour: Price | None = None
    """The price of one core for one hour."""
    gpu_hour: Price | None = None
    """The price of one GPU for one hour. A MIG slice or a shard costs its fraction of this price."""
    memory_gb_hour: Price | None = None
    """The price of one GiB of allocated memory for one hour."""
    node_hour: Price | None = None
    """The price of one host for one hour. If jobs share a host, each of them pays the full price."""
    billing_hour: Price | None = None
    """The price of one unit of Slurm's `billing` TRES for one hour. The billing is first multiplied by the
    usage factor of the job's QOS."""
    license_hour: Prices | None = None
    """The price of one licence for one hour. Give one number for all features, or a table such as `{vcs =
    2.5, "*" = 1}`, where `"*"` stands for all other features."""
    resource_hour: Prices | None = None
    """The price of one unit for one hour, as a table such as `{scratch_gb = 0.001, shard = 0.1}`. It is for
    your own resources, and for parts of a GPU whose size is unknown."""
    charge_node_failures: bool | None = None
    """Whether runs that were ended by a node failure are charged. If no entry sets this, they are charged."""
    charge_preempted: bool | None = None
    """Whether preempted runs are charged. If no entry sets this, they are charged."""
    charge_idle_reservations: bool | None = None
    """Whether the idle cores and GPUs of a reservation are charged to its account. If no entry sets this,
    they are not charged."""
    free: bool | None = None
    """If this is true, the runs that meet this entry's conditions are free, even if other entries give them a
    price."""

    @property
    def selection(self) -> tuple[str | None, ...]:
        model = self.gpu_model and self.gpu_model.lower()
        return tuple(model if name == "gpu_model" else getattr(self, name) for name in SELECTORS)

    @property
    def terms(self) -> dict[str, Any]:
        """The prices and the charge_* switches that this entry sets."""
        terms = {name: getattr(self, name) for name in RESOURCES} | {BILLING: self.billing_hour}
        for key in NAMED_RESOURCES:
            terms |= {f"{key}.{name}": price for name, price in sorted((getattr(self, key) or {}).items())}
        terms |= {name: getattr(self, name) for name in SWITCHES}
        return {name: value for name, value in terms.items() if value is not None}

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        _check_order(self.first, self.last)
        if not self.terms:
            keys = ", ".join((*RESOURCES, "billing_hour", *NAMED_RESOURCES))
            raise ValueError(f"it sets no price; give one of {keys}, or free = true")
        if self.free and any(price for name, price in self.terms.items() if name not in SWITCHES):
            raise ValueError("it has both free = true and a price; keep one of them")
        return self


class Budget(Section):
    account: Name
    """The account that has the budget. You can also give a unit of the organisation, which includes
    everything under it."""
    first: Day = Field(alias="from")
    """The first day of the budget's period."""
    last: Day = Field(alias="to")
    """The last day of the budget's period."""
    cluster: str | None = None
    """The cluster to which the budget is limited. By default, all clusters count."""
    amount: Allowance | None = None
    """The limit on charges, in the site's currency."""
    core_hours: Allowance | None = None
    """The limit on core-hours."""
    gpu_hours: Allowance | None = None
    """The limit on GPU-hours. A MIG slice or a shard counts as its fraction of a GPU."""
    license_hours: Allowance | None = None
    """The limit on licence-hours."""
    billing_hours: Allowance | None = None
    """The limit on hours of Slurm's `billing` TRES. They are counted in the same way as for the price
    `billing_hour`."""
    license: Annotated[Name, AfterValidator(str.lower)] | None = None
    """The licence feature that `license_hours` limits. By default, all features count together."""
    warn_at_percent: float = Field(default=90, gt=0, le=100)
    """`corehours run` warns when this percentage of the budget is used. It also warns if the budget is likely
    to run out within its period."""
    contact: Addresses = ()
    """The mail address that gets the budget's notices and the account's statements. You can also give a list
    of addresses."""

    @property
    def limits(self) -> dict[str, Decimal]:
        return {name: value for name in MEASURES if (value := getattr(self, name)) is not None}

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        _check_order(self.first, self.last)
        if not self.limits:
            raise ValueError(f"it sets no limit; give one of {', '.join(MEASURES)}")
        if self.license and not self.license_hours:
            raise ValueError(
                "license only names the licence that license_hours limits; add license_hours, or "
                "remove license"
            )
        return self


class Billing(Section):
    currency: str = Field(default="USD", min_length=1, max_length=20)
    """The currency of the rates. Give an ISO code, or a name for service units such as `SU`."""
    issuer: str | None = None
    """The name of your centre. It appears at the top of statements and in the FOCUS export."""
    adjustments: SitePath | None = None
    """The path of a CSV file of refunds, moves and credits."""
    reservation_accounts: dict[str, str] = {}
    """The account that pays for the idle time of each reservation. A key is the reservation's name or ID, or
    `CLUSTER/NAME`."""
    usage_factor: bool = True
    """Whether billing-hours are multiplied by the usage factor of the run's QOS. Slurm's `sreport` does not
    apply that factor."""
    awards: SitePath | None = None
    """The path of a CSV or Excel file of awards, top-ups and transfers."""
    funds: SitePath | None = None
    """The path of a CSV or Excel file that says what percentage of an account's charges each fund pays."""


class BillingSettings(Section):
    rates: tuple[Rate, ...] = ()
    """The prices that are charged, each with its dates. Without any rates, nothing is charged."""
    budgets: tuple[Budget, ...] = ()
    """Limits on what an account may spend or use in a period."""
    billing: Billing = Billing()
    """The currency, the issuer of statements, and the files of adjustments, awards and funds."""

    @property
    def prices_billing(self) -> bool:
        return any(rate.billing_hour is not None for rate in self.rates)

    @model_validator(mode="after")
    def _entries_agree(self) -> Self:
        refuse([*self._unknown_clusters(), *self._unknown_resources(), *self._overlaps()])
        return self

    def _unknown_clusters(self) -> Iterator[Mistake]:
        known = getattr(self, "clusters", {})
        for section in ("rates", "budgets"):
            for index, entry in enumerate(getattr(self, section)):
                if entry.cluster is not None and entry.cluster not in known:
                    cause = f"there is no cluster {entry.cluster!r}; there are: {', '.join(known) or 'none'}"
                    yield (section, index, "cluster"), cause

    def _unknown_resources(self) -> Iterator[Mistake]:
        resources = getattr(self, "resources", {})
        known = [*(name.lower() for name, entry in resources.items() if entry.kind == "other")]
        known += UNSIZED_GPU_PARTS
        for index, rate in enumerate(self.rates):
            if unknown := [name for name in rate.resource_hour or () if name not in known]:
                cause = (
                    f"it takes a price for each of {', '.join(known)}, and {unknown[0]!r} is none of them; "
                    'a resource of your own needs [resources.NAME] with kind = "other"'
                )
                yield ("rates", index, "resource_hour"), cause

    def _overlaps(self) -> Iterator[Mistake]:
        latest: dict[tuple, tuple[int, Rate]] = {}
        for index, rate in sorted(enumerate(self.rates), key=lambda entry: entry[1].first):
            clashes: dict[int, list[str]] = {}
            for term in rate.terms:
                number, earlier = latest.get((rate.selection, term), (0, None))
                if earlier and rate.first <= (earlier.last or earlier.first):
                    clashes.setdefault(number, []).append(term)
                latest[rate.selection, term] = index, rate
            for number, terms in clashes.items():
                cause = f"both set {', '.join(map(key_of, terms))} for the same jobs on {rate.first}"
                yield ("rates", index), f"it overlaps rates[{number + 1}]: {cause}"
