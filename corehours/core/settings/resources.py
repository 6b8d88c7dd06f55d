"""The [resources.NAME] and [[capacity]] sections."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from corehours.core.settings.base import Mistake, Section
from corehours.core.settings.billing import Day, Name

BUILT_IN = ("cpu", "memory", "gpu", "license")
Quantity = Annotated[float, Field(ge=0, lt=1e18)]


def _fraction(value: Any) -> Any:
    try:
        return float(Fraction(value)) if isinstance(value, str) else value
    except (ValueError, ZeroDivisionError):
        raise ValueError(f'{value!r} is not a fraction; write 0.25 or "3/7"') from None


class Resource(Section):
    kind: Literal["license", "gpu", "other", "ignored"] | None = None
    """The kind of resource. `other` is a countable resource of your own. An `ignored` resource is not
    counted. You may leave this out if you give `gpu_model` or `gpu_fraction`."""
    other_names: tuple[Name, ...] = ()
    """Other names that the schedulers use for this resource, in upper or lower case. A name written as
    `CLUSTER/NAME` applies to one cluster only."""
    size: Quantity | None = None
    """The size of the resource's pool, which all clusters share. Use `[[capacity]]` instead if the size has
    dates or is for one cluster."""
    gpu_model: Name | None = None
    """The GPU model that this resource is, or that it is a part of."""
    gpu_fraction: Annotated[float, BeforeValidator(_fraction), Field(gt=0, le=1)] | None = None
    """The fraction of a GPU that one MIG slice or shard counts as, such as 0.25 or `"3/7"`."""

    @property
    def stated_kind(self) -> str | None:
        return self.kind or ("gpu" if self.gpu_model or self.gpu_fraction else None)

    @model_validator(mode="after")
    def _keys_fit_the_kind(self) -> Self:
        if not self.stated_kind:
            raise ValueError('say what it is, with kind = "license", "gpu", "other" or "ignored"')
        if (self.gpu_model or self.gpu_fraction) and self.stated_kind != "gpu":
            raise ValueError(f"gpu_model and gpu_fraction are for GPUs, but its kind is {self.kind}")
        if self.size is not None and self.stated_kind in ("gpu", "ignored"):
            raise ValueError("size is for pools, such as licences; give the number of GPUs in [[capacity]]")
        return self


class Capacity(Section):
    resource: Annotated[Name, AfterValidator(str.lower)]
    """The kind of resource. It is `cpu`, `memory`, `gpu`, `license`, or the name of one of your own
    resources."""
    name: Name | None = None
    """The GPU model or the licence feature, in upper or lower case."""
    amount: Quantity
    """The amount of the resource. Memory is in GiB. While this entry applies, it replaces the amount that the
    files give."""
    cluster: Name | None = None
    """The cluster that has the resource. A licence pool without a cluster is shared by all clusters."""
    queue: Name | None = None
    """The queue or partition that can use the resource. By default, the entry is for the whole cluster."""
    first: Day | None = Field(default=None, alias="from")
    """The first day on which this entry applies, in the site's time zone. By default, it applies from the
    beginning."""
    last: Day | None = Field(default=None, alias="to")
    """The last day on which this entry applies. By default, it applies until a later entry replaces it."""

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.first and self.last and self.last < self.first:
            raise ValueError(f"to ({self.last}) is before from ({self.first}); correct one of the dates")
        if self.resource == "license" and not self.name:
            raise ValueError("name must say which licence it is")
        if self.resource == "license" and self.queue:
            raise ValueError("a pool of licences cannot belong to a queue; remove queue")
        if self.resource in ("cpu", "memory") and self.name:
            raise ValueError(f"{self.resource} takes no name; remove name")
        return self


def mistakes_in(
    resources: Mapping[str, Resource], capacity: Sequence[Capacity], clusters: Collection[str]
) -> Iterator[Mistake]:
    yield from _mistakes_in_names(resources, clusters)
    if len(clusters) > 1:
        yield from _pools_both_shared_and_local(resources, capacity)
    own = [name.lower() for name, entry in resources.items() if entry.kind == "other"]
    needs_cluster = "only licences can be shared by several clusters"
    for name, resource in resources.items():
        if resource.kind == "other" and resource.size is not None and len(clusters) > 1:
            yield ("resources", name, "size"), f"{needs_cluster}; give each one's size in [[capacity]]"
    for index, entry in enumerate(capacity):
        if entry.resource not in (*BUILT_IN, *own):
            known = ", ".join([*BUILT_IN, *own])
            yield (
                ("capacity", index, "resource"),
                f"there is no resource {entry.resource!r}; there are: {known}",
            )
        if entry.cluster is not None and entry.cluster not in clusters:
            yield ("capacity", index, "cluster"), f"there is no cluster {entry.cluster!r}"
        if entry.cluster is None and entry.resource != "license" and len(clusters) > 1:
            yield ("capacity", index), f"it needs a cluster, since {needs_cluster}"
        if any(
            _subject(other) == _subject(entry) and other.first == entry.first for other in capacity[:index]
        ):
            yield (
                ("capacity", index),
                "an earlier entry gives the size of the same resource from the same day; remove one of "
                "them, or change its date",
            )


def _pools_both_shared_and_local(
    resources: Mapping[str, Resource], capacity: Sequence[Capacity]
) -> Iterator[Mistake]:
    features = {
        word.lower(): name.lower() for name, entry in resources.items() for word in (name, *entry.other_names)
    }

    def feature(entry: Capacity) -> str:
        word = (entry.name or "").lower()
        return features.get(f"{entry.cluster}/{word}".lower()) or features.get(word, word)

    pools = [(index, entry) for index, entry in enumerate(capacity) if entry.resource == "license"]
    shared = {feature(entry) for _, entry in pools if entry.cluster is None}
    shared |= {name.lower() for name, entry in resources.items() if entry.size is not None}
    for index, entry in pools:
        if entry.cluster is not None and feature(entry) in shared:
            yield (
                ("capacity", index, "cluster"),
                f"all clusters share the pool of {feature(entry)}, since it has a `size` or an entry with no "
                "cluster; leave out this cluster, or name one wherever the pool's size is given",
            )


def _subject(entry: Capacity) -> tuple[str | None, ...]:
    return entry.cluster, entry.queue, entry.resource, entry.name and entry.name.lower()


def _mistakes_in_names(resources: Mapping[str, Resource], clusters: Collection[str]) -> Iterator[Mistake]:
    owners: dict[str, str] = {}
    for name, entry in resources.items():
        if entry.kind == "other" and name.lower() in BUILT_IN:
            yield ("resources", name), f"{name} is built in, so a resource of your own needs another name"
        for word in (name, *entry.other_names):
            if (owner := owners.setdefault(word.lower(), name)) != name:
                yield ("resources", name), f"{word!r} is a name of {owner} too"
        for word in entry.other_names:
            if "/" in word and (cluster := word.partition("/")[0]) not in clusters:
                yield (
                    ("resources", name, "other_names"),
                    f"there is no cluster {cluster!r}, which {word!r} names",
                )
