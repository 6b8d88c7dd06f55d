"""All that a plug-in imports from corehours. docs/reference/plugins.md describes it."""

from corehours.core.amounts import Amount, amounts_text
from corehours.core.columns import by_distinct, first_known, lines_of, numbers
from corehours.core.errors import CorehoursError, InputError
from corehours.core.settings.base import Section, SitePath
from corehours.core.site import Site
from corehours.engine.state import State
from corehours.engine.step import Outputs, Step, Task
from corehours.outputs.publisher import Publisher, Sent
from corehours.readers.advised import AdvisedRequest
from corehours.readers.base import Batch, Chunk, DocumentReader, LineReader, Source
from corehours.readers.commands import Commands, error_lines
from corehours.readers.erasing import Chosen
from corehours.readers.jsonstream import members as json_members
from corehours.readers.scheduler import Scheduler
from corehours.readers.snapshots import LABEL
from corehours.readers.traits import Traits
from corehours.schemas import Contract, contract
from corehours.store.catalogue import Catalogue, Key, Part, load_published, parts_by_month
from corehours.store.parquet import attach_parts, read_parts, scan_parts
from corehours.store.views import open_published

__all__ = [
    "LABEL",
    "AdvisedRequest",
    "Amount",
    "Batch",
    "Catalogue",
    "Chosen",
    "Chunk",
    "Commands",
    "Contract",
    "CorehoursError",
    "DocumentReader",
    "InputError",
    "Key",
    "LineReader",
    "Outputs",
    "Part",
    "Publisher",
    "Scheduler",
    "Section",
    "Sent",
    "Site",
    "SitePath",
    "Source",
    "State",
    "Step",
    "Task",
    "Traits",
    "amounts_text",
    "attach_parts",
    "by_distinct",
    "contract",
    "error_lines",
    "first_known",
    "json_members",
    "lines_of",
    "load_published",
    "numbers",
    "open_published",
    "parts_by_month",
    "read_parts",
    "scan_parts",
]
