"""What every real server needs: a place to be installed, free ports, and a life cycle."""

import fcntl
import os
import re
import shutil
import signal
import socket
import subprocess
import time
from contextlib import suppress
from itertools import islice
from pathlib import Path

import httpx
import platformdirs
import pytest

LOOPBACK = "127.0.0.1"
IS_ROOT = os.geteuid() == 0
JVM_OPTIONS = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
"""A short-lived server spends more on optimising and on parallel collection than it gets back."""

# Some servers refuse to run as root, and no other user can see into root's home.
CACHE = (platformdirs.site_cache_path if IS_ROOT else platformdirs.user_cache_path)("tocsin-tests")


def skip(reason):
    """Skip the test, unless this is CI, where a missing server must not pass unnoticed."""
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def program(name, purpose):
    """Return the path of a program that is needed for a purpose, or skip."""
    return shutil.which(name) or skip(f"{name} is not installed, and is needed to {purpose}.")


def run_installer(*command, **options):
    """Run one step of an installation, or skip with the end of what it printed."""
    options |= {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    result = subprocess.run(list(map(str, command)), **options)
    if result.returncode:
        skip(f"{command[0]} failed: {result.stdout[-1500:]}")


def installed(name, install):
    """Return a folder in the cache, which `install(folder)` creates once. Name it by version."""
    CACHE.mkdir(parents=True, exist_ok=True)
    folder = CACHE / name
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / ".complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            install(folder)
            (folder / ".complete").touch()
    return folder


def conda_package(name, version):
    """Return the prefix in which a program from conda-forge is installed."""

    def install(folder):
        micromamba = program("micromamba", f"install {name}")
        package = f"{name}={version}"
        run_installer(micromamba, "create", "-y", "-p", folder, "-c", "conda-forge", package)

    return installed(f"{name}-{version}", install)


def answers(url):
    """Say whether a request to an address succeeds."""
    try:
        return httpx.get(url, trust_env=False).is_success
    except httpx.TransportError:
        return False


def free_ports(count):
    """Return loopback ports that stay free, even while a server that was on them restarts."""
    return list(islice(_PORTS, count))


def _claimed_ports():
    """Keep below the system's own choices. Holding a port's UDP twin warns other workers off."""
    claims = []
    for port in range(20_000, 32_768):
        claim = socket.socket(type=socket.SOCK_DGRAM)
        try:
            claim.bind((LOOPBACK, port))
            with socket.socket() as probe:
                probe.bind((LOOPBACK, port))
        except OSError:
            claim.close()
        else:
            claims.append(claim)
            yield port


_PORTS = _claimed_ports()


def wait_for(condition, what="the condition", seconds=120):
    """Return the first true value of `condition()`."""
    deadline, pause = time.monotonic() + seconds, 0.02
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {seconds} s for {what}.")
        time.sleep(pause)
        pause = min(1.5 * pause, 0.5)
    return value


class Server:
    """A process that can be stopped and started again, on the same ports and data.

    `ready()` says whether it serves yet. Other options go to `subprocess.Popen`. As a context
    manager it is started on the way in and killed on the way out.
    """

    def __init__(self, name, command, *, ready, log, **options):
        self.name = name
        self.log = Path(log)
        self.process = None
        self._command = list(map(str, command))
        self._ready = ready
        self._options = options

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()

    @property
    def running(self):
        return self.process is not None and self.process.poll() is None

    def start(self, *, wait=True):
        """Start it unless it is running. Without `wait`, several servers can start at once."""
        if not self.running:
            with self.log.open("ab") as log:
                streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
                self.process = subprocess.Popen(
                    self._command, start_new_session=True, **streams, **self._options
                )
        if wait:
            self.wait()
        return self

    def wait(self):
        """Wait until it serves. One that dies or never does so is killed, and its log shown."""
        try:
            wait_for(lambda: not self.running or self._ready(), self.name, seconds=540)
            if not self.running:
                raise RuntimeError(f"{self.name} exited with {self.process.returncode}.")
        except BaseException as error:
            self.kill()
            error.add_note(self.log.read_text(errors="replace")[-3000:])
            raise

    def stop(self):
        """Ask it to shut down, and kill it if that takes over a minute."""
        if self.running:
            self.process.terminate()
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(60)
        self.kill()

    def kill(self):
        """End it and its children at once, as a power cut would."""
        if self.process:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
            self.process = None

    def wait_to_say(self, pattern):
        """Return the match, once its log has a pattern."""

        def said():
            ended, log = not self.running, self.log.read_text(errors="replace")
            found = re.search(pattern, log)
            assert found or not ended, log
            return found

        return wait_for(said, f"{self.name} to say {pattern!r}", seconds=540)
