"""`tokcast serve`."""

from typing import Annotated

import typer

commands = typer.Typer()


@commands.command()
def serve(
    host: Annotated[str, typer.Option(help="The address to listen on; 0.0.0.0 is all.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65_535, help="The port to listen on.")] = 8000,
    workers: Annotated[int, typer.Option(min=1, max=256, help="Processes; each uses one core.")] = 1,
) -> None:
    """Start the HTTP service. TOKCAST_* variables configure it."""
    from tokcast.app.server import run_server

    run_server(host, port, workers)
