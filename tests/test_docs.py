"""The manual's links lead somewhere, its first steps work, and it leaves no command out."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from typer.main import get_command

from tocsin.cli.main import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_command_is_in_the_manual():
    manual = "".join(page.read_text() for page in PAGES)
    assert [name for name in get_command(app).commands if f"tocsin {name}" not in manual] == []


def test_the_first_steps_work(tocsin):
    Path("posts.csv").write_text(
        "time,text\n2026-03-01 09:00,Don't trust this vaccine. They're hiding the side effects!\n"
    )
    lines = "".join(blocks("docs/getting-started.md", "sh")).splitlines()
    commands = [shlex.split(line)[1:] for line in lines if line.startswith("tocsin ")]
    printed = {one[0]: tocsin(*one).stdout for one in commands if one[0] not in ("watch", "serve")}
    assert "hiding the side effects" in printed["search"]

    (program,) = blocks("docs/getting-started.md", "python")
    output = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert "name_calling Big Pharma" in output
    assert "hiding the side effects" in output
