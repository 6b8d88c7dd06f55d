"""`corehours ui`: Dagster's web server and daemon for one site, on loopback."""

import os
import signal
import socket
import subprocess
import sys
from collections.abc import Callable
from contextlib import nullcontext, suppress

import requests

from corehours.cli.instance import dagster_home
from corehours.core.errors import CorehoursError
from corehours.core.site import SITE_VARIABLE, Site
from corehours.store.catalogue import check_store_version, staged_notes
from corehours.store.lock import writing

_HOST = "127.0.0.1"
_POLL_SECONDS = 1
_STOP_SECONDS = 60
_WORKSPACE = """\
load_from:
  - python_module: {module_name: corehours.pipelines.definitions, location_name: corehours}
"""


def serve(site: Site, port: int, say: Callable[[str], None]) -> int:
    """Returns when the processes have stopped, with an exit code."""
    _ = site.settings
    check_store_version(site)
    _require_free(port)
    with nullcontext() if (site.warehouse / "dagster").exists() else writing(site):
        home = dagster_home(site)
    (home / "workspace.yaml").write_text(_WORKSPACE)
    environment = {
        **os.environ,
        SITE_VARIABLE: str(site.root),
        "DAGSTER_HOME": str(home),
        "PYTHONWARNINGS": "ignore",
    }
    command = ["dev", "-w", "workspace.yaml", "-h", _HOST, "-p", str(port), "--log-level", "warning"]
    shape = _shape(site)
    # First, or Dagster would inherit the ignored SIGINT of a background job.
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if stop != signal.SIGHUP or signal.getsignal(stop) != signal.SIG_IGN:  # nohup ignores it
            signal.signal(stop, signal.default_int_handler)
    # In a session of its own, so that Ctrl-C reaches it once, from us, and nothing is left behind.
    dagster = subprocess.Popen(
        [sys.executable, "-m", "dagster", *command], cwd=home, env=environment, start_new_session=True
    )
    say("Starting Dagster.")
    is_up = False
    try:
        while not _has_ended(dagster, _POLL_SECONDS):
            if not is_up and (is_up := _ask(port, "{version}")):
                say(f"Dagster is at http://{_HOST}:{port}. Ctrl-C stops it.")
            if (
                is_up
                and (now := _shape(site)) != shape
                and _ask(port, "mutation {reloadWorkspace {__typename}}")
            ):
                shape = now
        return 1
    except KeyboardInterrupt:
        say("Stopping Dagster.")
        return 0
    finally:
        _stop(dagster)


def _require_free(port: int) -> None:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((_HOST, port))
        except OSError as error:
            raise CorehoursError(
                f"port {port} cannot be used: {error.strerror}; choose another with --port"
            ) from None


def _shape(site: Site) -> object:
    """What the definitions rest on: the settings, and the first and last month."""
    with suppress(OSError, CorehoursError):
        return site.config_file.read_bytes(), staged_notes(site).get("span")
    return None


def _ask(port: int, query: str) -> bool:
    with requests.Session() as session:
        session.trust_env = False  # A proxy cannot reach our loopback.
        try:
            return session.post(f"http://{_HOST}:{port}/graphql", json={"query": query}, timeout=120).ok
        except requests.RequestException:
            return False


def _has_ended(process: subprocess.Popen, seconds: float) -> bool:
    with suppress(subprocess.TimeoutExpired):
        process.wait(seconds)
    return process.returncode is not None


def _stop(dagster: subprocess.Popen) -> None:
    dagster.send_signal(signal.SIGINT)
    with suppress(KeyboardInterrupt):
        _has_ended(dagster, _STOP_SECONDS)
    with suppress(ProcessLookupError):
        os.killpg(dagster.pid, signal.SIGKILL)
