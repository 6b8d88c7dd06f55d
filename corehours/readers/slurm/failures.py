"""The errors of Slurm's commands, which a cron job often writes into the dump in place of the output."""

import re
from collections.abc import Iterator

from corehours.readers.base import Batch, Chunk
from corehours.readers.snapshots import Snapshot, SnapshotReader

# Both Python and Arrow read this pattern.
ERROR = (
    r"(?:sacct|sacctmgr|scontrol|sshare): (?:error|fatal): .*"
    r"|slurm_load_\w+ error: .*"
    r"| ?(?:Error with request: |Problem with query|Problem getting |Couldn't get shares from controller).*"
    r"|Slurm accounting storage is disabled|You are not running a supported accounting_storage plugin.*"
    r"|(?:[\w./-]+: (?:(?:line )?\d+: )?)?(?:/\S*/)?(?:sacct|sacctmgr|scontrol|sshare): "
    r"(?:command not found|not found|No such file or directory)"
)
ERROR_LINE = re.compile(ERROR)
NO_OUTPUT = "a label has no answer below it, so the command failed and records may be missing"
_FIRST_LINES = 500
_COMMAND = re.compile(r"\b(?:sacctmgr|scontrol|sshare)\b")
# A header has no digits, but the records of every listing do.
_DATA = re.compile(r"\d|^No \w+ in the system")
_FAILED = "the command failed, so records may be missing; rejected_records has its message. Run it again"


def report_error(message: str, line: int, batch: Batch) -> None:
    batch.add_rejected(line, f"the command reported an error: {message.strip()}", message)
    batch.warn(_FAILED, line)


def without_errors(head: str) -> str:
    """Drops the errors among the first lines, by which a file is recognised."""
    return "\n".join(line for line in head.split("\n", _FIRST_LINES) if not ERROR_LINE.fullmatch(line))


class SlurmSnapshots(SnapshotReader):
    """Leaves out the output of a failed command, which is no empty listing and vouches for no time."""

    def snapshots(self, chunk: Chunk, batch: Batch) -> Iterator[Snapshot]:
        for snapshot in super().snapshots(chunk, batch):
            errors = [(number, line) for number, line in snapshot.lines if ERROR_LINE.fullmatch(line)]
            lines = (
                [(number, line) for number, line in snapshot.lines if not ERROR_LINE.fullmatch(line)]
                if errors
                else snapshot.lines
            )
            if errors and not any(_DATA.search(line) for _, line in lines):
                report_error(errors[0][1], errors[0][0], batch)
            elif _COMMAND.search(snapshot.command or "") and not any(line.strip() for _, line in lines):
                batch.warn(NO_OUTPUT, snapshot.first_line)
            else:
                # These commands print all of their answer or none, so such an error is about something else.
                if errors:
                    batch.warn(
                        "the command printed an error, but also its answer, which was read", errors[0][0]
                    )
                yield snapshot._replace(lines=lines)
