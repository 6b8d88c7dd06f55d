"""What one site's assets, ops and jobs are called in a Dagster that may hold others."""

import re
from dataclasses import dataclass

import dagster as dg

from corehours.core.errors import ConfigError
from corehours.engine.workspace import Workspace


@dataclass(frozen=True)
class Names:
    prefix: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for word in self.prefix:
            if not isinstance(word, str) or not re.fullmatch(r"[A-Za-z0-9_]+", word):
                raise ConfigError(f"key_prefix has {word!r}; Dagster's names take only letters, digits and _")

    def key(self, asset: str) -> dg.AssetKey:
        return dg.AssetKey([*self.prefix, asset])

    def of(self, name: str) -> str:
        """For an op, a job, a sensor, the schedule or the resource."""
        return "_".join([*self.prefix, name])

    @property
    def resource(self) -> str:
        return self.of("workspace")

    def workspace(self, context: dg.AssetExecutionContext | dg.AssetCheckExecutionContext) -> Workspace:
        return getattr(context.resources, self.resource)
