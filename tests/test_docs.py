"""The manual leaves nothing out, names nothing that is not there, and its first steps work."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests import reference
from tocsin.config import Settings

ROOT = Path(__file__).parents[1]
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text("utf-8")
    for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
}
COMMANDS = dict(reference.commands())


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page], re.DOTALL)


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", PAGES[page])
    assert [target for target in targets if not ((ROOT / page).parent / target).exists()] == []


def test_the_reference_is_current():
    assert PAGES["docs/reference.md"] == reference.reference(), "Run make docs."


def test_every_command_flag_and_setting_has_help():
    missing = [name for name, command in COMMANDS.items() if not command.help]
    for name, command in COMMANDS.items():
        missing += [f"{name} {one.name}" for one in command.params if not (one.help or one.hidden)]
    schema = Settings.model_json_schema()
    for table in (schema, *schema["$defs"].values()):
        for name, field in table.get("properties", {}).items():
            is_table = "$ref" in field or field.get("type") == "object"
            if not (is_table or field.get("description")):
                missing.append(f"{table['title']}.{name}")
    assert missing == []


def test_every_command_is_explained_outside_the_reference():
    manual = "".join(text for page, text in PAGES.items() if page != "docs/reference.md")
    assert [name for name in COMMANDS if name not in manual] == []


@pytest.mark.parametrize("page", PAGES)
def test_every_flag_shown_with_a_command_is_one_of_its_own(page):
    wrong = []
    for name, command in COMMANDS.items():
        known = {flag for one in command.params for flag in (*one.opts, *one.secondary_opts)}
        for rest in re.findall(rf"{name} ([^`\n|]*)", PAGES[page]):
            flags = re.findall(r"(?<![\w-])--[\w-]+", rest.partition(" # ")[0])
            wrong += [f"{name} {flag}" for flag in flags if flag not in {*known, "--help"}]
    assert wrong == []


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
