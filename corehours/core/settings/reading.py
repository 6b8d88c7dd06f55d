"""Settings that change how files are read. Changing one reads the cluster's archive again."""

from typing import Literal

from pydantic import PositiveFloat, PositiveInt

from corehours.core.settings.base import Section
from corehours.core.settings.columns import ColumnSources, KeptColumns


class Limits(Section):
    """A file that exceeds one of these limits is refused, so that it cannot use up the memory."""

    max_line_bytes: PositiveInt = 16 * 2**20
    """The longest line, or the largest record that spans lines."""
    max_fields: PositiveInt = 1_000_000
    """The most fields in one record."""
    max_json_depth: PositiveInt = 64
    """The deepest nesting in JSON."""
    max_file_gb: PositiveFloat = 256
    """The largest file after decompression, in GiB."""


class ReadingSettings(Section):
    date_order: Literal["dmy", "mdy"] | None = None
    """Job CSV: whether 03/04/2026 is day first or month first, where the file does not show it."""
    decimal_mark: Literal[".", ","] | None = None
    """Job CSV: the decimal mark, where numbers such as 1,234 leave it open."""
    keep_columns: KeptColumns = {}
    """Job CSV: further columns to keep in job_runs, as a list of titles or a table `{name = "Title"}`."""
    columns: ColumnSources = {}
    """Any table of jobs: a mapping from each column of the job CSV to a column of your table or to an SQL
    expression."""
    count_every_row: bool = False
    """Any table of jobs: rows of one file are different jobs, even if their id and times are equal."""
    lsf_memory_unit: Literal["KB", "MB", "GB", "TB"] = "MB"
    """LSF: the unit of `rusage[mem=N]`, which is the site's LSF_UNIT_FOR_LIMITS."""
    lsf_memory_scope: Literal["job", "host", "slot"] = "host"
    """LSF: whether that request is for the whole job, each host (LSF's own default) or each slot."""
    lsf_resource_scope: Literal["job", "host", "slot"] = "job"
    """LSF: the same for licences and other resources, where a request has no `/job`, `/host` or `/task`."""
    lsf_gpu_resource: str | None = None
    """LSF: the site's own resource for GPUs, if it is not one of LSF's `ngpus*`, `gpus` or `gpu`."""
    lsf_energy_unit: Literal["J", "Wh", "kWh"] | None = None
    """LSF: the unit of the energy in lsb.acct. IBM does not state it, so without this it is not used."""
    pbs_energy_resource: str = "energy"
    """PBS: the name, after `resources_used.`, of the energy that a job's nodes drew."""
    pbs_energy_unit: Literal["J", "Wh", "kWh"] = "kWh"
    """PBS: the unit of that energy."""
    pbs_gpu_resource: str | None = None
    """PBS: the site's own resource for GPUs, if it is not `ngpus`, `gpus` or `gpu`."""
    gridengine_gpu_resource: str | None = None
    """Grid Engine: the site's own complex for GPUs, if it is not `gpu`, `gpus` or `ngpus`."""
    slurm_cluster: str | None = None
    """Slurm: keep only this Cluster's rows, for dumps that hold several."""
