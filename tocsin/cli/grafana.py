"""`tocsin grafana`, and the monitor's duty towards Grafana."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tocsin.cli.options import parts_from, takes
from tocsin.cli.output import say
from tocsin.cli.wiring import Parts
from tocsin.errors import ConfigError

if TYPE_CHECKING:
    from tocsin.analysis.monitor import Duty

app = typer.Typer()


@app.command()
@takes(parts=parts_from)
def grafana(
    parts: Parts,
    out: Annotated[Path | None, typer.Option(help="Write provisioning files here.")] = None,
    mounted_at: Annotated[
        str, typer.Option(help="Where Grafana will find those files.")
    ] = "/etc/grafana/provisioning",
    push: Annotated[bool, typer.Option("--push", help="Send it all to grafana.url.")] = False,
) -> None:
    """Give Grafana its data sources, dashboards and alert rules. It is safe to run again."""
    if not (out or push):
        raise ConfigError("Give --out FOLDER to write provisioning files, or --push to send them.")
    from tocsin.dashboards.grafana import provisioning

    settings = parts.settings
    if out:
        bundle = provisioning.bundle_for(settings, with_secrets=False)
        files = provisioning.write(bundle, out, mounted_at)
        say(f"Wrote {len(files)} files. Put what is in {out} at {mounted_at}, and restart Grafana.")
    if push:
        bundle = provisioning.bundle_for(settings, with_secrets=True)
        provisioning.push(bundle, settings.grafana)
        say(f"The dashboards are at {settings.grafana.url}/dashboards/f/{bundle.uid}.")


def duties(parts: Parts) -> "list[Duty]":
    """Return the duty of publishing results, where there is an Elasticsearch to hold them."""
    if not parts.settings.elasticsearch.url:
        return []
    from tocsin.dashboards.grafana.publishing import Publisher
    from tocsin.storage.elasticsearch import ElasticsearchStore

    store = parts.store
    return (
        [Publisher(store, parts.settings.themes)] if isinstance(store, ElasticsearchStore) else []
    )
