"""The HTTP server. This file holds every use of uvicorn's undocumented interface."""

from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn


class HttpServer(uvicorn.Server):
    """A uvicorn server that its owner stops. Uvicorn has no setting for that."""

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Installs no signal handlers, because a signal must stop the service's workers too."""
        yield

    def stop(self) -> None:
        """Begins a graceful shutdown. `serve()` returns when it is complete."""
        self.should_exit = True
