"""Settings that change how files are read. Changing one reads the cluster's archive again."""

from typing import Literal

from pydantic import PositiveFloat, PositiveInt

from corehours.core.settings.base import Section
from corehours.core.settings.columns import ColumnSources, KeptColumns


class Limits(Section):
    """A file that exceeds one of these limits is refused, so that it cannot use up the memory."""

    max_line_bytes: PositiveInt = 16 * 2**20
    """The largest size of one line, or of one record that has several lines, in bytes."""
    max_fields: PositiveInt = 1_000_000
    """The largest number of fields in one record."""
    max_json_depth: PositiveInt = 64
    """The largest number of nested levels in JSON."""
    max_file_gb: PositiveFloat = 256
    """The largest size of one file after decompression, in GiB."""


class ReadingSettings(Section):
    date_order: Literal["dmy", "mdy"] | None = None
    """Whether a date such as 03/04/2026 in a job CSV has the day or the month first. It is needed only if the
    file does not show this."""
    decimal_mark: Literal[".", ","] | None = None
    """The decimal mark in a job CSV. It is needed only if the file's numbers, such as 1,234, can be read in
    two ways."""
    keep_columns: KeptColumns = {}
    """Extra columns of a job CSV to keep in job_runs. Give a list of their titles, or a table such as `{name
    = "Title"}`."""
    columns: ColumnSources = {}
    """How to read a table of jobs that has its own layout. Each key is a column of the job CSV. Its value is
    a column of your table, or an SQL expression."""
    count_every_row: bool = False
    """If this is true, each row in a table of jobs counts as a different job, even if another row of that
    file has the same ID and times."""
    lsf_memory_unit: Literal["KB", "MB", "GB", "TB"] = "MB"
    """The unit of `rusage[mem=N]` in LSF. Set it to your LSF_UNIT_FOR_LIMITS."""
    lsf_memory_scope: Literal["job", "host", "slot"] = "host"
    """Whether `rusage[mem=N]` in LSF is for the whole job, for each host or for each slot. LSF's own default
    is each host."""
    lsf_resource_scope: Literal["job", "host", "slot"] = "job"
    """Whether an LSF request for a licence or another resource is for the whole job, for each host or for
    each slot. It applies if the request has no `/job`, `/host` or `/task`."""
    lsf_gpu_resource: str | None = None
    """The name of your LSF resource for GPUs. It is needed only if the name is not `ngpus*`, `gpus` or
    `gpu`."""
    lsf_energy_unit: Literal["J", "Wh", "kWh"] | None = None
    """The unit of the energy in LSF's lsb.acct. IBM does not state the unit, so corehours uses that energy
    only if you set this."""
    pbs_energy_resource: str = "energy"
    """The name of the PBS resource that holds the energy of a job's nodes, without `resources_used.` in
    front."""
    pbs_energy_unit: Literal["J", "Wh", "kWh"] = "kWh"
    """The unit of the PBS resource in `pbs_energy_resource`."""
    pbs_gpu_resource: str | None = None
    """The name of your PBS resource for GPUs. It is needed only if the name is not `ngpus`, `gpus` or
    `gpu`."""
    gridengine_gpu_resource: str | None = None
    """The name of your Grid Engine complex for GPUs. It is needed only if the name is not `gpu`, `gpus` or
    `ngpus`."""
    slurm_cluster: str | None = None
    """The name that Slurm gives this cluster. If a dump holds several clusters, only the rows of this one are
    kept."""
