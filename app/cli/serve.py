"""`tokcast serve`."""

import typer
import uvicorn

commands = typer.Typer()


@commands.command()
def serve(host: str = "127.0.0.1", port: int = 8000, workers: int = 1) -> None:
    """Start the HTTP service."""
    uvicorn.run("tokcast.app.main:create_app", factory=True, host=host, port=port, workers=workers)
