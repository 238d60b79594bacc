import socket

import pytest

from tocsin.config.web import WebSettings
from tocsin.dashboards.guard import MAX_BODY_BYTES
from tocsin.dashboards.server import listen
from tocsin.errors import ConfigError

PASSWORD = "a long pass phrase é"
VERDICT = "/api/alerts/abc1/verdict"
SEEN = {"status": "acknowledged"}


@pytest.mark.parametrize(
    ("host", "status"),
    [("localhost:8650", 200), ("[::1]:8650", 200), ("rebound.invalid", 400), ("", 400)],
)
def test_only_our_own_names_are_answered(client, host, status):
    assert client.get("/api/pulse", headers={"Host": host}).status_code == status


def test_a_password_guards_everything_but_the_health_check(client_for, store):
    client = client_for(store, password=PASSWORD)
    for path in ("/", "/api/posts", "/api/openapi.json", "/static/page.js"):
        assert client.get(path).headers["WWW-Authenticate"].startswith("Basic")
        assert client.get(path, auth=("anyone", "wrong")).status_code == 401
        assert client.get(path, headers={"Authorization": "Basic ?"}).status_code == 401
        assert client.get(path, auth=("anyone", PASSWORD)).status_code == 200
    assert client.get("/healthz").json() == "ok"


def test_a_write_from_another_site_changes_nothing(client):
    for origin in ("https://other.invalid", "http://127.0.0.1:9", "null"):
        assert client.put(VERDICT, json=SEEN, headers={"Origin": origin}).status_code == 403
    as_a_form = {"Content-Type": "text/plain"}
    assert client.put(VERDICT, json=SEEN, headers=as_a_form).status_code == 415
    assert client.get("/api/alerts/abc1").json()["alert"]["status"] == "new"
    assert client.put(VERDICT, json=SEEN, headers={"Origin": "http://127.0.0.1:8650"}).is_success


def test_a_proxys_address_is_our_own(client_for, client, store):
    proxied = client_for(store, url="https://tocsin.invalid", password=PASSWORD)
    for host in ("tocsin.invalid", "127.0.0.1:8650"):
        headers = {"Host": host, "Origin": "https://tocsin.invalid"}
        assert proxied.put(VERDICT, json=SEEN, headers=headers, auth=("", PASSWORD)).is_success


def test_addresses_and_bodies_are_bounded(client):
    assert client.get("/api/posts?" + "lang=en&" * 2000).status_code == 414
    assert client.post("/api/analyse", json={"text": "a" * MAX_BODY_BYTES}).status_code == 413
    assert client.post("/api/analyse", json={"text": "a" * 20_001}).status_code == 422
    headers = {"Content-Type": "application/json"}
    assert client.post("/api/analyse", content=iter([b"{}"]), headers=headers).status_code == 413


def test_every_answer_forbids_inline_script(client):
    for path in ("/", "/api/posts", "/nowhere"):
        assert "script-src 'self';" in client.get(path).headers["Content-Security-Policy"]


@pytest.mark.parametrize("web", [{"host": "0.0.0.0"}, {"url": "https://tocsin.invalid"}])
def test_beyond_loopback_nothing_is_bound_without_a_password(web, monkeypatch):
    monkeypatch.delattr(socket, "create_server")
    with pytest.raises(ConfigError, match="TOCSIN_WEB__PASSWORD"):
        listen(WebSettings(port=0, **web))
