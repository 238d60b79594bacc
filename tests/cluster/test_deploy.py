"""The Compose file, as Compose itself reads it. No container is run."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.servers import process
from tocsin.config import load_settings

pytestmark = pytest.mark.cluster

VERSION = "5.5.1"
DEPLOY = Path(__file__).parents[2] / "deploy"


@pytest.fixture
def configuration(tmp_path):
    compose = process.conda_package("docker-compose", VERSION) / "bin/docker-compose"
    copy = shutil.copytree(DEPLOY, tmp_path / "deploy", ignore=shutil.ignore_patterns("*.env"))

    def read(profile=None):
        if profile:
            subprocess.run([copy / "make-env", profile], check=True)
        command = [compose, "config", "--format", "json"]
        environment = {"PATH": os.defpath, "HOME": str(tmp_path)}
        return subprocess.run(command, cwd=copy, env=environment, capture_output=True, text=True)

    return read


def test_there_are_no_default_secrets(configuration):
    assert "set it in .env" in configuration().stderr


@pytest.mark.parametrize("profile", ["cpu", "gpu"])
def test_the_stack_is_whole_and_faces_loopback_only(configuration, profile, monkeypatch):
    services = json.loads(configuration(profile).stdout)["services"]
    assert [name for name in services if "triton" in name] == [f"triton-{profile}"]
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}
    for name in services.keys() - {"provision"}:
        assert services[name]["restart"] == "unless-stopped"
        assert services[name]["healthcheck"]["test"]

    for name, value in services["web"]["environment"].items():
        monkeypatch.setenv(name, value)
    settings = load_settings(DEPLOY / "tocsin.toml")
    assert settings.kafka.brokers == "kafka:9092"
    assert settings.web.password
