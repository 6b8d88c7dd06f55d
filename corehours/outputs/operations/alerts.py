"""Tells the site's command or webhook that something is wrong."""

import subprocess
import time
from collections.abc import Callable, Sequence

import requests

from corehours.core.site import Site
from corehours.engine.fingerprint import fingerprint
from corehours.store.json_files import read_json, write_json

_TIMEOUT_SECONDS = 30
# Less than a day, so that a nightly run repeats a standing problem and runs on arriving files do not.
_REPEAT_SECONDS = 20 * 3600


def alert(site: Site, problems: Sequence[str]) -> list[str]:
    """Returns what went wrong in sending. That must not hide the problem itself."""
    operations = site.settings.operations
    if not problems or not (operations.on_failure_command or operations.on_failure_webhook):
        return []
    memory = site.warehouse / "alerted.json"
    last = read_json(memory)
    if last.get("problems") == fingerprint(problems) and time.time() < last["time"] + _REPEAT_SECONDS:
        return []
    text = "\n".join([f"corehours at {site.root}:", *problems]) + "\n"
    senders: list[Callable[[Site, str, Sequence[str]], str | None]] = [_run_command, _post]
    failures = [failure for send in senders if (failure := send(site, text, problems))]
    if not failures:
        try:
            write_json(memory, {"problems": fingerprint(problems), "time": time.time()})
        except OSError:
            return []  # A full disk may be the very problem. The alert is then merely repeated.
    return [f"{failure}; check that setting under [operations] in corehours.toml" for failure in failures]


def _run_command(site: Site, text: str, _: Sequence[str]) -> str | None:
    if not (command := site.settings.operations.on_failure_command):
        return None
    try:
        # The message can hold users' text, so it never becomes part of the command.
        done = subprocess.run(
            command,
            shell=True,
            input=text.encode(),
            capture_output=True,
            cwd=site.root,
            timeout=_TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return f"on_failure_command took more than {_TIMEOUT_SECONDS} s"
    output = done.stderr.decode(errors="replace").strip()
    return f"on_failure_command exited with {done.returncode}: {output}" if done.returncode else None


def _post(site: Site, text: str, problems: Sequence[str]) -> str | None:
    if not (address := site.settings.operations.on_failure_webhook):
        return None
    body = {"text": text, "site": str(site.root), "problems": list(problems)}
    try:
        reply = requests.post(address, json=body, timeout=_TIMEOUT_SECONDS)
    except requests.RequestException as error:
        # The error's own text would show the address, which is often a secret.
        return f"on_failure_webhook could not be reached ({type(error).__name__})"
    return None if reply.ok else f"on_failure_webhook answered {reply.status_code} {reply.reason}"
