import re
from datetime import timedelta
from pathlib import Path

import pytest

from tocsin.config import load_settings
from tocsin.config.narratives import STARTER_THEMES
from tocsin.errors import ConfigError

FILE = Path("tocsin.toml")


def test_flags_beat_variables_which_beat_the_file(monkeypatch):
    FILE.write_text('\ufeffmodel = "file"\nretention = "30d"\n[web]\nport = 1\nhost = "::1"')
    monkeypatch.setenv("TOCSIN_MODEL", "variable")
    monkeypatch.setenv("TOCSIN_WEB__PORT", "2")
    settings = load_settings(model="flag", data=None)
    assert (settings.model, settings.web.port, settings.web.host) == ("flag", 2, "::1")
    assert settings.retention == timedelta(days=30)


@pytest.mark.parametrize(
    ("toml", "variables", "message"),
    [
        ("[web]\nprot = 1", {}, "no setting web.prot"),
        ("", {"TOCSIN_MODLE": "x"}, "TOCSIN_MODLE is not a setting"),
        ("", {"TOCSIN_WEB__PROT": "1"}, "no setting web.prot"),
        ("retention = 30", {}, "not a duration"),
        ("terms = [", {}, "not UTF-8 TOML"),
        ('[web]\npassword = "twelve letters"', {}, "set TOCSIN_WEB__PASSWORD"),
        ("", {"TOCSIN_PSEUDONYM_KEY": "hunter2"}, "pseudonym_key is wrong"),
    ],
)
def test_a_wrong_setting_is_named_and_no_secret_is_shown(monkeypatch, toml, variables, message):
    FILE.write_text(toml)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(ConfigError, match=message) as raised:
        load_settings()
    assert not re.search("hunter2|twelve letters", str(raised.value))


def test_init_writes_terms_starter_themes_and_true_defaults(tocsin):
    defaults = load_settings()
    tocsin("init", "measles", '#say"no', "لقاح")
    expected = {"terms": ("measles", '#say"no', "لقاح"), "themes": STARTER_THEMES}
    assert load_settings() == defaults.model_copy(update=expected)

    tables = re.split(r"(?m)^(?=(?:# )?\[)", FILE.read_text())
    FILE.write_text(
        "".join(
            re.sub(r"(?m)^# (\w+ = [^…]+?)$", r"\1", table)
            for table in tables
            if table[:3] != "# ["
        )
    )
    assert load_settings() == defaults.model_copy(update=expected)
    assert "is there already" in tocsin("init", exits=1).stderr


def test_init_refuses_a_term_that_could_not_be_watched_for(tocsin):
    assert "vaccin*" in tocsin("init", "vaccin*", exits=1).stderr
    assert not FILE.exists()


def test_a_settings_file_names_the_same_store_from_any_folder(tmp_path, monkeypatch):
    monkeypatch.delenv("TOCSIN_DATA", raising=False)
    file = tmp_path / "elsewhere" / "tocsin.toml"
    file.parent.mkdir()
    file.write_text('data = "store"')
    assert load_settings(file).data == file.with_name("store")
