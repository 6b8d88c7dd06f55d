"""The commands of Slurm. Its readers know their errors."""

import re

from corehours.readers.commands import Commands


class SlurmCommands(Commands):
    format = "slurm_commands"
    scheduler = "slurm"
    names = "sacct|sacctmgr|scontrol|sshare|sinfo|squeue|sreport"
    # Without its header, a listing of nothing is empty.
    never_silent = re.compile(r"\b(?:scontrol|(?:sacctmgr|sshare)\b(?!.* (?:-[A-Za-z]*n|--noheader)))")


READERS = (SlurmCommands,)
