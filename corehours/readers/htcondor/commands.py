"""The commands of HTCondor."""

import re

from corehours.plugins import Commands, error_lines

_NAMES = "condor_history|condor_q|condor_status"
ERRORS = error_lines(
    _NAMES,
    r"(?:Error|ERROR): .*|-- Failed to fetch ads from.*",
    r"(?:CEDAR|SECMAN|AUTHENTICATE):\d+:.*",
)


class CondorCommands(Commands):
    format = "htcondor_commands"
    scheduler = "htcondor"
    names = _NAMES
    errors = ERRORS
    # A pool may have no jobs, and one that grows on demand may have no machines.
    never_silent = re.compile(r"(?!)")

    @classmethod
    def recognises(cls, head: str) -> bool:
        # Any program may print "Error:".
        return bool(re.search(r"condor_|CEDAR:|-- Failed to fetch ads", head)) and super().recognises(head)
