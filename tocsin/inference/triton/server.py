"""Starting Triton on a model repository: the machine's own, or one from NVIDIA's wheel."""

import hashlib
import logging
import os
import shutil
import subprocess
import sys
import sysconfig
import time
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path

from platformdirs import user_cache_path

from tocsin.config.cluster import MetricsSettings
from tocsin.errors import ConfigError, ModelError, needs_extra
from tocsin.inference.triton import protocol
from tocsin.inference.triton.repository import requirements_of

with needs_extra("cluster"):
    import psutil

log = logging.getLogger(__name__)

# With NumPy 2 this server says that it is ready, and dies on its first request.
_SERVER = ("nvidia-pytriton==0.7.0", "numpy<2")
INSTALLABLE = sys.platform == "linux" and sys.version_info < (3, 13)  # NumPy 1 ends at 3.12.
_LOOK_SECONDS = 1
_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
_GUARDED = "metadata,inference,shared-memory,model-config,model-repository,statistics,trace,logging"


@dataclass(frozen=True)
class Listening:
    """Where and how the server takes gRPC calls."""

    host: str
    port: int
    api_key: str | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    client_ca_file: Path | None = None

    def __post_init__(self) -> None:
        if bool(self.cert_file) != bool(self.key_file) or (
            self.client_ca_file and not self.cert_file
        ):
            raise ConfigError("To serve with TLS, give both --cert and --key.")
        try:
            local = ip_address(self.host).is_loopback
        except ValueError:
            raise ConfigError(f"--host must be an IP address, and {self.host} is not.") from None
        if not (local or self.api_key or self.client_ca_file):
            raise ConfigError(
                f"At {self.host} other machines could use Triton: "
                "set TOCSIN_TRITON__API_KEY first, or give --client-ca."
            )


def serve(folder: Path, listening: Listening, metrics: MetricsSettings) -> None:
    """Run the server until interrupted, or until it fails."""
    environment = {"OPENBLAS_NUM_THREADS": "1", **os.environ}
    if program := shutil.which("tritonserver"):
        command = [program]
    else:
        home = installed(requirements_of(folder))
        server = _server_in(home)
        command = [f"{server}/bin/tritonserver", f"--backend-directory={server}/backends"]
        # The backend takes its packages from the first python3 on the path, and needs libpython.
        environment["PATH"] = f"{home}/bin{os.pathsep}{os.environ.get('PATH', '')}"
        libraries = (sysconfig.get_config_var("LIBDIR"), os.environ.get("LD_LIBRARY_PATH"))
        environment["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, libraries))
    _supervise([*command, *_flags(folder, listening, metrics)], environment)


def _supervise(command: list[str], environment: dict[str, str]) -> None:
    """Stop a server whose backend has died: it would go on, failing every request for ever."""
    with psutil.Popen(command, env=environment) as server, suppress(KeyboardInterrupt):
        try:
            dead: set[int] = set()
            while server.poll() is None:
                time.sleep(_LOOK_SECONDS)
                with suppress(psutil.NoSuchProcess):
                    before = dead
                    dead = {one.pid for one in server.children() if one.status() == "zombie"}
                    if dead & before:
                        raise ModelError("Triton's backend died, perhaps for lack of memory.")
            if server.returncode:
                raise ModelError("Triton has stopped: its log above says why.")
        finally:
            with suppress(psutil.NoSuchProcess):
                server.terminate()


def installed(requirements: list[str]) -> Path:
    """Return a Python environment with Triton and these libraries, making it the first time."""
    if not INSTALLABLE:
        raise ConfigError(
            "Triton can be installed only on Linux with Python 3.11 or 3.12: "
            "put tritonserver on the path, or use deploy/triton.Dockerfile."
        )
    import fcntl

    wanted = [*_SERVER, *requirements]
    name = hashlib.sha256(repr((sys.base_prefix, sys.version, wanted)).encode()).hexdigest()[:12]
    home = user_cache_path("tocsin", ensure_exists=True) / f"triton-{name}"
    stub = _server_in(home) / "backends/python/triton_python_backend_stub"
    done = home / "installed"
    with home.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not done.exists():
            log.info("Installing Triton in %s; this happens once.", home)
            _run(sys.executable, "-m", "venv", "--clear", str(home))
            _run(f"{home}/bin/python", "-m", "pip", "install", "--no-compile", *wanted)
            shutil.copy(_server_in(home) / "python_backend_stubs" / _PYTHON / stub.name, stub)
            done.touch()
    return home


def _server_in(home: Path) -> Path:
    return home / f"lib/python{_PYTHON}/site-packages/pytriton/tritonserver"


def _run(*command: str) -> None:
    result = subprocess.run(command, capture_output=True, text=True, check=False)  # noqa: S603
    if result.returncode:
        lines = [line for line in result.stderr.splitlines() if line and "[notice]" not in line]
        raise ConfigError(
            f"Triton could not be installed ({''.join(lines[-1:])}): use deploy/triton.Dockerfile."
        )


def _flags(folder: Path, listening: Listening, metrics: MetricsSettings) -> list[str]:
    flags = {
        "model-repository": folder.resolve(),
        "allow-http": "false",
        "grpc-address": f"[{listening.host}]" if ":" in listening.host else listening.host,
        "grpc-port": listening.port,
        "reuse-grpc-port": "false",
        "grpc-restricted-protocol": listening.api_key
        and f"{_GUARDED}:{protocol.KEY_NAME}={listening.api_key}",
        "grpc-use-ssl": listening.cert_file and "true",
        "grpc-server-cert": listening.cert_file,
        "grpc-server-key": listening.key_file,
        "grpc-use-ssl-mutual": listening.client_ca_file and "true",
        "grpc-root-cert": listening.client_ca_file,
        "allow-metrics": "true" if metrics.port else "false",
        "metrics-address": "127.0.0.1",  # Triton cannot ask for a token.
        "metrics-port": metrics.port,
        "exit-timeout-secs": 5,
    }
    return [f"--{name}={value}" for name, value in flags.items() if value]
