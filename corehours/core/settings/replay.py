"""The [replays.NAME] sections. The options of `corehours replay` have the same names."""

import re
from datetime import date, datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, model_validator

from corehours.core.settings.base import Mistake, Section, SitePath, refuse
from corehours.core.settings.fairshare import HalfLife

SLURM = "slurm"
POLICY_NAMES = ("fcfs", "easy", "conservative", "fairshare", SLURM)
Cores = Annotated[int, Field(gt=0, le=50_000_000)]


def _one_or_many(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def policy_file(policy: str) -> tuple[Path, str | None] | None:
    """Splits `FILE.py` or `FILE.py:Class` into the file and the class. Returns None for any other text."""
    if policy.endswith(".py"):
        return Path(policy), None
    file, _, name = policy.rpartition(":")
    return (Path(file), name) if file.endswith(".py") else None


def _policy(text: str, info: ValidationInfo) -> str:
    if policy_file(text):
        return str(Path((info.context or {}).get("root", "")) / Path(text).expanduser())
    if text.lower() not in POLICY_NAMES:
        raise ValueError(f"{text!r} is not a policy; use {', '.join(POLICY_NAMES)} or a Python file, FILE.py")
    return text.lower()


def _missing_limit(value: Any) -> Any:
    try:
        if value in ("skip", "run_time") or 0 < float(value) < 1e9:
            return value
    except (TypeError, ValueError):
        pass
    raise ValueError(f"{value!r} is not skip, run_time or a number of seconds")


def _capacity(value: Any) -> int | str:
    text = str(value).strip()
    if re.fullmatch(r"[-+]\d{1,8}|[-+]\d{1,4}(\.\d+)?%", text):
        return text
    if not (re.fullmatch(r"[0-9]{1,8}", text) and 0 < int(text) <= 50_000_000):
        raise ValueError(
            f"{value!r} is not a capacity; write a number of cores, or a change such as +25% or -64"
        )
    return int(text)


def _load(value: Any) -> str:
    text = str(value).replace(" ", "")
    if not re.fullmatch(r"[-+]\d{1,3}(\.\d{1,3})?%|0%", text) or float(text[:-1]) <= -100:
        raise ValueError(f"{value!r} is not a change of the load; write it like +20% or -10%")
    return text


def _changes(value: Any, path: str = "") -> Any:
    """Turns a table such as `{qos.high.MaxJobsPerUser = [2, 4]}` into the texts that --set takes."""
    if isinstance(value, dict):
        return [
            text for name, inner in value.items() for text in _changes(inner, f"{path}.{name}".lstrip("."))
        ]
    if not path:
        return _one_or_many(value)
    return [
        f"{path}={('yes' if one else 'no') if isinstance(one, bool) else one}" for one in _one_or_many(value)
    ]


Load = Annotated[str, BeforeValidator(_load)]
PolicyName = Annotated[str, AfterValidator(_policy)]
Capacity = Annotated[int | str, BeforeValidator(_capacity)]
Day = Annotated[str, BeforeValidator(lambda value: str(value) if isinstance(value, date) else value)]
MissingLimit = Annotated[Literal["skip", "run_time"] | float, BeforeValidator(_missing_limit)]


class PlannedReservation(Section):
    start: datetime
    """The time at which the reservation begins. A time without an offset is in the site's time zone."""
    end: datetime
    """The time at which the reservation ends."""
    cores: Cores
    """The number of cores that the reservation takes away from the jobs."""

    @model_validator(mode="after")
    def _is_ordered(self) -> Self:
        if (self.start.tzinfo is None) != (self.end.tzinfo is None):
            raise ValueError("give both start and end a UTC offset, or neither of them")
        if self.start >= self.end:
            raise ValueError("the end must be after the start")
        return self


class ReplayOptions(Section):
    policy: Annotated[tuple[PolicyName, ...], BeforeValidator(_one_or_many)] = ()
    """The policy to replay, or a list of policies. Each is fcfs, easy, conservative, fairshare, slurm,
    FILE.py or FILE.py:Class. The default is easy, or slurm if you give a setting that only slurm has."""
    cleo_module: Annotated[tuple[SitePath, ...], BeforeValidator(_one_or_many)] = ()
    """The path of a Cleo scheduler module, or a list of paths. A module is code, and it runs with your
    permissions."""
    cores: Annotated[tuple[Capacity, ...], BeforeValidator(_one_or_many)] = ()
    """The numbers of cores to try. You can also give changes to the recorded number, such as "+25%" or "-64".
    The default is the recorded number."""
    baseline: PolicyName = "easy"
    """The policy that stands for the real scheduler. It is replayed on the recorded number of cores. The
    policy slurm is always its own baseline."""
    first: Day | None = Field(None, alias="from")
    """Only jobs that arrived in this month (YYYY-MM), on this day, or later are replayed."""
    last: Day | None = Field(None, alias="to")
    """Only jobs that arrived in this month (YYYY-MM), on this day, or earlier are replayed."""
    missing_limit: MissingLimit | None = None
    """What to do with a job that has no time limit. `skip` leaves it out, and `run_time` uses its run time as
    the limit. A number gives it a limit of at least that many seconds. The default is `skip` for an SWF trace
    that has limits, and `run_time` otherwise."""
    take_out_reservations: bool = False
    """Whether to subtract the cluster's reservations from the capacity, and to leave out the jobs that ran in
    them."""
    reserve: tuple[PlannedReservation, ...] = ()
    """Extra reservations to try, each written as `{start = ..., end = ..., cores = N}`. The baseline does not
    have them."""
    half_life: HalfLife | None = None
    """The half-life of past usage under the policies fairshare and slurm, such as "14d" or "none". The
    default is the cluster's half-life."""
    cleo_config: SitePath | None = None
    """The path of a file in the syntax of cleo.conf. It has the users' limits, and the [mod] settings for
    Cleo modules and Python policies."""
    cleo_queue: str | None = None
    """The Cleo queue that the replay stands for. The default is def_queue in `cleo_config`, or main if that
    is not set."""
    cleo_dialect: Literal["code", "guide"] | None = None
    """Whether the host functions behave as in Cleo's `code` or as its module `guide` describes them. The
    default is `guide` for a module that defines do_scedule and no do_schedule, and `code` otherwise."""
    cleo_timeout: Annotated[float, Field(gt=0, le=86400)] | None = None
    """The time limit for one call of a Cleo module, in seconds. The default is scheduler_timeout in
    `cleo_config`. If that is not set, it is 15, or 5 for the dialect `guide`."""
    cores_per_node: Cores | None = None
    """The number of processors in each node, for Cleo modules and Python policies. By default, the nodes are
    those in `cleo_config`, or each processor is one node."""
    scenario: str | None = None
    """The name of the cloud scenario that prices the replayed jobs."""
    add_nodes: Annotated[tuple[str, ...], BeforeValidator(_one_or_many)] = ()
    """The nodes to add under the policy slurm, such as "2:ga01" for two more nodes like ga01. Each value gets
    its own replay."""
    remove_nodes: Annotated[tuple[str, ...], BeforeValidator(_one_or_many)] = ()
    """The nodes to remove under the policy slurm, such as "ga02", "c[01-04]" or "2:c01". Each value gets its
    own replay."""
    nodes: Annotated[tuple[SitePath, ...], BeforeValidator(_one_or_many)] = ()
    """Files with the output of `scontrol show node`, for the policy slurm. Each file is tried in place of the
    recorded nodes."""
    changes: Annotated[tuple[str, ...], BeforeValidator(_changes)] = Field((), alias="set")
    """The Slurm settings to change under the policy slurm, such as "PriorityWeightAge=5000" or
    "qos.high.MaxJobsPerUser=4"."""
    load: Annotated[tuple[Load, ...], BeforeValidator(_one_or_many)] = ()
    """A change to the amount of work under the policy slurm, such as "+20%". Each value gets its own
    replay."""
    repeats: Annotated[int, Field(ge=1, le=1000)] | None = None
    """How many times the policy slurm repeats each replay to find the range of the waits. The default is 40.
    For a long period it is lower, but at least 2."""

    @property
    def uses_slurm(self) -> bool:
        has_others = bool(self.policy or self.cleo_module)
        return SLURM in self.policy or (
            not has_others and (self.baseline == SLURM or bool(self._slurms_keys()))
        )

    @property
    def uses_pool(self) -> bool:
        """Whether any policy is replayed on one pool of cores."""
        return not self.uses_slurm or bool(self.cleo_module or set(self.policy) - {SLURM})

    def _slurms_keys(self) -> list[str]:
        values = (self.add_nodes, self.remove_nodes, self.nodes, self.changes, self.load, self.repeats)
        names = ("add_nodes", "remove_nodes", "nodes", "set", "load", "repeats")
        return [name for name, value in zip(names, values, strict=True) if value]

    @model_validator(mode="after")
    def _options_fit_the_policies(self) -> Self:
        mistakes: list[Mistake] = []
        if not self.uses_slurm:
            mistakes += [((name,), "it works only with the policy slurm") for name in self._slurms_keys()]
        if self.uses_pool and self.baseline == SLURM:
            mistakes.append(
                (
                    ("baseline",),
                    "slurm can be the baseline only when the policy is slurm too; choose another baseline",
                )
            )
        if not self.uses_pool:
            advice = "the policy slurm has nodes and not a pool of cores, so add or remove nodes instead"
            mistakes += [((name,), advice) for name in ("cores", "reserve") if getattr(self, name)]
            if "baseline" in self.model_fields_set and self.baseline != SLURM:
                mistakes.append(
                    (("baseline",), "the policy slurm is always its own baseline; remove this setting")
                )
        refuse(mistakes)
        return self


class Replay(ReplayOptions):
    cluster: str
    """The cluster whose jobs are replayed."""
