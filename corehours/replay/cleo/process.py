"""The perl process in which a module runs."""

import os
import select
import shutil
import signal
import subprocess
import time
from collections import deque
from contextlib import suppress
from pathlib import Path

from corehours.core.errors import CorehoursError

_SCRIPT = Path(__file__).with_name("host.pl")
_KEPT_OUTPUT_BYTES = 2000


class ProcessLost(Exception):
    """Perl has ended, or no longer answers."""


class Perl:
    """Messages use their own pipes, so that nothing that a module prints can corrupt them."""

    def __init__(self, zone: str) -> None:
        perl = shutil.which("perl")
        if perl is None:
            raise CorehoursError(
                "Cleo modules are Perl programs, and there is no `perl` on PATH. Install Perl 5 with your "
                "system's package manager; the other policies do not need it."
            )
        (their_input, self._input), (self._replies, their_replies) = os.pipe(), os.pipe()
        self._output, their_output = os.pipe()
        theirs = (their_input, their_replies)
        self._process = subprocess.Popen(
            [perl, _SCRIPT, *map(str, theirs)],
            stdin=subprocess.DEVNULL,
            stdout=their_output,
            stderr=their_output,
            pass_fds=theirs,
            # Modules iterate over hashes, so the order of the keys must be repeatable.
            env=os.environ | {"PERL_HASH_SEED": "0", "PERL_PERTURB_KEYS": "0", "TZ": zone},
            start_new_session=True,
        )
        for descriptor in (*theirs, their_output):
            os.close(descriptor)
        os.set_blocking(self._output, False)
        self._poll = select.poll()
        self._poll.register(self._replies, select.POLLIN)
        self._poll.register(self._output, select.POLLIN)
        self._lines: deque[bytes] = deque()
        self._rest = b""
        self._is_closed = False
        # The beginning of what the module printed, and how much that was.
        self.printed = b""
        self.printed_bytes = 0

    def send(self, text: str) -> None:
        data = memoryview(text.encode())
        try:
            while data:
                data = data[os.write(self._input, data) :]
        except BrokenPipeError:
            raise ProcessLost("perl ended unexpectedly") from None

    def receive(self, deadline: float) -> str | None:
        """Returns the next message, or None once the monotonic clock has passed the deadline."""
        while not self._lines:
            left = deadline - time.monotonic()
            if left <= 0:
                return None
            for descriptor, _ in self._poll.poll(min(left, 3600) * 1000):
                if descriptor == self._output:
                    self._read_output()
                elif data := os.read(self._replies, 65536):
                    *lines, self._rest = (self._rest + data).split(b"\n")
                    self._lines.extend(lines)
                else:
                    raise ProcessLost("perl ended unexpectedly")
        return self._lines.popleft().decode(errors="replace")

    def interrupt(self) -> None:
        self._process.send_signal(signal.SIGUSR1)

    def close(self) -> None:
        """Ends perl, and whatever the module started."""
        if self._is_closed:
            return
        self._is_closed = True
        os.close(self._input)
        # Let perl exit and flush the module's files. Until we wait for it, its process ID cannot be reused.
        with suppress(ProcessLost):
            deadline = time.monotonic() + 0.5
            while self.receive(deadline) is not None:
                pass
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._read_output()
        os.close(self._replies)
        os.close(self._output)

    def _read_output(self) -> None:
        with suppress(BlockingIOError, KeyError):
            data = os.read(self._output, 65536)
            self.printed += data[: _KEPT_OUTPUT_BYTES - len(self.printed)]
            self.printed_bytes += len(data)
            if not data:
                self._poll.unregister(self._output)
