"""The serve command."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from goeswith.core.errors import import_extra


def serve(
    model: Path,
    /,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    workers: int = 1,
    token: Annotated[str | None, Parameter(env_var="GOESWITH_TOKEN")] = None,
) -> None:
    """Put a saved model behind HTTP, with a page to try it on.

    Parameters
    ----------
    model
        The model file. Replace it, and the server switches over.
    host
        The address to listen on. Any but this machine's own needs a token.
    port
        The port, or 0 for any free one.
    workers
        How many processes answer. Each holds a copy of the model.
    token
        The bearer token that clients must send. Prefer the environment variable, which other users cannot see.
    """
    for module in ("fastapi", "uvicorn", "prometheus_client"):
        import_extra(module, "serve")
    from goeswith.serving import server
    from goeswith.serving.access import Access

    server.serve(model, Access(host, token), port, workers)
