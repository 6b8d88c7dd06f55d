"""HTCondor's entry among the readers."""

from corehours.plugins import Scheduler, Traits
from corehours.readers.htcondor.assemble import assemble
from corehours.readers.htcondor.commands import CondorCommands
from corehours.readers.htcondor.erasing import drop_text
from corehours.readers.htcondor.flags import submit_commands
from corehours.readers.htcondor.jobs import CondorJobs, CondorJobsJson, CondorJobsJsonLines
from corehours.readers.htcondor.machines import CondorMachines, CondorMachinesJson, CondorMachinesJsonLines

SCHEDULER = Scheduler(
    readers=(
        *(CondorJobs, CondorJobsJson, CondorJobsJsonLines),
        *(CondorMachines, CondorMachinesJson, CondorMachinesJsonLines),
        CondorCommands,
    ),
    traits=Traits(has_own_accounts=True, can_run_on_no_cores=True),
    assemble=assemble,
    flags=submit_commands,
    drop_text=drop_text,
)
