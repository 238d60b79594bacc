"""A real Triton, started as a user starts it. `tocsin triton --serve` installs it when missing."""

import os
import sys

from tests.servers import process
from tocsin.config.cluster import TritonSettings
from tocsin.errors import UnavailableError
from tocsin.inference.triton.client import TritonAnalyser
from tocsin.inference.triton.server import INSTALLABLE


class Triton(process.Server):
    """A server on the repository in `folder`, which `settings` reach."""

    def __init__(self, folder, *flags, **client):
        if not INSTALLABLE:
            process.skip("Triton's wheel needs Linux, and Python 3.11 or 3.12.")
        port, self.metrics_port = process.free_ports(2)
        self.settings = TritonSettings(address=f"{process.LOOPBACK}:{port}", **client)
        self.repository = folder / "models"
        command = ["triton", self.repository, "--serve", "--port", port, *flags]
        own = {
            "TOCSIN_TRITON__API_KEY": client.get("api_key", ""),
            "TOCSIN_METRICS__PORT": str(self.metrics_port),
        }
        super().__init__(
            "Triton",
            [sys.executable, "-m", "tocsin", *command],
            ready=self._is_ready,
            log=folder / "triton.log",
            env={name: os.environ[name] for name in os.environ if "TOCSIN_" not in name} | own,
            cwd=folder,
        )

    def __exit__(self, *_):
        self.stop()  # Killed, it would leave its shared memory behind.

    def analyser(self):
        return TritonAnalyser(self.settings)

    def _is_ready(self):
        try:
            return self.analyser().versions()
        except UnavailableError:
            return False
