"""LSF's entry among the readers."""

from corehours.readers.lsf.accounting import LsfAccounting
from corehours.readers.lsf.commands import LsfCommands
from corehours.readers.lsf.erasing import drop_text
from corehours.readers.lsf.flags import bsub_flags
from corehours.readers.lsf.gpu_usage import GpuUsage
from corehours.readers.lsf.hosts import BatchHosts, HostGpus, StaticHosts
from corehours.readers.lsf.resizes import assemble
from corehours.readers.lsf.shared_resources import SharedResources
from corehours.readers.scheduler import Scheduler

SCHEDULER = Scheduler(
    readers=(LsfAccounting, LsfCommands, BatchHosts, StaticHosts, HostGpus, SharedResources, GpuUsage),
    assemble=assemble,
    version=3,
    flags=bsub_flags,
    drop_text=drop_text,
)
