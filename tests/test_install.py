"""Tocsin as a new user gets it: by the README's commands, from a wheel, and from a git URL.

With no extras it resolves to newer libraries than the other tests run on, and has no torch.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from uv import find_uv_bin

from tests.servers import process

pytestmark = pytest.mark.install

ROOT = Path(__file__).parents[1]
NEWEST_PYTHON = "3.14"
"""The last that ONNX Runtime is built for."""

POSTS = (
    "time,text,lang\n"
    "2026-03-01 09:00,These corrupt criminals are poisoning your children!,en\n"
    "2026-03-01 10:00,هذا اللقاح سم قاتل ومؤامرة قذرة من المجرمين,ar\n"
)


def run(*command, exits=0, **options):
    result = subprocess.run(command, capture_output=True, encoding="utf-8", **options)
    assert result.returncode == exits, result.stderr
    assert "Traceback" not in result.stderr
    return result


def installed(package, python, folder):
    run(find_uv_bin(), "venv", "--python", python, folder)
    run(find_uv_bin(), "pip", "install", "--python", folder / "bin/python", package)
    return folder / "bin/tocsin"


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """A new repository of the files in this one, as they are now."""
    folder = tmp_path_factory.mktemp("clone")
    listed = run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in listed.stdout.splitlines():
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.org"]
    alone = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
    for step in (["init"], ["add", "."], ["commit", "--message", "Everything"]):
        run(*git, *step, cwd=folder, env=alone)
    return folder


@pytest.fixture(scope="module")
def from_wheel(clone, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(find_uv_bin(), "build", "--wheel", "--out-dir", folder, clone)
    (wheel,) = folder.glob("*.whl")
    python = process.conda_package("python", NEWEST_PYTHON) / "bin/python"
    return installed(wheel, python, folder / "venv")


@pytest.fixture(scope="module")
def from_git(clone, tmp_path_factory):
    return installed(f"git+{clone.as_uri()}", sys.executable, tmp_path_factory.mktemp("git"))


@pytest.fixture(autouse=True)
def _new_user(tmp_path, monkeypatch):
    (tmp_path / "posts.csv").write_text(POSTS, "utf-8")
    monkeypatch.setenv("TOCSIN_WEB__PORT", "0")
    monkeypatch.setenv("BROWSER", "true")
    monkeypatch.setenv("TMPDIR", str(tmp_path))


def assert_serves_the_page(*command, showing, **options):
    log = Path("served.log")
    log.unlink(missing_ok=True)
    with process.Server("the command", command, ready=lambda: True, log=log, **options) as server:
        address = server.wait_to_say(r"(http://127\.0\.0\.1:\d+)\S*\s")[1]
        with httpx.Client(base_url=address, timeout=120, trust_env=False) as client:
            process.wait_for(lambda: showing in client.get("/posts").text, repr(showing))
            page = client.get("/").raise_for_status().text
            files = re.findall(r'<(?:script|link)[^>]* (?:src|href)="([^"]+)"', page)
            assert {client.get(file).status_code for file in files} == {200}
    assert "Traceback" not in log.read_text("utf-8")


def test_the_readmes_commands_work(clone):
    readme = (clone / "README.md").read_text("utf-8")
    targets = re.findall(r"^make (\w+)", readme, re.MULTILINE)
    run("make", "--dry-run", *targets, cwd=clone)
    assert "demo" in targets
    assert_serves_the_page("make", "demo", showing="fiction", cwd=clone)

    lines = re.findall(r"\.venv/bin/tocsin [^`\n]+", readme)
    assert lines
    for program, *arguments in (shlex.split(line, comments=True) for line in lines):
        if {"watch", "serve", "--serve"} & set(arguments):
            assert_serves_the_page(clone / program, *arguments, showing="Posts")
        else:
            run(clone / program, *arguments)


def test_the_demo_and_its_analyses_work_from_a_wheel_on_the_newest_python(from_wheel):
    assert_serves_the_page(from_wheel, "demo", "--data", "demo", showing="fiction")
    run(from_wheel, "survival", "--data", "demo")
    run(from_wheel, "report", "--data", "demo")
    assert sorted(path.suffix for path in Path().glob("tocsin-report-*")) == [".docx", ".html"]


@pytest.mark.parametrize("way", ["from_wheel", "from_git"])
def test_a_file_is_replayed_by_both_models_and_shown(request, way):
    tocsin = request.getfixturevalue(way)
    assert json.loads(run(tocsin, "replay", "posts.csv", "--json").stdout)["not_analysed"] == 0
    assert_serves_the_page(tocsin, "serve", showing="<mark")


@pytest.mark.parametrize(
    ("extra", "line", "variables"),
    [
        (
            "x",
            "watch measles --source x",
            {"SOURCES__X__TOKEN": "t", "SOURCES__X__URL": "http://@"},
        ),
        ("roberta", "classify posts.csv --model roberta", {}),
        ("train", "train posts.csv --out mine", {}),
        ("compare", "compare", {}),
        ("grafana", "grafana --out grafana", {}),
        ("cluster", "worker", {}),
        ("cluster", "monitor", {}),
        ("cluster", "replay posts.csv --kafka", {}),
        ("cluster", "triton models --serve", {}),
        ("cluster", "classify posts.csv", {"TRITON__ADDRESS": "@"}),
        ("cluster", "search measles", {"ELASTICSEARCH__URL": "http://@"}),
    ],
)
def test_a_missing_extra_prints_its_install_command(from_wheel, tmp_path, extra, line, variables):
    nowhere = f"{process.LOOPBACK}:{process.free_ports(1)[0]}"
    own = {f"TOCSIN_{name}": value.replace("@", nowhere) for name, value in variables.items()}
    own["XDG_CACHE_HOME"] = str(tmp_path)  # A model that has been joined needs no extra.
    said = run(from_wheel, *line.split(), exits=1, env=os.environ | own).stderr
    assert f"pip install '.[{extra}]'" in said
