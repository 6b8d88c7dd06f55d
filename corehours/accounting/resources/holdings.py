"""Works out what each run held besides cores and memory."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.accounting.resources.configuration import Configuration
from corehours.accounting.resources.mig import mig_slice
from corehours.accounting.resources.names import CountedAs, ResourceNames
from corehours.core.amounts import Amount
from corehours.core.columns import by_distinct, first_known, flags, floats, floats_of, grouped, single
from corehours.readers.gpu_names import GPU_LIKE
from corehours.schemas.arrow import arrow_schema, conform

_LICENCE = re.compile(r"(?P<name>.+?)(?:\s*[=:]\s*(?P<count>\d{1,15}(?:\.\d{1,15})?))?")
_TEXTS = ("amounts", "licenses", "gpu_model", "node_list")
_NUMBERS = ("num_gpus", "num_cores", "num_hosts")
_COPIED = ("run_id", "account", "user_name", "queue", "start_time")


class Held(NamedTuple):
    resource: str
    name: str | None
    amount: float
    scheduler_name: str
    scheduler_amount: float
    # None if the hold lasts as long as the run.
    seconds: float | None


class _Outcome(NamedTuple):
    held: list[Held]
    num_gpus: float
    gpu_equivalents: float
    gpu_model: str | None
    licenses: str | None
    # NaN unless the amounts give it.
    max_mem_gb: float


class Holdings:
    """Completes batches of runs, and gathers their rows of `job_resources`."""

    def __init__(self, names: ResourceNames, configuration: Configuration) -> None:
        self._names, self._configuration = names, configuration
        self._gpu_models = cache(configuration.gpu_models)
        self.job_resources: list[pa.Table] = []

    def completed(self, batch: pa.RecordBatch | pa.Table) -> pa.Table:
        """The runs with their GPUs and licences worked out, and without their records' column `amounts`."""
        columns = dict(zip(batch.column_names, map(single, batch.columns), strict=True))
        absent = pa.nulls(batch.num_rows)
        texts = {name: columns.get(name, absent).cast(pa.string()) for name in _TEXTS}
        numbers = {name: floats(columns.get(name, absent)) for name in (*_NUMBERS, "max_mem_gb")}
        columns.pop("amounts", None)
        if "num_gpus" in columns:
            columns["gpu_equivalents"] = columns["num_gpus"]
        holds_any = flags(texts["licenses"].is_valid()) | (numbers["num_gpus"] > 0)
        holds_any |= flags(by_distinct(texts["amounts"], self._configuration.adds_to_record, pa.bool_()))
        if not holds_any.any():
            return pa.table(columns)
        holders = pa.table(columns | texts | numbers).filter(holds_any)
        outcomes, index = self._outcomes(holders)
        self.job_resources.append(_rows(holders, outcomes, index))
        for name in _Outcome._fields[1:]:
            kind = pa.string() if name in _TEXTS else pa.float64()
            values = pa.array([getattr(outcome, name) for outcome in outcomes], kind, from_pandas=True)
            before = columns.get(name, absent).cast(kind)
            values = values.take(index)
            if name == "max_mem_gb":
                values = pc.coalesce(values, before.filter(holds_any))
            columns[name] = pc.replace_with_mask(before, pa.array(holds_any), values)
        return pa.table(columns)

    def _outcomes(self, runs: pa.Table) -> tuple[list[_Outcome], np.ndarray]:
        """Runs are much alike, so each distinct kind is worked out once. Also returns each run's kind."""
        times = self._configuration.last_change(np.nan_to_num(_filing_times(runs)))
        has_amounts = flags(runs["amounts"].is_valid())
        lacks_model = (flags(runs["gpu_model"].is_null()) | has_amounts) & (floats(runs["num_gpus"]) != 0)
        keys = {
            **{name: runs[name] for name in ("amounts", "licenses", "gpu_model", "num_gpus")},
            "slots": np.where(has_amounts, floats(runs["num_cores"]), 0),
            "hosts": np.where(has_amounts, floats(runs["num_hosts"]), 0),
            "time": times,
            "models": self._models_on_nodes(runs["node_list"], times, lacks_model),
        }
        examples, index = _distinct(pa.table(keys))
        return [self._outcome(**example) for example in examples], index

    def _models_on_nodes(
        self, node_lists: pa.ChunkedArray, times: np.ndarray, wanted: np.ndarray
    ) -> pa.Array:
        models = pa.nulls(len(wanted), pa.string())
        if not self._configuration.knows_gpu_models or not wanted.any():
            return models
        examples, index = _distinct(pa.table({"node_list": node_lists, "time": times}).filter(wanted))
        found = pa.array([",".join(sorted(self._gpu_models(**example))) for example in examples], pa.string())
        return pc.replace_with_mask(models, pa.array(wanted), found.take(index))

    def _outcome(
        self,
        amounts: str | None,
        licenses: str | None,
        gpu_model: str | None,
        num_gpus: float,
        slots: float,
        hosts: float,
        time: float,
        models: str | None,
    ) -> _Outcome:
        listed = [*self._configuration.defined(amounts, time), *_licences(licenses)]
        if num_gpus > 0 and not any(amount.kind == "gpu" for amount in listed):
            # Several models with no count for each cannot be told apart.
            listed.append(Amount("gpu", num_gpus, "gpu", None if "," in (gpu_model or "") else gpu_model))
            if "," in (gpu_model or ""):
                models = models or gpu_model
        counted: list[tuple[Amount, CountedAs]] = []
        memory = math.nan
        for amount in listed:
            # Where a record lacks the number of slots or hosts, the run had at least one.
            times = {"job": 1, "slot": slots, "host": hosts}[amount.per]
            amount = amount._replace(amount=amount.amount * (times if times >= 1 else 1))
            if amount.kind == "memory":
                memory = amount.amount
            if found := self._counted(amount, models or ""):
                counted.append(found)
        gpus = [(amount, kind) for amount, kind in counted if kind.is_gpu]
        devices = [amount for amount, _ in gpus if amount.kind != "gpu_part"]
        # A reader leaves the number open where a resource looks like GPUs, until the settings say what it is.
        doubtful = [
            amount for amount in listed if amount.kind == "other" and re.search(GPU_LIKE, amount.name)
        ]
        is_settled = (
            doubtful and not gpus and math.isnan(num_gpus) and all(map(self._names.is_named, doubtful))
        )
        if devices or is_settled or any(amount.kind == "gpu" for amount in listed):
            num_gpus = sum(amount.amount for amount in devices)
        is_sized = all(kind.resource == "gpu" for _, kind in gpus)
        equivalents = sum(a.amount * kind.factor for a, kind in gpus) if is_sized else math.nan
        named = {a.model or (k.name if k.resource == "gpu" else None) for a, k in gpus if a in devices}
        return _Outcome(
            _added_up(counted),
            num_gpus,
            equivalents if gpus else num_gpus,
            gpu_model or ",".join(sorted(filter(None, named))) or None,
            _licence_list(amount for amount, kind in counted if kind.resource == "license"),
            memory,
        )

    def _counted(self, amount: Amount, models_on_nodes: str) -> tuple[Amount, CountedAs] | None:
        if amount.kind in ("gpu", "gpu_part") and not amount.model and models_on_nodes:
            models = models_on_nodes.split(",")
            if len(models) == 1:
                amount = amount._replace(model=models[0])
            elif amount.kind == "gpu" and any(mig_slice(model.strip().lower()) for model in models):
                # It may have been a slice or a whole GPU.
                return amount, CountedAs("mig", None, is_gpu=True)
        elif amount.kind == "gpu" and amount.model and amount.is_request:
            # A request may name a model by a part of its name.
            fitting = [model for model in models_on_nodes.split(",") if amount.model.lower() in model.lower()]
            amount = amount._replace(model=fitting[0]) if len(fitting) == 1 else amount
        kind = self._names.counted_as(amount)
        return (amount, kind) if kind else None


