"""`tocsin serve` and `report`."""

from typing import Annotated

import typer

from tocsin.cli.options import parts_from, takes
from tocsin.cli.output import say
from tocsin.cli.wiring import Parts

app = typer.Typer()

Host = Annotated[str | None, typer.Option(help="The address that the page listens on.")]
Port = Annotated[
    int | None, typer.Option(min=0, max=65535, help="The page's port; 0 picks a free one.")
]


def listening_on(parts: Parts, host: str | None = None, port: int | None = None) -> Parts:
    """Return the parts with the page's address overridden by whichever flags were given."""
    given = {
        name: value for name, value in {"host": host, "port": port}.items() if value is not None
    }
    return parts.with_flags(web=parts.settings.web.model_copy(update=given))


async def serve_page(parts: Parts, *, open_browser: bool) -> None:
    """Serve the page until cancelled. The port is bound before any other job gets a turn."""
    import threading
    import webbrowser

    from tocsin.dashboards import server

    with server.listen(parts.settings.web) as listener:
        web = parts.settings.web.model_copy(update={"port": listener.getsockname()[1]})
        from fastapi import FastAPI

        page = FastAPI()
        say(f"The dashboard is at {web.address}")
        if open_browser:  # A browser that runs in the terminal would not return.
            threading.Thread(target=webbrowser.open, args=[web.address], daemon=True).start()
        await server.serve(page, listener)


@app.command()
@takes(parts=parts_from)
def serve(
    parts: Parts,
    host: Host = None,
    port: Port = None,
    open_browser: Annotated[bool, typer.Option("--open", help="Open it in a browser.")] = False,
) -> None:
    """Show the dashboard over an existing store."""
    from tocsin.cli.running import run_together

    run_together(serve_page(listening_on(parts, host, port), open_browser=open_browser))
