"""The [clusters.NAME.fairshare] section."""

import re
from typing import Annotated

from pydantic import AfterValidator, AwareDatetime, BeforeValidator, Field

from corehours.core.settings.base import Section

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_DURATION = re.compile(
    r"([0-9]{1,9}(?:\.[0-9]+)?) *(s|sec(?:ond)?s?|m|min(?:ute)?s?|h|hours?|d|days?|w|weeks?)", re.IGNORECASE
)


def half_life_seconds(text: str) -> float:
    """Parses a half-life such as "7d". The result 0 means no decay."""
    if text.strip().lower() in ("0", "none"):
        return 0
    if match := _DURATION.fullmatch(text.strip()):
        return float(match[1]) * _UNITS[match[2][0].lower()]
    raise ValueError(
        f'{text!r} is not a half-life; give a number and a unit, such as "7d" or "36h", or "none"'
    )


def _checked_half_life(value: object) -> str:
    half_life_seconds(str(value))
    return str(value)


HalfLife = Annotated[str, BeforeValidator(_checked_half_life)]


def _by_path(shares: dict[str, float]) -> dict[str, float]:
    paths: dict[str, float] = {}
    for given, count in shares.items():
        names = given.strip("/").split("/")
        if not all(names):
            raise ValueError(
                f'{given!r} is not the path of a node in the share tree; write one such as "physics" or '
                '"physics/ann"'
            )
        if (path := "/" + "/".join(names)) in paths:
            raise ValueError(f"{path} is given twice; remove one")
        paths[path] = count
    return paths


class FairShare(Section):
    """Shares and decay, for what the scheduler's own files do not say."""

    shares: Annotated[dict[str, Annotated[float, Field(ge=0, le=1e15)]], AfterValidator(_by_path)] = {}
    """The shares of each path in the share tree, such as `{physics = 60, "physics/ann" = 2}`. If the
    scheduler gives no share tree, these paths are the tree. Otherwise they replace the shares of the nodes
    that they name. By default, accounts have equal shares, and so do the users of an account."""
    half_life: HalfLife | None = None
    """The time in which past usage loses half its weight, such as "7d" or "36h". Write "none" for no decay.
    The default is the scheduler's half-life, or 7 days if that is unknown."""
    decay_times: tuple[AwareDatetime, ...] = ()
    """Times at which Slurm or PBS is known to have decayed usage. Between these times, corehours assumes that
    decay repeats at the scheduler's usual interval. By default, it uses BOOT_TIME for Slurm, and estimates
    the time from `pbsfs` for PBS."""
    opening_balance: bool = True
    """Whether to start from the scheduler's own figures if they show usage from before the logs begin."""
    drift_tolerance: float = Field(default=0.05, gt=0, le=1)
    """`corehours run` warns if a node's actual_share differs from the scheduler's latest figure by more than
    this. It is a fraction of the cluster's usage."""