def _filing_times(runs: pa.Table) -> np.ndarray:
    return first_known(*(floats_of(runs, name) for name in ("start_time", "submit_time")))


def _distinct(rows: pa.Table) -> tuple[list[dict], np.ndarray]:
    examples, index = grouped(rows)
    return rows.take(examples).to_pylist(), index


def _licences(text: str | None) -> list[Amount]:
    """From `vcs=2,verdi`, `vcs:2` or `VCS=2; verdi=1`. A name with no number counts as 1."""
    items = (_LICENCE.fullmatch(item.strip()) for item in re.split("[,;\n]", text or ""))
    return [Amount(item["name"], float(item["count"] or 1), "license") for item in items if item]


def _licence_list(amounts: Iterable[Amount]) -> str | None:
    totals: dict[str, float] = defaultdict(float)
    for amount in amounts:
        totals[amount.name] += amount.amount
    return ",".join(f"{name}={total:.15g}" for name, total in totals.items()) or None


def _added_up(counted: list[tuple[Amount, CountedAs]]) -> list[Held]:
    held: dict[tuple, Held] = {}
    for amount, kind in counted:
        word = amount.model if amount.model and amount.kind == "gpu" else amount.name
        key = (kind.resource, kind.name, word, amount.seconds)
        units = amount.amount + (held[key].scheduler_amount if key in held else 0)
        held[key] = Held(kind.resource, kind.name, units * kind.factor, word, units, amount.seconds)
    return [row for row in held.values() if row.amount > 0]


def _rows(runs: pa.Table, outcomes: list[_Outcome], index: np.ndarray) -> pa.Table:
    schema = arrow_schema("job_resources")
    kind = pa.struct([*(schema.field(name) for name in Held._fields[:-1]), ("seconds", pa.float64())])
    lists = pa.array([outcome.held for outcome in outcomes], pa.list_(kind)).take(index)
    held = dict(zip(Held._fields, lists.flatten().flatten(), strict=True))
    runs = runs.take(pc.list_parent_indices(lists))
    start, end, elapsed = (floats_of(runs, name) for name in ("start_time", "counted_until", "run_seconds"))
    limit = floats(held.pop("seconds"))
    is_cut = limit < elapsed
    waited_from = first_known(
        start - floats_of(runs, "wait_seconds"),
        floats_of(runs, "eligible_time"),
        floats_of(runs, "submit_time"),
    )
    waited_until = first_known(start, floats_of(runs, "finish_time"))
    return conform(
        "job_resources",
        {
            **{name: runs[name] for name in _COPIED if name in runs.column_names},
            **held,
            "end_time": np.where(is_cut, start + limit, end),
            "held_seconds": np.where(is_cut, limit, elapsed),
            "waited_from": waited_from,
            "waited_until": waited_until,
            "waiting_since": np.where(np.isnan(waited_until), waited_from, np.nan),
        },
    )
