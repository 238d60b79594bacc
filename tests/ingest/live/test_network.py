import asyncio
import ssl

import pytest
import trustme

from tests.servers import mastodon, x
from tests.servers.jetstream import Jetstream
from tests.servers.local import Proxy
from tests.servers.process import LOOPBACK, free_ports
from tocsin.errors import ConfigError, UnavailableError


@pytest.fixture
def authority(tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    return authority


@pytest.fixture(params=["bluesky", "x", "mastodon"])
def table_for(request, monkeypatch):
    """Give the `[sources]` table that points one source at a host and port."""
    name = request.param
    if name != "bluesky":
        token = {"x": x, "mastodon": mastodon}[name].TOKEN
        monkeypatch.setenv(f"TOCSIN_SOURCES__{name.upper()}__TOKEN", token)

    def table_for(address):
        tables = {
            "bluesky": {"hosts": [f"wss://{address}"]},
            "x": {"url": f"https://{address}"},
            "mastodon": {"server": f"https://{address}"},
        }
        return {name: tables[name]}

    return table_for


@pytest.fixture
def secure(table_for, authority, stack):
    """A service behind a private authority's certificate, and the table that points at it."""
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(LOOPBACK).configure_cert(tls)
    (name,) = table_for(LOOPBACK)
    kind = {"bluesky": Jetstream, "x": x.XApi, "mastodon": mastodon.MastodonServer}[name]
    server = stack.enter_context(kind(tls))
    if name == "bluesky":
        server.talk = lambda connection: connection.send("{}") or list(connection)
    return table_for(server.url.partition("//")[2])


def test_an_unknown_authority_is_refused_with_the_setting_to_use(make, secure):
    with pytest.raises(UnavailableError, match=r"is not trusted.*sources\.ca_file"):
        asyncio.run(make(**secure).check())


@pytest.mark.parametrize("given_as", ["setting", "variable"])
def test_a_proxy_and_a_private_authority_are_used(make, secure, stack, monkeypatch, given_as):
    proxy = stack.enter_context(Proxy())
    for name in ("no_proxy", "NO_PROXY", "https_proxy"):
        monkeypatch.delenv(name, raising=False)
    if given_as == "variable":
        monkeypatch.setenv("HTTPS_PROXY", proxy.url)
    setting = proxy.url if given_as == "setting" else None
    assert asyncio.run(make(**secure, ca_file="ca.pem", proxy=setting).check())
    assert len(proxy.calls) == (2 if "mastodon" in secure else 1)


def test_a_closed_port_is_one_short_sentence(make, table_for):
    address = f"{LOOPBACK}:{free_ports(1)[0]}"
    with pytest.raises(
        UnavailableError, match=rf"^The connection to \w+ at {address} failed .{{,70}}$"
    ):
        asyncio.run(make(**table_for(address)).check())


@pytest.mark.parametrize(
    ("table", "told"),
    [
        ({"ca_file": "missing.pem"}, "missing.pem cannot be read"),
        ({"proxy": f"http://me:secret@{LOOPBACK}:1"}, "give it in HTTPS_PROXY"),
        ({"x": {"token": "two secret words"}}, "copy it again"),
        ({"mastodon": {"server": "home.example"}}, "sources.mastodon.server"),
        ({}, "No live source is on"),
    ],
)
def test_a_wrong_setting_is_named(make, table, told):
    with pytest.raises(ConfigError, match=told) as raised:
        make(**table)
    assert "secret" not in str(raised.value)
