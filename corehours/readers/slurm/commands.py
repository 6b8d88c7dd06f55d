"""The commands of Slurm. The messages are those of its source."""

import re

from corehours.readers.commands import Commands, error_lines

_NAMES = "sacct|sacctmgr|scontrol|sshare|sinfo|squeue|sreport"
# Arrow reads this pattern too.
ERRORS = error_lines(
    _NAMES,
    rf"(?:{_NAMES}): (?:error|fatal): .*|slurm_load_\w+ error: .*",
    r" ?(?:Error with request: |Problem with query|Problem getting |Couldn't get shares from controller).*",
    r"(?:Slurm|SLURM) accounting storage is disabled",
    r"You are not running a supported accounting_storage plugin.*",
    rf"Invalid time specification \(pos=\d+\): .*|(?:{_NAMES}): (?:unrecognized|invalid) option .*",
)
# What stands between `scontrol show node` and the name that it selects.
BEFORE_NAME = r"""(?:=|(?: +(?:-[adoF]+|--(?!cluster)[a-z]+(?:=\S+)?))* +)['"]?"""


class SlurmCommands(Commands):
    format = "slurm_commands"
    scheduler = "slurm"
    names = _NAMES
    errors = ERRORS
    # Without its header, a listing of nothing is empty.
    never_silent = re.compile(r"\b(?:scontrol|(?:sacct|sacctmgr|sshare)\b(?!.* (?:-[A-Za-z]*n|--noh)))")
