"""Replaces names with pseudonyms. A text column is dropped unless listed here, so a new one cannot leak."""

import hmac
import os
import secrets
from functools import partial
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc

from corehours.accounting.organisation.tree import UNMAPPED
from corehours.core.amounts import UNSIZED_GPU_PARTS
from corehours.core.columns import by_distinct
from corehours.core.errors import CorehoursError
from corehours.core.settings.billing import BILLING, RESOURCES
from corehours.core.settings.resources import BUILT_IN
from corehours.core.site import Site
from corehours.schemas import Contract, Field

# These columns hold only our own words and the names of hardware.
_KEPT = {"month", "purchase", "family", "instance_type", "job_size", "outcome", "kind", "format"}
_KEPT |= {
    "currency",
    "corrects_month",
    "measure",
    "cpu_source",
    "memory_source",
    "energy_source",
    "gpu_source",
}
_PREFIXES = {
    **{name: name for name in ("cluster", "account", "project", "department", "queue", "qos", "scenario")},
    **{name: name for name in ("node", "license", "unit", "replay", "resource")},
    **dict.fromkeys(("user_name", "owner", "scheduler_user"), "user"),
    "scheduler_account": "account",
    **dict.fromkeys(("reservation_id", "job_reservation_id"), "reservation"),
    "group_name": "group",
    "job_id": "job",
    "run_id": "run",
}
_PLAIN_NAMES = {"unit": {UNMAPPED}, "resource": {"cores", "gpus", "memory_gb", "slots", *RESOURCES}}
_PLAIN_NAMES["resource"] |= {*BUILT_IN, *UNSIZED_GPU_PARTS, BILLING}
# In these, `name` is a licence or a model, as the row's `resource` says. A site may call a model anything.
_OF_RESOURCES = {"job_resources", "resource_hourly", "queue_resource_hourly", "resource_daily"}
_DROPPED = {"source_line"}


def site_key(site: Site) -> bytes:
    """Returns the site's secret key. It is created on first use, readable only by its owner."""
    path = site.root / "pseudonyms.key"
    if not path.exists():
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
            file.write(secrets.token_hex(32) + "\n")
    if len(key := path.read_bytes().strip()) < 32:
        raise CorehoursError(f"{path} is too short to be a secret; delete it, and a new key is made")
    return key


def shareable_fields(table: Contract) -> list[Field]:
    def is_shareable(field: Field) -> bool:
        # In input_files, `path` is a file's path. Elsewhere it is a node in a tree.
        is_tree = field.name == "path" and table.name != "input_files"
        if field.name == "name":
            return table.name in _OF_RESOURCES
        return field.type != "string" or bool(field.enum) or is_tree or field.name in {*_KEPT, *_PREFIXES}

    return [
        f
        for f in table.fields
        if is_shareable(f) and not f.private and not f.is_own and f.name not in _DROPPED
    ]


class Pseudonyms:
    """A name gets the same digits in every column and table, so that the tables can still be joined."""

    def __init__(self, key: bytes) -> None:
        self._key = key

    def _digits(self, name: str) -> str:
        return hmac.digest(self._key, name.encode(), "sha256")[:8].hex()

    def _of(self, column: str, text: str) -> str:
        if column == "path":
            parts = text.split("/")
            return "/".join(p if p in ("", UNMAPPED, "(none)") else self._digits(unquote(p)) for p in parts)
        return text if text in _PLAIN_NAMES.get(column, ()) else f"{_PREFIXES[column]}-{self._digits(text)}"

    def _resource_names(self, batch: pa.RecordBatch) -> pa.Array:
        """A licence gets the pseudonym that it has in the columns called `license`."""
        digits = by_distinct(batch["name"], self._digits, pa.string())
        prefixes = pc.if_else(pc.equal(batch["resource"], "license"), "license", "model")
        return pc.binary_join_element_wise(prefixes, digits, "-")

    def apply(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """Replaces the names in a batch, which must have only shareable fields."""
        if (index := batch.schema.get_field_index("name")) >= 0:
            batch = batch.set_column(index, batch.schema.field(index), self._resource_names(batch))
        for index, name in enumerate(batch.schema.names):
            if name in (*_PREFIXES, "path") and pa.types.is_string(batch[name].type):
                hidden = by_distinct(batch[name], partial(self._of, name), pa.string())
                batch = batch.set_column(index, batch.schema.field(index), hidden)
        return batch
